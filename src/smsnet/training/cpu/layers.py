"""PyTorch's layers on planes. Each puts its kernel on the tape, and says how to put its backward pass there."""

from collections.abc import Sequence
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from smsnet.backends.fused.kernels.processor import LANES
from smsnet.training.cpu import depthwise as depthwise_kernels
from smsnet.training.cpu import elementwise, products
from smsnet.training.cpu.sampling import sampling
from smsnet.training.cpu.sweeps import BIAS, BIAS_GRADIENT, MEAN, NONE, SAMPLES, VARIANCE, WEIGHT, WEIGHT_GRADIENT
from smsnet.training.cpu.tape import Planes, Tape


def _array(tensor: Any) -> np.ndarray:
    return tensor.detach().numpy()


class Norm:
    """For each branch a batch normalisation, or a layer's bias alone, or nothing; then an activation."""

    def __init__(self, tape: Tape, layers: Sequence[Any], channels: int, activation: int = NONE) -> None:
        self._layers, self._table = layers, np.zeros((max(len(layers), 1), channels, 6), np.float32)
        self._table[..., WEIGHT] = self._table[..., VARIANCE] = 1
        self._is_norm = bool(layers) and isinstance(layers[0], nn.BatchNorm2d)
        self._measures = self._is_norm and layers[0].training
        self.parameters = [layer.bias for layer in layers]
        self.argument = self._table, activation, self._measures, layers[0].eps if self._is_norm else 0.0
        for table, layer in zip(self._table, layers, strict=False):
            tape.add(np.copyto, table[:, BIAS], _array(layer.bias))
            if self._is_norm:
                tape.add(np.copyto, table[:, WEIGHT], _array(layer.weight))
            if self._is_norm and not self._measures:
                table[:, MEAN], table[:, VARIANCE] = _array(layer.running_mean), _array(layer.running_var) + layer.eps

    def update_statistics(self, tape: Tape, count: int) -> None:
        for table, layer in zip(self._table, self._layers, strict=True) if self._measures else ():
            running = _array(layer.running_mean), _array(layer.running_var)
            tape.statistics.append(partial(elementwise.follow, *running, table, layer.momentum, layer.eps, count))

    def set_gradients(self, tape: Tape) -> None:
        for table, layer in zip(self._table, self._layers, strict=False):
            tape.set_gradient(layer.bias, table[:, BIAS_GRADIENT])
            if self._is_norm:
                tape.set_gradient(layer.weight, table[:, WEIGHT_GRADIENT])


class Raw(NamedTuple):
    """A 1x1 convolution's output, which its one reader normalises, and overwrites with its gradient."""

    planes: Planes
    norm: Norm


def pointwise(tape: Tape, x: Planes, layer: Any, norm: nn.Module | None, activation: int) -> Raw:
    """A 1x1 convolution or a linear layer, with either a normalisation or its own bias."""
    weight, inputs = layer.weight.detach().flatten(1), torch.from_numpy(x.values)
    z = tape.new(len(weight), x.size)
    outputs = torch.from_numpy(z.values)
    tape.add(torch.mm, weight, inputs, out=outputs)

    def backward() -> None:
        if layer.weight.requires_grad:
            slopes = tape.gradients[layer.weight].flatten(1)
            if z.values.shape[1] % LANES:
                tape.add(torch.mm, outputs, inputs.T, out=slopes)
            else:
                tape.add(products.inner_products, z.values, x.values, slopes.numpy())
        if x.needs_gradient:
            gradient, adds = x.gradient_target()
            tape.add(torch.from_numpy(gradient).addmm_, weight.T, outputs, beta=int(adds))

    tape.record(backward, z, x, layer.weight)
    return Raw(z, Norm(tape, [norm or layer], len(z), activation))


def normalised(tape: Tape, x: Raw | Planes, out: Planes | None = None) -> Planes:
    if isinstance(x, Planes):
        return x
    z, norm = x
    y = out or tape.new(len(z), z.size)
    tape.add(elementwise.normalise, z.values, y.values, norm.argument)
    norm.update_statistics(tape, z.values.shape[1])

    def backward() -> None:
        tape.add(elementwise.normalise_back, z.values, y.gradient(), norm.argument)
        norm.set_gradients(tape)

    tape.record(backward, y, z, *norm.parameters)
    return y


