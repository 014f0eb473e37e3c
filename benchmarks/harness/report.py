"""The results as Markdown tables, which read well in a terminal and paste into the docs."""

from .accuracy import PUBLISHED
from .processor import IGNORE_AVX2_ONLY
from .results import Results
from .rows import NETWORK_RUNTIMES, OPENVINO, Row


def markdown_table(header: list[str], lines: list[list[str]]) -> str:
    return "\n".join("| " + " | ".join(line) + " |" for line in [header, ["---"] * len(header), *lines])


def one_decimal(value: float | None) -> str:
    return "" if value is None else f"{value:.1f}"


def details(results: Results) -> str:
    versions = {
        contender.runtime.removesuffix(" fp32").removesuffix(" bf16"): timing.version.split("-")[0]
        for contender, timing in results.timings.items()
    }
    lines = [
        [
            contender.scene,
            str(contender),
            f"{timing.milliseconds:.2f}",
            f"{min(timing.passes):.2f} to {max(timing.passes):.2f}",
            str(timing.calls),
            "" if contender.runtime in NETWORK_RUNTIMES else f"{timing.people_a_call:.2f}",
            one_decimal(results.average_precision.get(contender)),
        ]
        for contender, timing in results.timings.items()
    ]
    heading = f"One core of {results.processor}, {results.kind}; " + ", ".join(map(" ".join, versions.items()))
    return f"{heading}.\n\n" + markdown_table(["Input", "Contender", "ms", "Passes", "Calls", "People", "AP"], lines)


def summary_line(row: Row, runs: list[Results]) -> list[str]:
    runtime = "OpenVINO" if row.runtimes == OPENVINO else row.runtimes[0]
    ours = [results.average_precision[row.ours] for results in runs if row.ours in results.average_precision]
    line = [
        row.job,
        row.peer if runtime in row.peer else f"{row.peer}, {runtime}",
        f"{min(ours):.1f} / {PUBLISHED[row.ours.scene, row.peer]}" if ours else "",
    ]
    for results in runs:
        ratio = results.ratio(row)
        times = (one_decimal(results.timings[contender].milliseconds) for contender in (row.ours, ratio.rival))
        mark = " †" if results.restricted and ratio.rival.runtime in IGNORE_AVX2_ONLY else ""
        line += [" / ".join(times) + mark, f"**{ratio.value:.2f}**"]
    return line


def warnings(results: Results) -> list[str]:
    # A tracker that has lost its person does other work, so its time says less.
    lines = [
        f"With {results.kind}, {contender} found someone in {timing.share_with_people:.0%} of the video's frames."
        for contender, timing in results.timings.items()
        if contender.scene == "video" and timing.share_with_people < 0.95
    ]
    share = min(timing.share_of_core for timing in results.timings.values())
    if share < 0.95:
        lines.append(f"Warning: a contender had the core for only {share:.0%} of its time. Run again when it is idle.")
    return lines


def report(rows: list[Row], runs: list[Results]) -> str:
    header = ["Job", "Peer", "AP, ours / peer's"]
    for results in runs:
        header += [f"{results.kind}: ms, ours / peer's", "Ratio"]
    parts = [*map(details, runs), markdown_table(header, [summary_line(row, runs) for row in rows])]
    if any(results.restricted for results in runs):
        parts.append("† This peer cannot be restricted to AVX2, and may still use AVX-512.")
    return "\n\n".join([*parts, *(line for results in runs for line in warnings(results))])
