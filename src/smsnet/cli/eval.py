"""`smsnet eval`: accuracy on labelled data."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from smsnet.cli.common import (
    BackendOption,
    DetectorOption,
    DeviceOption,
    ExactOption,
    FastOption,
    JsonOption,
    ModelOption,
    SkeletonOption,
    SubjectsOption,
    progress_bar,
    say,
)
from smsnet.core.errors import InputError

if TYPE_CHECKING:
    from smsnet.core.poses import Poses
    from smsnet.datasets import Dataset
    from smsnet.evaluation.running import Boxes
    from smsnet.evaluation.summary import Table


def command(
    data: Annotated[Path, typer.Argument(help="A folder or label file: COCO, MPII, YOLO, DeepLabCut, SLEAP...")],
    model: ModelOption = "large",
    images: Annotated[Path | None, typer.Option(help="The photos' folder, if it is not beside the labels.")] = None,
    boxes: Annotated[
        str | None,
        typer.Option(help="gt, detect, or a file of COCO detections. By default gt, unless the model has a detector."),
    ] = None,
    flip: Annotated[bool, typer.Option("--flip", help="Average each crop with its mirror image.")] = False,
    as_json: JsonOption = False,
    report: Annotated[Path | None, typer.Option(help="Write an HTML page: plots, best and worst poses.")] = None,
    results: Annotated[Path | None, typer.Option(help="Write the poses: COCO results, or a .mat for MPII.")] = None,
    predictions: Annotated[Path | None, typer.Option(help="Score this results file, and run no model.")] = None,
    detector: DetectorOption = None,
    threshold: Annotated[
        float | None, typer.Option(min=0, max=1, help="The least score of a box: as in predict, or 0 for a file's.")
    ] = None,
    subjects: SubjectsOption = None,
    skeleton: SkeletonOption = None,
    fast: FastOption = False,
    exact: ExactOption = False,
    threads: Annotated[int | None, typer.Option(min=1, help="Cores to use; by default all.")] = None,
    backend: BackendOption = "auto",
    device: DeviceOption = None,
) -> None:
    """Measure a model on labelled photos: COCO's AP, MPII's PCKh, and OKS, PCK and error in pixels for any skeleton."""
    import json

    from smsnet.datasets import read_for_evaluation
    from smsnet.evaluation import result_files, score, summary
    from smsnet.evaluation.running import has_own_detector, skeleton_for
    from smsnet.formats.claims import claim

    predictions = predictions or result_files.predictions_beside_truth(data)
    if predictions and (boxes or flip or results or subjects):
        raise InputError("--predictions scores a file as it is: leave out --boxes, --flip, --subjects and --results.")
    if report and report.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{report}: a report is a web page, so its name must end in .html.")
    with ExitStack() as claims:
        held_report, held_results = (
            claims.enter_context(claim(path.parent, [path.name], owner)) if path else None
            for path, owner in ((report, "eval report"), (results, "eval results"))
        )
        dataset = read_for_evaluation(data, images, need_photos=not predictions)
        notes = [note for note in dataset.notes if as_json or note != dataset.portion]
        is_labelled = dataset.people > 0
        if not is_labelled and (report or not results):
            raise InputError(f"{dataset.source} has no labelled joints to score. For a test set, give --results FILE.")
        settings: dict[str, Any] = {"data": str(dataset.source), "photos": len(dataset)}
        if predictions:
            poses, paired = result_files.read_predictions(predictions, dataset, notes)
            settings["predictions"] = str(predictions)
            _say_all(notes)
        else:
            finds = subjects or not is_labelled or has_own_detector(model)
            boxes = boxes or ("detect" if finds and dataset.format != "mpii" else "gt")
            if subjects and boxes != "detect":
                raise InputError("--subjects tells the detector how many to find, so it needs --boxes detect.")
            paired = boxes == "gt"
            source: Any = boxes
            if boxes not in ("gt", "detect"):
                source = result_files.read_boxes(Path(boxes), dataset, threshold or 0, notes)
            if results:
                result_files.check_results_path(results, dataset, paired)
            _say_all(notes)
            chosen: dict[str, Any] = dict(
                model=model, skeleton=skeleton or skeleton_for(dataset, model), subjects=subjects
            )
            chosen |= dict(detector=detector, threshold=threshold, flip=flip, fast=fast, exact=exact)
            poses = _predict(dataset, source, threads, **chosen, backend=backend, device=device)
            settings |= chosen | {"boxes": boxes}
        if held_results:
            result_files.write_results(held_results.drafts[0], dataset, poses)
            say(f"Wrote {sum(map(len, poses)):,} poses to {held_results.publish()[0]}")

        evaluation = score(dataset, poses, paired) if is_labelled else None
        if as_json:
            figures = summary.as_json(evaluation) if evaluation else {}
            rest = {"missing_photos": len(dataset.missing), "model_labelled": dataset.model_labelled}
            print(json.dumps({"format_version": summary.FORMAT_VERSION, **settings, **rest, **figures}))
        elif evaluation:
            print("\n".join(summary.conditions(evaluation, settings)))
            for table in (*summary.main_tables(evaluation), summary.joint_table(evaluation)):
                _print_table(table)
        if held_report and evaluation:
            from smsnet.evaluation.report import write_report

            write_report(held_report.drafts[0], evaluation, settings)
            say(f"Wrote {held_report.publish()[0]}")


def _predict(dataset: "Dataset", boxes: "Boxes", threads: int | None, **options: Any) -> "list[Poses]":
    from smsnet.estimator import PoseEstimator, usable_cores
    from smsnet.evaluation import predict

    estimator = PoseEstimator(threads=1, **options)
    with progress_bar() as bar:
        task = bar.add_task("Photos", total=len(dataset))
        return predict(estimator, dataset, boxes, threads or usable_cores(), lambda: bar.advance(task))


def _say_all(lines: list[str]) -> None:
    for line in lines:
        say(line)


def _print_table(table: "Table") -> None:
    """Plain text, which no narrow terminal or pipe cuts short."""
    widths = [max(map(len, column)) for column in zip(table.header, *table.rows, strict=True)]
    print(f"\n{table.title}")
    for first, *rest in (table.header, *table.rows):
        print(first.ljust(widths[0]), *map(str.rjust, rest, widths[1:]), sep="  ")
