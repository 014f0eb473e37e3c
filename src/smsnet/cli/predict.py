"""smsnet predict"""

import math
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from smsnet.cli.common import (
    BackendOption,
    DetectorOption,
    DeviceOption,
    ExactOption,
    FastOption,
    ModelOption,
    SkeletonOption,
    ThreadsOption,
    progress_bar,
    say,
)

STOPPED = 130


def _seconds(text: str) -> float:
    if not re.fullmatch(r"([0-9]+:){0,2}([0-9]+\.?[0-9]*|\.[0-9]+)s?", text):
        raise typer.BadParameter(f"{text!r} is not a time. Give seconds, such as 12.5, or minutes too, such as 1:30.")
    return math.fsum(float(part) * 60**place for place, part in enumerate(reversed(text.rstrip("s").split(":"))))


def command(
    sources: Annotated[
        list[str] | None,
        typer.Argument(metavar="SOURCE", help="Photos, clips, folders, a camera's index (0) or a stream's URL."),
    ] = None,
    example: Annotated[bool, typer.Option("--example", help="Run on the photo that comes with smsnet.")] = False,
    out: Annotated[Path, typer.Option("--out", "-o", metavar="DIR", help="The folder for results.")] = Path(
        "smsnet-results"
    ),
    formats: Annotated[
        list[str] | None,
        typer.Option(
            "--format",
            "-f",
            metavar="F",
            help="json, jsonl, csv, coco, openpose or trc; several with commas. "
            "By default json for photos and jsonl for video.",
        ),
    ] = None,
    draw: Annotated[bool, typer.Option(help="Write each photo or video with its skeletons drawn.")] = True,
    angles: Annotated[
        bool, typer.Option("--angles", help="Add a CSV with joint angles, and for video a plot.")
    ] = False,
    start: Annotated[
        float | None, typer.Option(parser=_seconds, metavar="TIME", help="Begin a video here: 12.5 or 1:30.")
    ] = None,
    end: Annotated[float | None, typer.Option(parser=_seconds, metavar="TIME", help="Stop a video here.")] = None,
    main_person: Annotated[bool, typer.Option("--main-person", help="Keep only the main person.")] = False,
    raw: Annotated[bool, typer.Option("--raw", help="Do not smooth a video's joints.")] = False,
    view: Annotated[
        bool | None, typer.Option(help="Serve a page that shows the video live. By default, for cameras and streams.")
    ] = None,
    model: ModelOption = "large",
    detector: DetectorOption = None,
    threshold: Annotated[
        float | None, typer.Option(min=0, max=1, help="The least score of a person's box. Lower finds more people.")
    ] = None,
    flip: Annotated[
        bool, typer.Option("--flip", help="Also run each person mirrored: finer, at twice the time.")
    ] = False,
    skeleton: SkeletonOption = None,
    fast: FastOption = False,
    exact: ExactOption = False,
    threads: ThreadsOption = None,
    backend: BackendOption = "auto",
    device: DeviceOption = None,
) -> None:
    """Find people's joints in photos, clips or a camera, and write data files and drawings."""
    if not sources and not example:
        raise typer.BadParameter("name a photo, a clip, a folder or a camera, or try: smsnet predict --example")
    if end is not None and end <= (start or 0):
        raise typer.BadParameter(f"--end is {end:g} s, but it must come after the start, {start or 0:g} s.")

    from smsnet.estimator import PoseEstimator, usable_cores
    from smsnet.media.example import EXAMPLE_PHOTO
    from smsnet.media.sources import find_sources
    from smsnet.prediction.interrupts import stopping_gently
    from smsnet.prediction.outputs import Outputs
    from smsnet.prediction.run import Run, VideoOptions

    def make_estimator(threads: int) -> PoseEstimator:
        return PoseEstimator(
            model,
            threads,
            skeleton=skeleton,
            fast=fast,
            detector=detector,
            threshold=threshold,
            flip=flip,
            exact=exact,
            backend=backend,
            device=device,
        )

    names = [name.strip().lower() for group in formats or [] for name in group.split(",")]
    outputs = Outputs(out.expanduser(), names, draw=draw, angles=angles)
    found = find_sources([*(sources or []), *([str(EXAMPLE_PHOTO)] if example else [])])
    options = VideoOptions(start, end, smooth=not raw, main_person=main_person, view=view)
    run = Run(make_estimator, outputs, options, threads or min(usable_cores(), 8), say, _progress)
    try:
        with stopping_gently():
            run.predict(found)
    except KeyboardInterrupt:
        say("Stopped. What was finished is saved.")
        raise typer.Exit(STOPPED) from None
    if run.problems > 1:
        say(f"{run.problems} inputs, named above, could not be used.")
    raise typer.Exit(1 if run.problems else 0)


@contextmanager
def _progress(title: str, total: int | None) -> Iterator[Callable[[], None]]:
    if total == 1 or not sys.stderr.isatty():
        yield lambda: None
        return
    with progress_bar() as bar:
        task = bar.add_task(title, total=total)
        yield lambda: bar.advance(task)
