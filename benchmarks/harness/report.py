"""The results as Markdown tables, which read well in a terminal and paste into the docs."""

from .processor import IGNORE_AVX2_ONLY
from .results import Results
from .rows import NETWORK_RUNTIMES, Contender, Row

SCENE_NAMES = {
    "person": "one person",
    "photo": "whole photo",
    "video": "video frame, one person",
    "crowd": "video frame, crowd",
}
METHOD = """\
Ours is timed through the public API, crops and joint decoding included; `exact` turns the shortcuts
off, and `raw` runs the pose network on every frame. MediaPipe is timed whole. The other peers are
timed as bare networks. Reading files is left out for all.
A time is the mean over the inputs, each turn counted at its median over the passes."""


def markdown_table(header: list[str], lines: list[list[str]]) -> str:
    lines = [line + [""] * (len(header) - len(line)) for line in lines]
    widths = [max(map(len, column)) for column in zip(header, *lines, strict=True)]
    rule = ["-" * width for width in widths]
    return "\n".join(
        "| " + " | ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)) + " |"
        for line in [header, rule, *lines]
    )


def span(values: list[float]) -> str:
    return f"{min(values):.2f} to {max(values):.2f}"


def label(contender: Contender, results: Results) -> str:
    unrestricted = results.avx2 and contender.runtime in IGNORE_AVX2_ONLY
    return f"{contender} (not restricted)" if unrestricted else str(contender)


def time_line(contender: Contender, results: Results) -> list[str]:
    timing, precision = results.timings[contender], results.average_precision.get(contender)
    return [
        SCENE_NAMES[contender.scene],
        label(contender, results),
        f"{timing.milliseconds:.2f}",
        span(timing.passes),
        str(timing.calls),
        "" if contender.runtime in NETWORK_RUNTIMES else f"{timing.people_a_call:.2f}",
        "" if precision is None else f"{precision:.1f}",
    ]


def verdict(row: Row, ratio: float) -> str:
    if row.goal is not None and ratio <= row.goal:
        return "goal met"
    if row.least is None:
        return ""
    return "least met" if ratio <= row.least else "MISSED"


def ratio_line(row: Row, results: Results) -> list[str]:
    ours, ratio = f"{SCENE_NAMES[row.ours.scene]}: {row.ours}", results.ratio(row)
    if ratio is None:
        reason = "not available with AVX2" if results.avx2 else "not available on this processor"
        return [ours, str(row.rivals[0]), "", "", "", "", reason]
    return [
        ours,
        label(ratio.rival, results) + (" (fastest)" if len(row.runtimes) > 1 else ""),
        f"{ratio.value:.2f}",
        span(ratio.passes),
        str(row.least or ""),
        str(row.goal or ""),
        verdict(row, ratio.value),
    ]


def warnings(results: Results) -> list[str]:
    # A tracker that has lost its person does other work, so its time says little.
    lines = [
        f"Warning: {contender} found the person in {timing.share_with_people:.0%} of the frames."
        for contender, timing in results.timings.items()
        if contender.scene == "video" and timing.share_with_people < 0.95
    ]
    share = min(timing.share_of_core for timing in results.timings.values())
    if share < 0.95:
        lines.append(f"Warning: a contender had the core for only {share:.0%} of its time. Run again when it is idle.")
    return lines


def report(results: Results) -> str:
    versions = {
        contender.runtime.removesuffix(" fp32").removesuffix(" bf16"): timing.version.split("-")[0]
        for contender, timing in results.timings.items()
    }
    heading = f"One core of {results.processor}; " + ", ".join(map(" ".join, versions.items()))
    if results.avx2:
        heading += f".\nRestricted to AVX2, except {' and '.join(IGNORE_AVX2_ONLY)}, which cannot be"
    times = markdown_table(
        ["Input", "Contender", "ms", "Passes", "Calls", "People", "AP"],
        [time_line(contender, results) for contender in results.timings],
    )
    ratios = markdown_table(
        ["Ours", "Against", "Ratio", "Passes", "Least", "Goal", ""],
        [ratio_line(row, results) for row in results.rows],
    )
    return "\n\n".join([f"{heading}.", METHOD, times, ratios, *warnings(results)])
