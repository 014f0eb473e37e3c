"""The report: one page that needs no other file, and its main lines for a terminal."""

import base64
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import jinja2
import numpy as np

from smsnet.formats.angle_plot import LINE_COLOURS
from smsnet.measurement import plots
from smsnet.measurement.angles import NOT_SIDEWAYS, SIGNED
from smsnet.measurement.cleaning import LONGEST_GAP
from smsnet.measurement.drawing import who_is_who
from smsnet.measurement.jumps import GRAVITY
from smsnet.measurement.motion import Motion
from smsnet.measurement.repetitions import HEIGHTS
from smsnet.measurement.series import HIGHEST_CUTOFF, frame_rate


def headlines(motion: Motion) -> list[tuple[str, str]]:
    """Each main figure, and what it is."""
    found = []
    if repetitions := motion.repetitions:
        name, count = repetitions[0].signal, len(repetitions)
        found.append((str(count), f"repetition{'s' * (count > 1)}"))
        reach, what = _mean([each.range_of_motion for each in repetitions]), f"mean range of {name.replace('_', ' ')}"
        if name not in HEIGHTS:
            found.append((_number(reach, 0, "°"), what))
        elif motion.settings.height:
            found.append((_number(reach * motion.settings.height, 0, " cm"), what))
        else:
            found.append((_number(reach, 0, "%"), f"of body height: {what}"))
        out, back = (_mean([getattr(each, part) for each in repetitions]) for part in ("out_time", "back_time"))
        found.append((f"{_number(out, 1)} + {_number(back, 1, ' s')}", "mean tempo, out and back"))
    if gait := motion.gait:
        found.append((_number(gait.cadence, 0), "steps a minute"))
        found.append((_number(gait.mean("stance_time"), 2, " s"), "stance time"))
        found.append((_number(gait.mean("step_length"), 2, " m"), "step length"))
        found.append((_number(gait.speed, 2, " m/s"), "speed"))
    if jumps := motion.jumps:
        best = _number(100 * max(each.height for each in jumps), 0, " cm")
        found.append((best, f"highest of {len(jumps)} jumps" if len(jumps) > 1 else "jump height"))
    return [(figure, what) for figure, what in found if _MISSING not in figure]


def omissions(motion: Motion) -> list[str]:
    """A sentence for each reason for which measures were left out altogether."""
    names = defaultdict(list)
    for name, reason in motion.left_out.items():
        names[reason].append(name)
    sentences = []
    for reason, group in names.items():
        signed = [name for name in group if name in SIGNED]
        if signed and set(signed) == SIGNED.keys() & motion.angles.keys():
            words = ["all signed angles"]
        else:
            kinds = [SIGNED[name][1] for name in signed]
            words = list(
                dict.fromkeys(kind if kinds.count(kind) > 1 else name for name, kind in zip(signed, kinds, strict=True))
            )
        *first, last = [word.replace("_", " ") for word in words] + [name for name in group if name not in SIGNED]
        listed = f"{', '.join(first)} and {last}" if first else last
        cure = " Film from the side, or define an angle by three joints." * (reason == NOT_SIDEWAYS)
        sentences.append(f"{listed[0].upper()}{listed[1:]}: {reason}.{cure}")
    return sentences


def report_page(motion: Motion, files: Mapping[str, str]) -> str:
    pages = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    pages.filters |= {"n": _number, "title_of": plots.title_of, "base64": lambda data: base64.b64encode(data).decode()}
    span, rate = motion.span, frame_rate(motion.times)
    joints = zip(
        motion.skeleton.names, *(each[span].T for each in (motion.swapped, motion.dropped, motion.filled)), strict=True
    )
    empty = np.isnan(motion.keypoints[span, :, 0]).sum(0)
    return pages.from_string(Path(__file__).with_name("report.html").read_text("utf-8")).render(
        motion=motion,
        name=Path(motion.source).name,
        summary=motion.summary(),
        frames=span.stop - span.start,
        rate=rate,
        headlines=headlines(motion),
        omissions=omissions(motion),
        plots=plots,
        heights=HEIGHTS,
        jump_step=100 * GRAVITY * max((each.flight_time for each in motion.jumps), default=0) / 4 / rate,
        repairs=[
            (name, *(int(each.sum()) for each in masks), int(count))
            for (name, *masks), count in zip(joints, empty, strict=True)
        ],
        filtered=motion.settings.cutoff < HIGHEST_CUTOFF * rate,
        longest_gap=LONGEST_GAP,
        people=who_is_who(motion),
        colours=LINE_COLOURS,
        files=files,
    )


_MISSING = "\N{EN DASH}"


def _number(value: float | None, digits: int = 0, unit: str = "") -> str:
    if value is None or not np.isfinite(value):
        return _MISSING
    return f"{round(value, digits) + 0:.{digits}f}{unit}".replace("-", "\N{MINUS SIGN}")


def _mean(values: list[float]) -> float:
    return float(np.nanmean(values)) if np.isfinite(values).any() else np.nan
