"""A 1x1 convolution's weights for one picture: scaled by the units of its inputs, and then rounded.

Outputs come in blocks, one to a lane. A block of the model's weights is a line of biases and a line for each input. A
block of rounded ones is a header, and then the lines that each turn of the multiplying loop reads.
"""

from typing import Any, NamedTuple

from smsnet.backends.fused.kernels.fixed_point import ROUNDER, TINY, low_bits, rounded, twice
from smsnet.backends.fused.kernels.headers import HEADER, SHIFTS, STARTS, write_range
from smsnet.backends.fused.kernels.memory import Memory
from smsnet.backends.fused.kernels.processor import HAS_DOT_PRODUCTS, IS_ARM, LANES
from smsnet.backends.fused.kernels.tiles import CENTRE, DESCRIPTION, RADIUS, UNIT, USUAL, USUAL_STORED
from smsnet.backends.fused.kernels.vectors import F32, I32, ONE, Pointer, Registers, Value, kernel, moved, traced


class Products(NamedTuple):
    """A way to multiply. One turn takes `inputs` channels, from `rows` of the tiles, and `lines` of weights."""

    inputs: int
    rows: int
    lines: int
    largest_weight: float


FLOATS = Products(2, 1, 2, 1e9)
WORDS = Products(2, 1, 1, ONE - 2)
DOTS = Products(4, 1, 1, 127)
BYTE_PAIRS = Products(8, 2, 5, 124.9)
"""x86 without VNNI adds products of bytes up in int16. So every eight inputs have a scale of their own, in a fifth
line, by which neither their positive nor their negative weights round to more than 128 in all: 255 x 128 fits."""
BYTES = DOTS if HAS_DOT_PRODUCTS else WORDS if IS_ARM else BYTE_PAIRS


def products_for(planes: Pointer, wanted: Products) -> Products:
    return FLOATS if planes.element == F32 else wanted


def _scaled(lines: Pointer, inputs: Pointer, products: Products) -> list[tuple[Value, Pointer]]:
    descriptions = [inputs + i * DESCRIPTION for i in range(products.inputs)]
    return [((lines + i * LANES).load() * each[UNIT], each) for i, each in enumerate(descriptions)]


def _total(values: Any) -> Value:
    first, *rest = values
    return sum(rest, first)


def _size(weights: list[Value], products: Products) -> Value:
    """What must not exceed `largest_weight`."""
    if products == BYTE_PAIRS:
        return (_total(map(abs, weights)) + abs(_total(weights))) * 0.5
    size = abs(weights[0])
    for weight in weights[1:]:
        size = size.at_least(abs(weight))
    return size


def _packed(weights: list[Value], bits: int) -> Value:
    fields = [(weight.viewed_as(I32) & (1 << bits) - 1) << i * bits for i, weight in enumerate(weights)]
    return _total(fields)


def _build(wanted: Products) -> Any:
    turn = traced(lambda planes: products_for(planes, wanted)[:3])
    no_bounds = traced(lambda biases: (biases.load(), biases.zeros(), biases.zeros()))

    @traced
    def widen(bounds: Registers, planes: Pointer, lines: Pointer, inputs: Pointer) -> Registers:
        products, (centre, radius, size) = products_for(planes, wanted), bounds
        scaled = _scaled(lines, inputs, products)
        own_size = _size([weight for weight, _ in scaled], products)
        reach = _total(abs(weight) * each[RADIUS] for weight, each in scaled)
        if products == BYTE_PAIRS:  # these sums would wrap, so the rounding of the weights counts too
            reach += own_size * (products.inputs * 0.5 * 255 / ONE / products.largest_weight)
        return (
            centre + _total(weight * each[CENTRE] for weight, each in scaled),
            radius + reach,
            size.at_least(own_size),
        )

    @traced
    def begin(planes: Pointer, header: Pointer, biases: Pointer, bounds: Registers, activation: Value) -> Registers:
        """Gives 1 over the scale, what turns a sum into a sample, and the bias as a sample."""
        products, (centre, radius, size) = products_for(planes, wanted), bounds
        least, step = size * (1 / products.largest_weight) + TINY, size * 0.0 + 1.0
        if products == BYTE_PAIRS:
            least *= 1.001
        elif products != FLOATS:
            # Sums are shifted right. Bytes have no bit to spare, so for them it is the result that may lose one.
            room = ((abs(centre) + radius) / least).at_least(1.0).at_most(2.0**15).viewed_as(I32)
            power = (room + 0x7FFFFF if products == DOTS else room) & 0x7F800000
            least, step = least * power.viewed_as(F32), 1.0 / power.viewed_as(F32)
            (header + SHIFTS).store((power >> 23) - 127)
        inverse_scale = write_range(header, planes, centre - radius, centre + radius, least, activation)
        return inverse_scale, step, biases.load() * inverse_scale

    @traced
    def round_turn(state: Registers, planes: Pointer, target: Pointer, lines: Pointer, inputs: Pointer) -> Registers:
        products, (inverse_scale, step, start) = products_for(planes, wanted), state
        scaled = _scaled(lines, inputs, products)
        if products == FLOATS:
            for line, (weight, _) in enumerate(scaled):
                (target + line * LANES).store(weight * inverse_scale)
            return state
        if products == BYTE_PAIRS:
            size = _size([weight for weight, _ in scaled], products) * inverse_scale
            steps = rounded(size * (ONE / products.largest_weight) + 0.501)
            (target + 4 * LANES).store(twice(low_bits(steps)))
            step = steps * (1 / ONE)
        factor = inverse_scale / step
        whole = [weight * factor + ROUNDER for weight, _ in scaled]
        if products == BYTE_PAIRS:
            for line in range(4):
                (target + line * LANES).store(twice(_packed(whole[2 * line : 2 * line + 2], 8)))
        else:
            target.store(_packed(whole, 32 // products.inputs))
        # The sum is made right where each input is at its mean, which also takes ZERO out.
        right = _total(weight * each[USUAL] for weight, each in scaled)
        made = _total((bits - ROUNDER) * each[USUAL_STORED] for bits, (_, each) in zip(whole, scaled, strict=True))
        return inverse_scale, step, start + (right * inverse_scale - made * step)

    @traced
    def end(planes: Pointer, header: Pointer, state: Registers) -> None:
        products, (_, step, start) = products_for(planes, wanted), state
        if products == BYTE_PAIRS:
            start = twice(low_bits(start * float(ONE)))
        elif products != FLOATS:
            start = ((start * float(ONE) + 0.5) / step).at_least(-2.1e9).at_most(2.1e9).converted("fptosi", I32)
        (header + STARTS).store(start)

    @kernel
    def round_block(memory: Memory, header: Any, biases: Any, count: int, activation: int) -> None:
        planes, lines, bounds = memory.planes, moved(biases, LANES), no_bounds(biases)
        inputs_a_turn, _, lines_a_turn = turn(planes)
        for c in range(0, count, inputs_a_turn):
            bounds = widen(bounds, planes, moved(lines, c * LANES), moved(memory.inputs, c * DESCRIPTION))
        state, target = begin(planes, header, biases, bounds, activation), moved(header, HEADER)
        for c in range(0, count, inputs_a_turn):
            state = round_turn(state, planes, target, moved(lines, c * LANES), moved(memory.inputs, c * DESCRIPTION))
            target = moved(target, lines_a_turn * LANES)
        end(planes, header, state)

    return round_block


round_words, round_bytes = _build(WORDS), _build(BYTES)
