"""smsnet actions"""

from pathlib import Path
from typing import Annotated

import typer

from smsnet.cli.common import (
    BackendOption,
    DetectorOption,
    DeviceOption,
    ModelOption,
    SkeletonOption,
    ThreadsOption,
    progress_bar,
    say,
)
from smsnet.core.errors import InputError


def command(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="Clips in ACTION/, or in train/ACTION/ and so on.")],
    out: Annotated[Path, typer.Option("--out", "-o", metavar="FILE", help="The annotation file.")] = Path(
        "actions.pkl"
    ),
    people: Annotated[int, typer.Option(min=1, metavar="N", help="The most people to keep in a clip.")] = 2,
    model: ModelOption = "large",
    detector: DetectorOption = None,
    skeleton: SkeletonOption = None,
    threads: ThreadsOption = None,
    backend: BackendOption = "auto",
    device: DeviceOption = None,
) -> None:
    """Turn a folder of clips into the arrays that mmaction2 and pyskl train action recognition on."""
    from smsnet.estimator import PoseEstimator
    from smsnet.formats.claims import identity_of, replacing
    from smsnet.measurement.actions import action_annotations, write_annotations
    from smsnet.media.sources import find_sources

    if out.suffix != ".pkl":
        raise typer.BadParameter(f"--out is {out}, but those toolboxes read only a file that ends in .pkl.")
    sources = find_sources([folder])
    if not sources.clips:
        raise InputError("\n".join(sources.problems) or f"{folder}: no clips in this folder.")
    problems = sources.problems
    with replacing(out.expanduser(), f"actions {identity_of(folder.resolve())}") as draft, progress_bar() as bar:
        estimator = PoseEstimator(model, threads, skeleton=skeleton, detector=detector, backend=backend, device=device)
        task = bar.add_task("Clips", total=len(sources.clips))

        def on_clip(problem: str | None) -> None:
            problems.extend(filter(None, [problem]))
            bar.advance(task)

        annotations = action_annotations(sources.clips, estimator, people, on_clip)
        if not annotations["annotations"]:
            raise InputError("\n".join(problems))
        write_annotations(annotations, draft)
    for problem in problems:
        say(f"Left out: {problem}")
    labels = ", ".join(f"{number} {name}" for number, name in enumerate(annotations["labels"])) or "none"
    print(
        f"{out}: {len(annotations['annotations'])} clips. Splits: {', '.join(annotations['split'])}. Labels: {labels}."
    )
    raise typer.Exit(1 if problems else 0)
