"""`smsnet bench`: how fast this machine runs each model."""

import json
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from smsnet.cli.common import BackendOption, DeviceOption, ExactOption, JsonOption, progress_bar

if TYPE_CHECKING:
    import numpy as np

    from smsnet.estimator import PoseEstimator

GROUPS = (1, 5, 20)
FEWEST_CALLS = 3


class Timing(NamedTuple):
    model: str
    job: str
    threads: int
    milliseconds: float


def command(
    photo: Annotated[Path | None, typer.Argument(help="Also time finding everyone in this photo.")] = None,
    models: Annotated[
        list[str] | None,
        typer.Option("--model", "-m", help="A size or a model file; may be repeated. By default, every size."),
    ] = None,
    seconds: Annotated[float, typer.Option(min=0, help="How long to spend on each figure.")] = 0.5,
    exact: ExactOption = False,
    backend: BackendOption = "auto",
    device: DeviceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Time each model and the detector on this machine, on one core and on several."""
    import cv2

    from smsnet.estimator import PoseEstimator
    from smsnet.media.photos import read_photo
    from smsnet.models.catalogue import STACKS_BY_SIZE

    rgb = read_photo(photo) if photo else None
    models = list(dict.fromkeys(models or STACKS_BY_SIZE))
    open_estimator = partial(PoseEstimator, exact=exact, backend=backend, device=device)
    thread_counts = sorted({1, open_estimator(models[0]).threads})
    timings = []
    with progress_bar() as bar:
        for threads in bar.track(thread_counts, description="Timing"):
            cv2.setNumThreads(threads)
            for model, job, call in _jobs(partial(open_estimator, threads=threads), models, rgb):
                timings.append(Timing(model, job, threads, _median_milliseconds(call, seconds)))
    if as_json:
        print(json.dumps({"timings": [timing._asdict() for timing in timings]}))
    else:
        _print_table(timings, thread_counts)


def _jobs(
    open_estimator: Callable[..., "PoseEstimator"], models: list[str], photo: "np.ndarray | None"
) -> Iterator[tuple[str, str, Callable[[], object]]]:
    import numpy as np

    noise = np.random.default_rng(0).integers(0, 256, (480, 640, 3), np.uint8)
    box = [200, 40, 440, 440]
    for model in models:
        estimator = open_estimator(model)
        for count in GROUPS:
            yield model, f"{count} people" if count > 1 else "1 person", partial(estimator, noise, boxes=[box] * count)
        if photo is not None:
            yield model, "whole photo", partial(estimator, photo)
    yield "detector", "640x480 picture", partial(estimator.pipeline.detect, noise)


def _median_milliseconds(call: Callable[[], object], seconds: float) -> float:
    call()  # The first call loads and may compile.
    durations: list[float] = []
    deadline = time.perf_counter() + seconds
    while (started := time.perf_counter()) < deadline or len(durations) < FEWEST_CALLS:
        call()
        durations.append(time.perf_counter() - started)
    return round(1000 * statistics.median(durations), 3)


def _print_table(timings: list[Timing], thread_counts: list[int]) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    columns = [Column("1 core" if count == 1 else f"{count} cores", justify="right") for count in thread_counts]
    table = Table("Model", "Job", *columns, box=None, pad_edge=False)
    cells: dict[tuple[str, str], list[str]] = {}
    for timing in timings:
        cells.setdefault((timing.model, timing.job), []).append(f"{timing.milliseconds:.1f} ms")
    for names, times in cells.items():
        table.add_row(*names, *times)
    Console(markup=False).print(table)
    print("\nMedian time a call. People are timed from their boxes.")
