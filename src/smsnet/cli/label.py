"""`smsnet label`: a model's poses as COCO labels."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

from smsnet.cli.common import (
    BackendOption,
    DetectorOption,
    DeviceOption,
    ExactOption,
    FastOption,
    ModelOption,
    SkeletonOption,
    SubjectsOption,
    progress_bar,
    say,
)
from smsnet.core.errors import InputError


def command(
    photos: Annotated[list[str], typer.Argument(help="Photos, or folders of them.")],
    out: Annotated[Path, typer.Option("--out", "-o", help="The COCO JSON file to write.")],
    model: ModelOption = "large",
    cvat: Annotated[Path | None, typer.Option(help="Also write the skeleton, for CVAT's Raw label editor.")] = None,
    flip: Annotated[bool, typer.Option("--flip", help="Average each crop with its mirror image.")] = False,
    detector: DetectorOption = None,
    threshold: Annotated[float | None, typer.Option(min=0, max=1, help="The least score of a detected box.")] = None,
    subjects: SubjectsOption = None,
    skeleton: SkeletonOption = None,
    fast: FastOption = False,
    exact: ExactOption = False,
    threads: Annotated[int | None, typer.Option(min=1, help="Cores to use; by default all.")] = None,
    backend: BackendOption = "auto",
    device: DeviceOption = None,
) -> None:
    """Write model-labelled COCO keypoints, to correct in a labelling tool or to train on."""
    import json

    from smsnet.datasets.labelling import labelling
    from smsnet.datasets.model_labels import cvat_labels
    from smsnet.datasets.reading import counted
    from smsnet.estimator import usable_cores
    from smsnet.formats.claims import check_writable, claim
    from smsnet.media.sources import find_sources

    if out.is_dir():
        raise InputError(f"{out} is a folder. Give --out a file's name, such as {out / 'labels.json'}.")
    if cvat and cvat.resolve() == out.resolve():
        raise InputError(f"{cvat} is taken by the labels. Give --cvat another name.")
    check_writable(out.parent)
    sources = find_sources(photos)
    if others := len(sources.clips) + len(sources.live):
        say(f"Only photos are labelled: {counted(others, 'clip or camera', 'clips or cameras')} passed over.")
    if not sources.photos:
        raise InputError("\n".join(sources.problems) or "No photos were given. Name photos, or folders that hold some.")
    options: dict[str, Any] = dict(
        model=model, skeleton=skeleton, detector=detector, threshold=threshold, subjects=subjects
    )
    options |= dict(flip=flip, fast=fast, exact=exact, backend=backend, device=device)
    with (
        claim(cvat.parent, [cvat.name], "CVAT skeleton") if cvat else nullcontext() as template,
        labelling(out, options) as run,
    ):
        try:
            with progress_bar() as bar:
                task = bar.add_task("Photos", total=len(sources.photos))
                run.run([photo.path for photo in sources.photos], threads or usable_cores(), lambda: bar.advance(task))
        except KeyboardInterrupt:
            if run.photos:
                say(f"Stopped, with {counted(len(run.photos), 'photo')} in {run.draft}. The same command goes on.")
            raise
        problems = sources.problems + run.problems
        for problem in problems:
            say(f"Error: {problem}")
        if not run.photos:
            raise typer.Exit(1)
        if not run.publish(complete=not problems):
            raise InputError(f"{out} has photos that this run lacks, so it is kept. This run's are in {run.draft}.")
        people = counted(sum(len(photo.people) for photo in run.photos.values()), "person", "people")
        earlier = f" ({run.reused:,} labelled by an earlier run)" if run.reused else ""
        say(f"Wrote {out}: {people} in {counted(len(run.photos), 'photo')}{earlier}, model-labelled.")
        if template:
            template.drafts[0].write_text(json.dumps(cvat_labels(run.estimator.skeleton, run.photos), indent=1))
            say(f"Wrote {template.publish()[0]}: paste it into the Raw label editor of a new CVAT task.")
    if problems:
        raise typer.Exit(1)
