"""Time smsnet beside its peers on one core, and draw the plot of accuracy against time.

The first run installs the peers in environments of their own and exports their networks.
Linux only, because the contenders are pinned to a core.
"""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

from harness import processor
from harness.accuracy import MEASURED, PUBLISHED, measure_average_precision
from harness.commands import worker_command
from harness.inputs import MOST_INPUTS, Scene, write_inputs
from harness.plot import draw_plot
from harness.report import report
from harness.results import Results
from harness.rows import OPENVINO_BF16, ROWS, SMSNET, Contender, Row
from harness.timing import Timing, take_turns, warm_workers

README_PLOT = Path(__file__).resolve().parent.parent / "docs/images/accuracy-time.png"


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def parse_options() -> argparse.Namespace:
    if sys.platform != "linux":
        sys.exit("This benchmark pins processes to a core, which needs Linux. Try `smsnet bench`.")
    keys = list(dict.fromkeys(row.key for row in ROWS))
    cores = sorted(os.sched_getaffinity(0))
    cache = Path.home() / ".cache/smsnet-benchmarks"
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--coco", type=Path, required=True, help="a folder with annotations.json and images/")
    add("--crowd", type=Path, metavar="CLIP", help="a clip of many people, for the crowd row")
    add("--rows", nargs="+", choices=keys, help="only these rows")
    add("--sample", type=positive, metavar="N", help="at most N people, photos or frames")
    add("--passes", type=positive, default=3, help="times through the inputs (default: 3)")
    add("--core", type=int, choices=cores, default=cores[-1], metavar="N", help="the core to use")
    add("--avx2", action="store_true", help="restrict those who allow it to AVX2")
    add("--json", type=Path, metavar="FILE", help="also write the results here")
    add("--plot", type=Path, metavar="FILE", help="default: the README's, after a full run")
    add("--cache", type=Path, default=cache, help="where the peers live (default: %(default)s)")
    options = parser.parse_args()

    if not (options.coco / "annotations.json").is_file():
        parser.error(f"{options.coco} has no annotations.json")
    if options.crowd and not options.crowd.is_file():
        parser.error(f"{options.crowd} is not a file")
    if options.rows and "crowd" in options.rows and not options.crowd:
        parser.error("the crowd row needs --crowd CLIP")
    if options.json and not options.json.parent.is_dir():
        parser.error(f"{options.json.parent} is not a folder")
    if not (options.plot or options.rows or options.sample or options.avx2):
        options.plot = README_PLOT
    options.rows = options.rows or [key for key in keys if key != "crowd" or options.crowd]
    options.variables = processor.ONE_THREAD | (processor.AVX2_ONLY if options.avx2 else {})
    return options


def choose_contenders(rows: list[Row], options: argparse.Namespace) -> list[Contender]:
    wanted = {contender for row in rows for contender in (row.ours, *row.rivals)}
    if options.plot:
        wanted.update(MEASURED, *(peer.contenders for peer in PUBLISHED))
    if options.avx2 or not processor.has_bf16():
        wanted = {contender for contender in wanted if contender.runtime != OPENVINO_BF16}
    return sorted(wanted, key=lambda contender: (contender.runtime != SMSNET, str(contender)))


def time_scene(scene: Scene, contenders: list[Contender], options: argparse.Namespace) -> dict[Contender, Timing]:
    with tempfile.TemporaryDirectory() as folder:
        pictures = Path(folder, "pictures.npz")
        source = options.crowd if scene == "crowd" else options.coco
        inputs = write_inputs(scene, source, options.sample or MOST_INPUTS[scene], pictures)
        commands = {c: worker_command(c, pictures, options.cache) for c in contenders}
        print(f"Timing {scene}: {len(commands)} contenders, {inputs} inputs", file=sys.stderr)
        with warm_workers(commands, options.core, options.variables) as workers:
            return take_turns(workers, inputs, options.passes)


def main() -> None:
    options = parse_options()
    rows = [row for row in ROWS if row.key in options.rows]
    contenders = choose_contenders(rows, options)
    results = Results(processor.name(), options.avx2, options.coco.resolve().name, rows)
    # First, so that a fault here does not throw away minutes of timing.
    for contender in MEASURED if options.plot else []:
        print(f"Measuring AP: {contender}, {contender.scene}", file=sys.stderr)
        precision = measure_average_precision(contender, options.coco, options.variables)
        results.average_precision[contender] = precision
    for scene in MOST_INPUTS:
        if in_scene := [contender for contender in contenders if contender.scene == scene]:
            results.timings |= time_scene(scene, in_scene, options)

    print(report(results))
    if options.json:
        options.json.write_text(json.dumps(results.as_json(), indent=2) + "\n")
    if options.plot:
        draw_plot(results, options.plot)
        print(f"Drew {options.plot}", file=sys.stderr)


if __name__ == "__main__":
    main()
