"""What a model costs: its parameters, and the multiply-adds of its convolutions and linear layers."""

from importlib.util import find_spec

from smsnet.core.errors import InputError
from smsnet.core.geometry import Size
from smsnet.models.model_file import ModelFile

_AREA_FACTORS = {"max_pool": 1 / 4, "upsample_nearest": 4, "upsample_bilinear": 4}


def count_parameters(model: ModelFile) -> int:
    """Learned values only, so without the normalisations' running statistics."""
    return sum(value.size for key, value in model.weights.items() if ".running_" not in key)


def count_multiply_adds(model: ModelFile, size: Size) -> int | None:
    """For one input of this size, with every stack's head. None if that takes PyTorch and it is not installed."""
    if not model.spec.blocks:
        return _count_with_pytorch(model, size) if find_spec("torch") and find_spec("timm") else None
    try:
        return _count_from_blocks(model, size)
    except (KeyError, IndexError, TypeError, ArithmeticError, ValueError) as error:
        raise InputError(f"{model.name}: the model's list of blocks is damaged ({error!r}).") from None


def _count_from_blocks(model: ModelFile, size: Size) -> int:
    kernels = {key: value for key, value in model.weights.items() if value.ndim > 1}
    total = 0.0
    areas: list[float] = []
    for block in model.spec.blocks:
        area = areas[block["inputs"][0]] if block["inputs"] else size[0] * size[1]
        area *= _AREA_FACTORS.get(block["kind"], 1) / block.get("stride", 1) ** 2
        areas.append(area)
        for key, kernel in kernels.items():
            if "name" not in block or not key.startswith(f"{block['name']}."):
                continue
            if kernel.ndim == 2 or block["kind"] == "squeeze_excite":
                total += kernel.size
            else:
                total += kernel.size * area / (4 if ".attention." in key else 1)
    return round(total)


def _count_with_pytorch(model: ModelFile, size: Size) -> int:
    import torch
    from torch.utils.flop_counter import FlopCounterMode

    from smsnet.nn import load_network

    network = load_network(model).to("meta")
    with FlopCounterMode(display=False) as counter:
        network(torch.empty(1, 3, *size, device="meta"))
    return counter.get_total_flops() // 2
