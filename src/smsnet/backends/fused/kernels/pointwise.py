"""1x1 convolutions: the tiles times the rounded weights."""

from typing import Any

from smsnet.backends.fused.kernels import fixed_point, rounding
from smsnet.backends.fused.kernels.fixed_point import narrowed, spread
from smsnet.backends.fused.kernels.headers import CEILINGS, FLOORS, HEADER, SHIFTS, STARTS, to_planes
from smsnet.backends.fused.kernels.memory import Memory
from smsnet.backends.fused.kernels.processor import GROUP, IS_ARM, LANES, TILE
from smsnet.backends.fused.kernels.rounding import BYTE_PAIRS, BYTES, DOTS, FLOATS, WORDS, Products, products_for
from smsnet.backends.fused.kernels.vectors import (
    I16,
    I32,
    Pointer,
    Registers,
    Value,
    inlined,
    kernel,
    merged,
    moved,
    traced,
)

Sums = tuple[Registers, ...]
"""For each register of a tile, one for each output of a group."""


def _weights(line: Pointer, planes: Pointer) -> list[Value]:
    """A register for each output of a group."""
    if IS_ARM:  # which multiplies by one lane of a register
        return [
            line.load(GROUP).viewed_as(I32).pick([output] * LANES).viewed_as(planes.element) for output in range(GROUP)
        ]
    return [spread(line[output], planes) for output in range(GROUP)]


def _add_floats(sums: Sums, tiles: Pointer, _: Value, lines: Pointer) -> Sums:
    totals = list(sums)
    for channel in range(2):
        weights = _weights(lines + channel * LANES, tiles)
        for index, group in enumerate(totals):
            inputs = (tiles + (2 * index + channel) * tiles.lanes).load()
            totals[index] = tuple(total + inputs * weight for total, weight in zip(group, weights, strict=True))
    return tuple(totals)


def _adding(add: Any) -> Any:
    def add_row(sums: Sums, tiles: Pointer, _: Value, lines: Pointer) -> Sums:
        weights = _weights(lines, tiles)
        return tuple(
            tuple(map(add, group, [(tiles + index * tiles.lanes).load()] * GROUP, weights))
            for index, group in enumerate(sums)
        )

    return add_row


