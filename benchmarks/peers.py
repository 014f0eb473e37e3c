"""Time smsnet beside its peers on one core, print the README's table, and draw its plot.

A processor with AVX-512 is timed twice: as it is, and restricted to AVX2. The first run installs the peers in
environments of their own and exports their networks. Linux only, because the contenders are pinned to a core.
"""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

from harness import processor
from harness.accuracy import measure_average_precision
from harness.commands import worker_command
from harness.inputs import write_inputs
from harness.plot import PLOTTED, draw_plot
from harness.report import report
from harness.results import Results
from harness.rows import OPENVINO_BF16, SMSNET, Contender, Row, crowd_scene, rows_for
from harness.timing import Timing, take_turns, warm_workers

README_PLOT = Path(__file__).resolve().parent.parent / "docs/images/accuracy-time.png"


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def existing(text: str) -> Path:
    if not Path(text).exists():
        raise argparse.ArgumentTypeError(f"{text} does not exist")
    return Path(text)


def parse_options() -> argparse.Namespace:
    if sys.platform != "linux":
        sys.exit("This benchmark pins processes to a core, which needs Linux. Try `smsnet bench`.")
    cores = sorted(os.sched_getaffinity(0))
    cache = Path.home() / ".cache/smsnet-benchmarks"
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--coco", type=existing, required=True, help="a folder with annotations.json and images/")
    add("--video", type=existing, nargs="+", default=[], metavar="CLIP", help="clips of one person, for one row")
    add("--crowd", type=existing, nargs="+", default=[], metavar="CLIP", help="clips of many people, a row each")
    add("--rows", nargs="+", choices=["person", "photo", "video", "crowd"], help="only these, and no AP or plot")
    add("--sample", type=positive, metavar="N", help="at most N people, photos or frames, and no AP or plot")
    add("--passes", type=positive, default=3, help="times through the inputs (default: 3)")
    add("--core", type=int, choices=cores, default=cores[-1], metavar="N", help="the core to use")
    add("--avx2", action="store_true", help="only the run that is restricted to AVX2")
    add("--json", type=Path, metavar="FILE", help="also write the results here")
    add("--plot", type=Path, metavar="FILE", help="default: the README's, after a full run")
    add("--cache", type=Path, default=cache, help="where the peers live (default: %(default)s)")
    options = parser.parse_args()

    if not (options.coco / "annotations.json").is_file():
        parser.error(f"{options.coco} has no annotations.json")
    for key in {"video", "crowd"} & set(options.rows or ()):
        if not getattr(options, key):
            parser.error(f"the {key} rows need --{key} CLIP")
    if options.json and not options.json.parent.is_dir():
        parser.error(f"{options.json.parent} is not a folder")
    options.is_full = not (options.rows or options.sample)
    options.plot = options.plot or (README_PLOT if options.is_full and not options.avx2 else None)
    return options


def time_scene(
    scene: str, contenders: list[Contender], options: argparse.Namespace, variables: dict[str, str]
) -> dict[Contender, Timing]:
    sources = {"video": options.video} | {crowd_scene(clip): [clip] for clip in options.crowd}
    with tempfile.TemporaryDirectory() as folder:
        pictures = Path(folder, "pictures.npz")
        inputs = write_inputs(scene, sources.get(scene, [options.coco]), options.sample, pictures)
        commands = {c: worker_command(c, pictures, options.cache) for c in contenders}
        print(f"Timing {scene}: {len(commands)} contenders, {inputs} inputs", file=sys.stderr)
        with warm_workers(commands, options.core, variables) as workers:
            return take_turns(workers, inputs, options.passes)


def measure(rows: list[Row], options: argparse.Namespace, *, restricted: bool, plotted: bool) -> Results:
    results = Results(processor.name(), "AVX2" if restricted else processor.kind(), restricted, options.coco.name)
    variables = processor.ONE_THREAD | (processor.AVX2_ONLY if restricted else {})
    wanted = [contender for row in rows for contender in (row.ours, *row.rivals)] + (PLOTTED if plotted else [])
    has_bf16 = processor.has_bf16() and not restricted
    contenders = [contender for contender in dict.fromkeys(wanted) if has_bf16 or contender.runtime != OPENVINO_BF16]
    # First, so that a fault here does not throw away minutes of timing.
    for contender in contenders if options.is_full or plotted else []:
        if contender.runtime == SMSNET and contender.scene in ("person", "photo"):
            print(f"Measuring AP with {results.kind}: {contender}, {contender.scene}", file=sys.stderr)
            results.average_precision[contender] = measure_average_precision(contender, options.coco, variables)
    for scene in dict.fromkeys(contender.scene for contender in contenders):
        results.timings |= time_scene(scene, [each for each in contenders if each.scene == scene], options, variables)
    return results


def main() -> None:
    options = parse_options()
    rows = rows_for(bool(options.video), options.crowd)
    rows = [row for row in rows if row.ours.scene.split(":")[0] in (options.rows or row.ours.scene.split(":"))]
    restrictions = [True] if options.avx2 else [False, True] if processor.kind() == "AVX-512" else [False]
    runs: list[Results] = []
    for restricted in restrictions:
        runs.append(measure(rows, options, restricted=restricted, plotted=bool(options.plot) and not runs))
    print(report(rows, runs))
    if options.json:
        options.json.write_text(json.dumps([results.as_json(rows) for results in runs], indent=2) + "\n")
    if options.plot:
        draw_plot(runs[0], options.plot)
        print(f"Drew {options.plot}", file=sys.stderr)


if __name__ == "__main__":
    main()
