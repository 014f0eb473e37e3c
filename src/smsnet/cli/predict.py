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


def parse_seconds(text: str) -> float:
    if not re.fullmatch(r"([0-9]+:){0,2}([0-9]+\.?[0-9]*|\.[0-9]+)s?", text):
        raise typer.BadParameter(f"{text!r} is not a time. Give seconds, such as 12.5, or minutes too, such as 1:30.")
    return math.fsum(float(part) * 60**place for place, part in enumerate(reversed(text.rstrip("s").split(":"))))


def _region(text: str) -> tuple[float, ...]:
    if not re.fullmatch(r"\s*-?[0-9]+(\.[0-9]*)?(\s*[, ]\s*-?[0-9]+(\.[0-9]*)?){3}\s*", text):
        raise typer.BadParameter(f"--roi is {text!r}, but it must be four numbers of pixels, such as 0,0,640,720.")
    x1, y1, x2, y2 = map(float, text.replace(",", " ").split())
    if x2 <= max(x1, 1) or y2 <= max(y1, 1):
        raise typer.BadParameter(f"--roi is {text!r}, but it must be the top-left and bottom-right corners, in pixels.")
    return x1, y1, x2, y2


def _ids(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"\s*[1-9][0-9]{0,9}(\s*[, ]\s*[1-9][0-9]{0,9})*\s*", text):
        raise typer.BadParameter(f"--ids is {text!r}, but it must be whole numbers from 1, such as 1,4.")
    return tuple(sorted({int(number) for number in text.replace(",", " ").split()}))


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
            help="json, jsonl, csv, npz, coco, openpose, trc or dlc; several with commas. "
            "By default json for photos and jsonl for video.",
        ),
    ] = None,
    draw: Annotated[bool, typer.Option(help="Write each photo or video with its skeletons drawn.")] = True,
    angles: Annotated[
        bool, typer.Option("--angles", help="Add a CSV with joint angles, and for video a plot.")
    ] = False,
    start: Annotated[
        float | None, typer.Option(parser=parse_seconds, metavar="TIME", help="Begin a video here: 12.5 or 1:30.")
    ] = None,
    end: Annotated[float | None, typer.Option(parser=parse_seconds, metavar="TIME", help="Stop a video here.")] = None,
    fps: Annotated[
        float | None,
        typer.Option(metavar="RATE", help="A video's true frame rate, as slow motion needs."),
    ] = None,
    stride: Annotated[int, typer.Option(min=1, metavar="N", help="Take only every Nth frame.")] = 1,
    roi: Annotated[
        str | None, typer.Option(metavar="X1,Y1,X2,Y2", help="Keep only people centred in this region, in pixels.")
    ] = None,
    ids: Annotated[str | None, typer.Option(metavar="1,4", help="Keep only the people with these ids.")] = None,
    most_prominent: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Keep only the N most prominent people.")
    ] = None,
    main_person: Annotated[bool, typer.Option("--main-person", help="Short for --most-prominent 1.")] = False,
    subjects: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="How many people or animals are in view, if that is known.")
    ] = None,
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
    if fps is not None and not 0 < fps < math.inf:
        raise typer.BadParameter(f"--fps is {fps:g}, but it must be a number above 0.")
    if main_person and most_prominent not in (None, 1):
        raise typer.BadParameter("give either --main-person or --most-prominent.")
    region, chosen = None if roi is None else _region(roi), None if ids is None else _ids(ids)

    from smsnet.media.example import EXAMPLE_PHOTO
    from smsnet.media.sources import find_sources
    from smsnet.prediction.outputs import Outputs
    from smsnet.prediction.run import Run
    from smsnet.prediction.settings import Settings

    estimator = dict(model=model, detector=detector, skeleton=skeleton, threshold=threshold, subjects=subjects)
    runtime = dict(flip=flip, fast=fast, exact=exact, backend=backend, device=device)
    most = 1 if main_person else most_prominent
    settings = Settings({**estimator, **runtime}, region, chosen, most, not raw, start, end, fps, stride)
    names = [name.strip().lower() for group in formats or [] for name in group.split(",")]
    run = Run(settings, Outputs(out.expanduser(), names, draw=draw, angles=angles), threads, view, say, _progress)
    run.predict(find_sources([*(sources or []), *([str(EXAMPLE_PHOTO)] if example else [])]))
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