def _add_long_products(sums: Sums, tiles: Pointer, _: Value, lines: Pointer) -> Sums:
    """ARM widens as it multiplies, one channel at a time."""
    totals, weights = list(sums), lines.load(GROUP).viewed_as(I16)
    for channel in range(2):
        factors = [weights.pick([2 * output + channel] * LANES).converted("sext", I32) for output in range(GROUP)]
        for index, group in enumerate(totals):
            samples = (tiles + (index // 2 * 2 + channel) * tiles.lanes).load()
            inputs = samples.pick(range(index % 2 * LANES, (index % 2 + 1) * LANES)).converted("sext", I32)
            totals[index] = tuple(total + inputs * factor for total, factor in zip(group, factors, strict=True))
    return tuple(totals)


def _add_byte_pairs(sums: Sums, tiles: Pointer, pitch: Value, lines: Pointer) -> Sums:
    parts = [[tiles.zeros()] * GROUP for _ in sums]
    for pair in range(4):
        weights = _weights(lines + pair * LANES, tiles)
        for index, group in enumerate(parts):
            inputs = (tiles + pitch * (pair // 2) + (2 * index + pair % 2) * tiles.lanes).load()
            group[:] = [
                part + fixed_point.byte_pair_products(inputs, weight)
                for part, weight in zip(group, weights, strict=True)
            ]
    steps = _weights(lines + 4 * LANES, tiles)
    return tuple(
        tuple(total + part * step for total, part, step in zip(totals, group, steps, strict=True))
        for totals, group in zip(sums, parts, strict=True)
    )


_ADD = {
    FLOATS: _add_floats,
    WORDS: _add_long_products if IS_ARM else _adding(fixed_point.add_pair_products),
    DOTS: _adding(fixed_point.add_dot_products),
    BYTE_PAIRS: _add_byte_pairs,
}


def _build(wanted: Products) -> Any:
    turn = traced(lambda planes: products_for(planes, wanted)[:3])

    @traced
    def start(planes: Pointer, header: Pointer) -> Sums:
        starts = _weights(header + STARTS, planes)
        if products_for(planes, wanted) in (WORDS, DOTS):
            return (tuple(each.viewed_as(I32) for each in starts),) * (TILE // LANES)
        return (tuple(starts),) * (TILE // planes.lanes)

    @traced
    def add(sums: Sums, tiles: Pointer, pitch: Value, lines: Pointer) -> Sums:
        return _ADD[products_for(tiles, wanted)](sums, tiles, pitch, lines)

    @traced
    def store(target: Pointer, addresses: Pointer, header: Pointer, sums: Sums) -> None:
        for output, registers in enumerate(map(list, zip(*sums, strict=True))):
            if registers[0].element == I32:
                registers = [each >> header[SHIFTS + output].viewed_as(I32) for each in registers]
                registers = list(map(narrowed, registers[::2], registers[1::2]))
            floor, ceiling = (spread(header[line + output], target) for line in (FLOORS, CEILINGS))
            plane = target + addresses[output]
            for index, samples in enumerate(registers):
                (plane + index * target.lanes).store(samples.at_least(floor).at_most(ceiling))

    @kernel
    def multiply(
        memory: Memory, step: Any, first_output: int, count: int, addresses: Any, first: int, pixels: int
    ) -> None:
        inputs, pitch, block = step.input_count, step.pitch, block_size(step.input_count)
        inputs_a_turn, rows_a_turn, lines_a_turn = turn(memory.planes)
        for pixel in range(0, pixels, TILE):
            for index in range(0, count, GROUP):
                header = _header(memory, first_output + index, block)
                sums, tiles, lines = start(memory.planes, header), moved(memory.tiles, 2 * pixel), moved(header, HEADER)
                left = inputs
                while True:
                    sums = add(sums, tiles, pitch, lines)
                    tiles, lines = moved(tiles, rows_a_turn * pitch), moved(lines, lines_a_turn * LANES)
                    left -= inputs_a_turn
                    if left <= 0:
                        break
                store(moved(memory.planes, first + pixel), moved(addresses, index), header, sums)

    return multiply


_multiply_words, _multiply_bytes = _build(WORDS), _build(BYTES)


@inlined
def block_size(inputs: int) -> int:
    return HEADER + inputs * LANES


@inlined
def _header(memory: Memory, output: int, block: int) -> Any:
    return moved(memory.rounded, output // LANES * block + output % LANES)


@kernel
def round_weights(memory: Memory, step: Any, first_output: int, count: int) -> None:
    """For the channels that were prepared last. `first_output` starts a block, and becomes output 0 of `multiply`."""
    inputs = step.input_count
    for output in range(0, count, LANES):
        header = _header(memory, output, block_size(inputs))
        biases = moved(memory.weights, step.weights + (first_output + output) * (1 + inputs))
        if step.in_bytes:
            rounding.round_bytes(memory, header, biases, inputs, step.activation)
        else:
            rounding.round_words(memory, header, biases, inputs, step.activation)


@merged
def multiply(memory: Memory, step: Any, first_output: int, count: int, addresses: Any, first: int, pixels: int) -> None:
    """Write `pixels` pixels of `count` planes, from pixel `first` on, and their scales and bounds."""
    if step.in_bytes:
        _multiply_bytes(memory, step, first_output, count, addresses, first, pixels)
    else:
        _multiply_words(memory, step, first_output, count, addresses, first, pixels)
    for index in range(0, count, LANES):
        header = _header(memory, first_output + index, block_size(step.input_count))
        to_planes(memory, moved(addresses, index), header, min(count - index, LANES))
