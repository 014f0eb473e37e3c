"""The report's plots. Each is a small picture of its own, so that a narrow screen stacks them and shrinks none."""

import io
from collections.abc import Iterator
from typing import Any, NamedTuple, cast

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from smsnet.core.angles import SIDES
from smsnet.formats.angle_plot import LINE_COLOURS
from smsnet.measurement.angles import DEFINITIONS, SIGNED
from smsnet.measurement.motion import Motion
from smsnet.measurement.repetitions import HEIGHTS

_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_LEAST_SPAN = 20
"""Degrees on a plot's axis, so that the noise of a still joint does not fill it."""
_MOST_MARKS = 60


class Plot(NamedTuple):
    title: str
    caption: str
    svg: bytes


def title_of(name: str) -> str:
    return name.replace("_", " ").capitalize() if name in (*SIGNED, *DEFINITIONS, *HEIGHTS) else name


def angle_plots(motion: Motion) -> Iterator[Plot]:
    groups = {kind: [name for name in SIGNED if SIGNED[name][1] == kind] for kind in DEFINITIONS}
    for kind, names in [*groups.items(), *((name, [name]) for name in motion.settings.angles)]:
        if names := [name for name in names if name in motion.angles and name not in motion.left_out]:
            axes = _axes("seconds", "degrees")
            for name in names:
                _through_time(axes, motion, name)
            own = motion.settings.angles.get(names[0])
            meaning = (
                f"at {own[1]}, between {own[0]} and {own[2]}; 180 is straight" if own else DEFINITIONS[kind].meaning
            )
            yield Plot(title_of(kind), meaning, _svg(axes))


def repetition_plots(motion: Motion) -> Iterator[Plot]:
    if motion.repetitions:
        name = motion.repetitions[0].signal
        axes = _axes("seconds", "% of height" if name in HEIGHTS else "degrees")
        _through_time(axes, motion, name)
        for number, each in enumerate(motion.repetitions[:_MOST_MARKS], 1):
            start, end = np.where(np.isnan([each.start, each.end]), motion.times[[0, -1]], [each.start, each.end])
            _shade(axes, start, end, number, len(motion.repetitions))
        yield Plot(
            title_of(name), f"{HEIGHTS.get(name, 'the angle that was counted')}; each repetition is shaded", _svg(axes)
        )


def jump_plots(motion: Motion) -> Iterator[Plot]:
    if motion.jumps:
        axes = _axes("seconds", "pixels" if motion.metres is None else "metres")
        places = -motion.keypoints if motion.metres is None else motion.metres
        heights = {side: places[:, motion.skeleton.find(f"{side}_big_toe"), 1] for side in SIDES}
        floor = np.nanpercentile([*heights.values()], 20) if motion.metres is None else 0
        for side, height in heights.items():
            axes.plot(motion.times, height - floor, color=LINE_COLOURS[side], linewidth=1.4)
        for number, each in enumerate(motion.jumps[:_MOST_MARKS], 1):
            _shade(axes, each.take_off, each.landing, number, len(motion.jumps))
        yield Plot("Toes above the floor", "each flight is shaded", _svg(axes, 0))


def stride_plots(motion: Motion) -> Iterator[Plot]:
    """Every whole stride laid over the others, as gait laboratories show them."""
    strides = [each for each in motion.gait.strides if np.isfinite(each.stride_time)] if motion.gait else []
    percents = np.arange(101)
    for kind in ("hip_flexion", "knee_flexion", "ankle_dorsiflexion") if strides else ():
        axes = _axes("% of the stride", "degrees")
        for side in [side for side in SIDES if f"{side}_{kind}" in motion.angles]:
            moments = [each.heel_strike + percents / 100 * each.stride_time for each in strides if each.side == side]
            curves = np.interp(np.reshape(moments, (-1, 101)), motion.times, motion.angles[f"{side}_{kind}"])
            if len(curves := curves[np.isfinite(curves).all(1)]):
                axes.plot(percents, curves[:_MOST_MARKS].T, color=LINE_COLOURS[side], linewidth=0.6, alpha=0.4)
                axes.plot(percents, curves.mean(0), color=LINE_COLOURS[side], linewidth=2)
                assert motion.gait
                axes.axvline(
                    motion.gait.mean("stance_percent", side), color=LINE_COLOURS[side], linewidth=0.8, linestyle="--"
                )
        if axes.lines:
            yield Plot(title_of(kind), "each stride and their mean; the dashed line is toe off", _svg(axes))


def _axes(x: str, y: str) -> Axes:
    with matplotlib.rc_context(_STYLE):
        axes = Figure((4.2, 2.4)).add_axes((0.14, 0.18, 0.83, 0.75), xlabel=x, ylabel=y, xmargin=0)
        axes.locator_params(nbins=6, steps=[1, 2, 3, 5, 10])
        axes.grid(color="0.92")
    return axes


def _through_time(axes: Axes, motion: Motion, name: str) -> None:
    """What rests on a filled gap is dotted."""
    times, values = motion.times[motion.span], (motion.heights | motion.angles)[name][motion.span]
    filled = motion.filled_angle(name)[motion.span] if name in motion.angles else np.zeros(len(times), bool)
    colour = LINE_COLOURS[SIGNED.get(name, ("",))[0]]
    axes.plot(times, np.where(filled, np.nan, values), color=colour, linewidth=1.4)
    beside = np.convolve(filled, [1, 1, 1], "same") > 0
    axes.plot(times, np.where(beside, values, np.nan), color=colour, linewidth=1.2, linestyle=(0, (1, 1.3)))
    axes.set_xlim(times[0], times[-1])


def _shade(axes: Axes, start: float, end: float, number: int, count: int) -> None:
    axes.axvspan(start, end, color="#1a7f4b", alpha=0.1, linewidth=0)
    if count <= 15:
        axes.text((start + end) / 2, 1.01, str(number), transform=axes.get_xaxis_transform(), ha="center", size=9)


def _svg(axes: Axes, least_span: float = _LEAST_SPAN) -> bytes:
    low, high = axes.get_ylim()
    margin = max(least_span - (high - low), 0) / 2
    axes.set_ylim(low - margin, high + margin)
    if low - margin < 0 < high + margin:
        axes.axhline(0, color="0.55", linewidth=0.7, zorder=1.6)
    content = io.BytesIO()
    with matplotlib.rc_context(_STYLE):
        cast(Figure, axes.figure).savefig(
            content, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"])
        )
    return content.getvalue()
