"""`smsnet label`: a model's poses as COCO labels."""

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
    skeleton: SkeletonOption = None,
    fast: FastOption = False,
    exact: ExactOption = False,
    threads: Annotated[int | None, typer.Option(min=1, help="Cores to use; by default all.")] = None,
    backend: BackendOption = "auto",
    device: DeviceOption = None,
) -> None:
    """Write model-labelled COCO keypoints, to correct in a labelling tool or to train on."""
    import json

    from smsnet.datasets.model_labels import PosedPhoto, check_replaceable, cvat_labels, write_labels
    from smsnet.datasets.reading import counted
    from smsnet.estimator import PoseEstimator, usable_cores
    from smsnet.evaluation.running import in_parallel
    from smsnet.media.photos import read_photo
    from smsnet.media.sources import find_sources

    if out.is_dir():
        raise InputError(f"{out} is a folder. Give --out a file's name, such as {out / 'labels.json'}.")
    check_replaceable(out)
    if cvat and (cvat.exists() or cvat.resolve() == out.resolve()):
        raise InputError(f"{cvat} is taken. Give --cvat the name of a new file.")
    sources = find_sources(photos)
    problems = sources.problems
    if others := len(sources.clips) + len(sources.live):
        say(f"Only photos are labelled: {counted(others, 'clip or camera', 'clips or cameras')} passed over.")
    if not sources.photos:
        raise InputError("\n".join(problems) or "No photos were given. Name photos, or folders that hold some.")
    estimator = PoseEstimator(
        model,
        1,
        skeleton=skeleton,
        fast=fast,
        detector=detector,
        threshold=threshold,
        flip=flip,
        exact=exact,
        backend=backend,
        device=device,
    )
    out.parent.mkdir(parents=True, exist_ok=True)

    def label(path: Path) -> PosedPhoto | None:
        try:
            rgb = read_photo(path)
        except InputError as error:
            problems.append(str(error))
            return None
        return PosedPhoto(path, (rgb.shape[0], rgb.shape[1]), estimator(rgb))

    paths = [photo.path for photo in sources.photos]
    with progress_bar() as bar:
        task = bar.add_task("Photos", total=len(paths))
        done = list(filter(None, in_parallel(label, paths, threads or usable_cores(), lambda: bar.advance(task))))
    for problem in problems:
        say(f"Error: {problem}")
    if done:
        write_labels(out, done, estimator.skeleton, Path(model).name)
        people = counted(sum(len(photo.poses) for photo in done), "person", "people")
        say(f"Wrote {out}: {people} in {counted(len(done), 'photo')}, model-labelled.")
    if done and cvat:
        cvat.parent.mkdir(parents=True, exist_ok=True)
        cvat.write_text(json.dumps(cvat_labels(estimator.skeleton, done), indent=1))
        say(f"Wrote {cvat}: paste it into the Raw label editor of a new CVAT task.")
    if problems:
        raise typer.Exit(1)
