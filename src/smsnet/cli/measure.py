"""smsnet measure"""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from smsnet.cli.common import (
    BackendOption,
    DetectorOption,
    DeviceOption,
    JsonOption,
    ModelOption,
    ThreadsOption,
    progress_bar,
    say,
)
from smsnet.cli.predict import parse_seconds
from smsnet.core.choices import SkeletonName


def command(
    clip: Annotated[Path, typer.Argument(metavar="CLIP", help="Filmed from the side, with the whole body in view.")],
    height: Annotated[
        float | None, typer.Option(metavar="M", help="The person's height in metres, for a scale.")
    ] = None,
    distance: Annotated[
        str | None,
        typer.Option(metavar="X1,Y1,X2,Y2,M", help="Or two points on their path, in pixels, and the metres between."),
    ] = None,
    person: Annotated[
        str | None,
        typer.Option(
            metavar="ID",
            help="An id from people.png; several that are one person, as 2,5; or left, middle or right. "
            "By default, whoever is in view longest and largest.",
        ),
    ] = None,
    at: Annotated[str | None, typer.Option(metavar="X,Y", help="Or whoever is at this point, in pixels.")] = None,
    out: Annotated[Path, typer.Option("--out", "-o", metavar="DIR", help="The folder for results.")] = Path(
        "smsnet-results"
    ),
    start: Annotated[
        float | None, typer.Option(parser=parse_seconds, metavar="TIME", help="Begin here: 12.5 or 1:30.")
    ] = None,
    end: Annotated[float | None, typer.Option(parser=parse_seconds, metavar="TIME", help="Stop here.")] = None,
    fps: Annotated[
        float | None, typer.Option(metavar="RATE", help="The true frame rate, as slow motion needs.")
    ] = None,
    cutoff: Annotated[float | None, typer.Option(metavar="HZ", help="The filter's cut-off; 7 by default.")] = None,
    angle: Annotated[
        list[str] | None, typer.Option(metavar="NAME=A,B,C", help="An angle of your own, at joint B. May be repeated.")
    ] = None,
    count: Annotated[
        str | None, typer.Option(metavar="NAME", help="The angle to count repetitions on; by default the most telling.")
    ] = None,
    facing: Annotated[
        str | None, typer.Option(metavar="left|right", help="Vouch for a side view that is not recognised.")
    ] = None,
    tilt: Annotated[
        float | None,
        typer.Option(metavar="DEGREES", help="How far the floor rises to the right; by default from the path."),
    ] = None,
    draw: Annotated[bool, typer.Option(help="Write the clip with its angles drawn.")] = True,
    as_json: JsonOption = False,
    model: ModelOption = "large",
    detector: DetectorOption = None,
    skeleton: Annotated[SkeletonName | None, typer.Option(help="full, by default, or a model file's own.")] = None,
    threads: ThreadsOption = None,
    backend: BackendOption = "auto",
    device: DeviceOption = None,
) -> None:
    """Measure one person's angles, steps, repetitions and jumps, and write a report."""
    from smsnet.measurement import CUTOFF, Settings, measure, measuring_estimator
    from smsnet.measurement.drawing import write_video
    from smsnet.measurement.files import REPORT, claim_folder, write_files
    from smsnet.measurement.report import headlines, omissions

    choices: dict[str, Any] = dict(height=height, count=count, facing=facing, tilt=tilt)
    choices |= dict(distance=_numbers("--distance", distance), at=_numbers("--at", at), person=_person(person))
    choices |= dict(angles=dict(map(_angle, angle or [])), cutoff=CUTOFF if cutoff is None else cutoff)
    Settings(**choices)  # A slip is reported before the models are loaded.
    if clip.is_dir():
        raise typer.BadParameter(f"{clip} is a folder. Name one clip.")
    note = f"-person{'-' * person.isalpha()}{person}" if person else f"-at{at}" if at else ""
    if start or end is not None:
        note += f"-{start or 0:g}s-{'end' if end is None else f'{end:g}s'}"
    with claim_folder(out.expanduser(), clip, note.replace(",", "-").replace(" ", "")) as held:
        estimator = measuring_estimator(
            model, threads, skeleton=skeleton, detector=detector, backend=backend, device=device
        )
        with _progress("Measuring") as progress:
            motion = measure(clip, estimator=estimator, start=start, end=end, fps=fps, progress=progress, **choices)
        held.drafts[0].mkdir()
        if draw and clip.is_file():  # A pipe cannot be read twice.
            with _progress("Drawing") as progress:
                path = held.drafts[0] / f"{held.stem}.mp4"
                write_video(motion, path, own_clock=fps is None, threads=estimator.threads, progress=progress)
        write_files(motion, held.drafts[0], held.stem)
        (folder,) = held.publish()
    if as_json:
        print(json.dumps(motion.summary() | {"folder": str(folder)}))
        return
    first, last = motion.times[motion.span][[0, -1]]
    measured = len(motion.angles.keys() - motion.left_out.keys())
    print(f"Person {motion.person[0]}, {first:.1f} to {last:.1f} s: {measured} angle{'s' * (measured != 1)}.")
    for line in [" ".join(each) for each in headlines(motion)] or ["No repetitions, strides or jumps were found."]:
        print(f"  {line}")
    for line in [*(f"Left out. {each}" for each in omissions(motion)), *motion.notes]:
        say(line)
    print(f"Report: {folder / REPORT}")


def _numbers(option: str, text: str | None) -> list[float] | None:
    try:
        return None if text is None else [float(each) for each in text.split(",")]
    except ValueError:
        raise typer.BadParameter(f"{option} is {text!r}, but it must be numbers with commas between.") from None


def _person(text: str | None) -> list[int] | str | None:
    try:
        return None if text is None else [int(each) for each in text.split(",")]
    except ValueError:
        return text


def _angle(text: str) -> tuple[str, list[str]]:
    """Without a name, it is called after its joints."""
    name, _, listed = text.rpartition("=")
    joints = [each.strip() for each in listed.split(",")]
    return name.strip() or "-".join(joints), joints


@contextmanager
def _progress(title: str) -> Iterator[Callable[[int, int | None], None]]:
    with progress_bar() as bar:
        task = bar.add_task(title, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