def depthwise(
    tape: Tape,
    source: Raw | Planes,
    convs: Sequence[Any],
    norms: Sequence[Any],
    activation: int,
    out: Planes | None = None,
) -> Planes:
    """The sum of normalised depthwise convolutions of one input. The result knows its `means`."""
    x, before = source if isinstance(source, Raw) else (source, Norm(tape, [], len(source)))
    after, stride = Norm(tape, norms, len(x), activation), convs[0].stride[0]
    y = out or tape.new(len(x), (x.size[0] // stride, x.size[1] // stride))
    y.means = means = tape.new(len(x), (1, 1))
    weights = np.empty((len(convs), len(x), convs[0].weight[0].numel()), np.float32)
    for branch, conv in zip(weights, convs, strict=True):
        tape.add(np.copyto, branch, _array(conv.weight).reshape(branch.shape))
    taps = np.array([_offsets(conv, x.size[1]) for conv in convs], np.int64)
    shape, room = (*x.size, stride), (1, depthwise_kernels.scratch_size(*x.size))
    scratch = tape.borrow(room)
    planes = x.values, y.values, means.values
    tape.add(depthwise_kernels.forward, *planes, shape, before.argument, weights, taps, after.argument, scratch)
    tape.give_back(scratch)
    before.update_statistics(tape, x.values.shape[1])
    after.update_statistics(tape, y.values.shape[1])

    def backward() -> None:
        target, adds = (x.values, False) if isinstance(source, Raw) else x.gradient_target()
        scratch, slopes = tape.borrow(room), np.empty_like(weights)
        planes = x.values, target, int(adds), y.gradient(), means.gradient()
        tape.add(
            depthwise_kernels.backward, *planes, shape, before.argument, weights, slopes, taps, after.argument, scratch
        )
        tape.give_back(scratch)
        before.set_gradients(tape)
        after.set_gradients(tape)
        for conv, slope in zip(convs, slopes, strict=True):
            tape.set_gradient(conv.weight, slope)

    tape.record(backward, y, x, convs[0].weight, *after.parameters, *before.parameters)
    if y.needs_gradient:
        means.mark()
    return y


def scaled(tape: Tape, x: Planes, factors: Planes, out: Planes | None = None) -> Planes:
    """`factors` has one pixel, and no other reader."""
    y = out or tape.new(len(x), x.size)
    tape.add(elementwise.scale, x.values, factors.values, y.values)

    def backward() -> None:
        target, adds = x.gradient_target()
        tape.add(
            elementwise.scale_back,
            x.values,
            factors.values,
            y.gradient(),
            target,
            int(adds),
            factors.gradient_target()[0],
        )

    tape.record(backward, y, x, factors)
    return y


def gate_factors(tape: Tape, gate: Tensor | None, channels: int, most: float = 1) -> Planes:
    """`most` times the gate's sigmoid, or ones."""
    factors = tape.new(channels, (1, 1))
    values = factors.values

    def forward() -> None:
        values[:] = 1 if gate is None else most * _array(gate.detach().sigmoid())[:, None]

    def backward() -> None:
        given, slopes = factors.gradient(), np.empty(channels, np.float32)
        tape.add(lambda: np.sum(given * values * (1 - values / most), 1, out=slopes))
        tape.set_gradient(gate, slopes)

    tape.add(forward)
    tape.record(backward, factors, gate)
    return factors


def attended(tape: Tape, x: Planes, attention: Planes) -> Planes:
    """`x` times a map of half its size. This must be the last reader of both."""
    y, (sources, _) = tape.new(len(x), x.size), sampling("upsample_nearest", attention.size)[1:]
    tape.add(elementwise.attend, x.values, attention.values, sources, y.values)

    def backward() -> None:
        given = y.gradient()
        target = given if x.take_gradient_of(y) else x.gradient_target()[0]
        tape.add(
            elementwise.attend_back, x.values, attention.values, sources, given, target, attention.gradient_target()[0]
        )

    tape.record(backward, y, x, attention)
    return y


def resampled(tape: Tape, x: Planes, how: str, plus: Planes | None = None) -> Planes:
    """`x` pooled or up-sampled as `sampling` names it, with `plus` added."""
    size, sources, shares = sampling(how, x.size)
    y = tape.new(len(x), size)
    tape.add(elementwise.resample, x.values, sources, shares, (plus or y).values, int(plus is not None), y.values)

    def backward() -> None:
        given = y.gradient()
        terms = [(x, how)] if plus is None else [(x, how), (plus, "same")]
        taken = False
        for term, way in terms:
            if not term.needs_gradient:
                continue
            if not taken and way == "same" and term.take_gradient_of(y):
                taken = True
            else:
                target, adds = term.gradient_target()
                tape.add(elementwise.resample_back, given, *sampling(way, term.size)[1:], target, int(adds))

    tape.record(backward, y, x, plus)
    return y


def max_pooled(tape: Tape, x: Planes) -> Planes:
    size, sources, _ = sampling("average_pool", x.size)
    y = tape.new(len(x), size)
    tape.add(elementwise.max_pool, x.values, sources, y.values)

    def backward() -> None:
        target, adds = x.gradient_target()
        tape.add(elementwise.max_pool_back, x.values, sources, y.values, y.gradient(), target, int(adds))

    tape.record(backward, y, x)
    return y


def _offsets(conv: nn.Conv2d, width: int) -> list[int]:
    steps = product(*(range(-(side // 2), side // 2 + 1) for side in conv.kernel_size))
    return [(dy * (width + depthwise_kernels.MARGIN) + dx) * conv.dilation[0] * SAMPLES for dy, dx in steps]
