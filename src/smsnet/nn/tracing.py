"""Traces a module into the list of blocks that the fused engine runs, so that no network is described twice."""

import operator
from typing import Any

from timm.layers import BatchNormAct2d, DropPath
from timm.models._efficientnet_blocks import SqueezeExcite
from torch import fx, nn
from torch.nn import functional as F

from smsnet.nn.blocks import GATE_FACTOR, ConvNorm, MultiDilation, ShuffleGated
from smsnet.nn.teacher import Teacher

_WHOLE_BLOCKS = {ShuffleGated: "shuffle_gated", MultiDilation: "multi_dilation"}
_ACTIVATIONS = {nn.Identity: "none", nn.ReLU: "relu", nn.ReLU6: "relu6", nn.SiLU: "silu"}


class _NoKernelError(Exception):
    pass


class _Tracer(fx.Tracer):
    def is_leaf_module(self, module: nn.Module, name: str) -> bool:
        whole = isinstance(module, (*_WHOLE_BLOCKS, BatchNormAct2d, SqueezeExcite, DropPath))
        return whole or super().is_leaf_module(module, name)


def trace_blocks(network: nn.Module) -> tuple[dict[str, Any], ...]:
    """The network's steps in order, or nothing if it has a part that the engine does not know.

    A block's "inputs" are places in the list. Each of the network's outputs is marked by an "output" block.
    """
    if isinstance(network, Teacher):
        return ()
    try:
        return tuple(_blocks(network, _Tracer().trace(network)))
    except (_NoKernelError, fx.proxy.TraceError, TypeError, ValueError, AssertionError, RuntimeError):
        return ()


def _blocks(network: nn.Module, graph: fx.Graph) -> list[dict[str, Any]]:
    blocks: list[dict[str, Any]] = []
    place: dict[fx.Node, int] = {}
    *nodes, result = graph.nodes
    for node in nodes:
        inputs = [place[argument] for argument in node.args if isinstance(argument, fx.Node)]
        block = _describe(network, node)
        if block["kind"] == "identity":
            place[node] = inputs[0]
        elif block["kind"] == "after_conv":
            conv = blocks[inputs[0]]
            shared = len(node.all_input_nodes[0].users) > 1
            if conv["kind"] != "conv" or shared or conv["activation"] != "none" or ("norm" in conv and "norm" in block):
                raise _NoKernelError
            conv.update(block, kind="conv")
            place[node] = inputs[0]
        else:
            place[node] = len(blocks)
            blocks.append({**block, "inputs": inputs})
        if node in result.all_input_nodes:
            blocks.append({"kind": "output", "inputs": [place[node]]})
    return blocks


def _describe(network: nn.Module, node: fx.Node) -> dict[str, Any]:
    if node.op == "placeholder":
        return {"kind": "input"}
    if node.op == "call_module":
        return _describe_module(str(node.target), network.get_submodule(str(node.target)))
    if node.target is operator.add and all(isinstance(argument, fx.Node) for argument in node.args):
        return {"kind": "add"}
    if node.target is F.relu:
        return {"kind": "after_conv", "activation": "relu"}
    if node.target is F.max_pool2d and node.args[1:] == (2,) and not node.kwargs.get("stride"):
        return {"kind": "max_pool"}
    if node.target is F.interpolate and node.kwargs["scale_factor"] == 2 and not node.kwargs["align_corners"]:
        return {"kind": f"upsample_{node.kwargs['mode']}"}
    raise _NoKernelError


def _describe_module(name: str, module: nn.Module) -> dict[str, Any]:
    if type(module) in _WHOLE_BLOCKS:
        return {"kind": _WHOLE_BLOCKS[type(module)], "name": name, **_settings(module)}
    if isinstance(module, nn.Identity | DropPath):
        return {"kind": "identity"}
    if type(module) is nn.Conv2d:
        centred = module.padding == tuple(side // 2 for side in module.kernel_size)
        if centred and module.dilation == (1, 1) and module.stride[0] == module.stride[1]:
            shape = {"kernel": list(module.kernel_size), "stride": module.stride[0], "groups": module.groups}
            return {"kind": "conv", "name": name, **shape, "activation": "none"}
    if isinstance(module, nn.BatchNorm2d):
        activation = _activation(module.act) if isinstance(module, BatchNormAct2d) else "none"
        return {"kind": "after_conv", "norm": name, "epsilon": module.eps, "activation": activation}
    if isinstance(module, SqueezeExcite) and type(module.gate).__name__ == "Sigmoid":
        return {"kind": "squeeze_excite", "name": name, "activation": _activation(module.act1)}
    raise _NoKernelError


def _settings(block: Any) -> dict[str, Any]:
    """What a whole block's kernels depend on, and the shapes of its weights do not show."""
    (epsilon,) = {part.norm.eps for part in block.modules() if isinstance(part, ConvNorm)}
    if isinstance(block, ShuffleGated):
        return {"epsilon": epsilon, "gate_factor": GATE_FACTOR}
    return {"epsilon": epsilon, "dilations": [part.conv.dilation[0] for part in block.dilated]}


def _activation(module: nn.Module) -> str:
    if type(module) not in _ACTIVATIONS:
        raise _NoKernelError
    return _ACTIVATIONS[type(module)]
