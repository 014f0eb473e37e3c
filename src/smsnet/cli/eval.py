"""`smsnet eval`: accuracy on labelled data."""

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
    progress_bar,
    say,
)
from smsnet.core.errors import InputError, require_extra

if TYPE_CHECKING:
    from smsnet.evaluation.summary import Table


def command(
    data: Annotated[Path, typer.Argument(help="A folder or label file: COCO, MPII, YOLO or a labelling tool's.")],
    model: ModelOption = "large",
    images: Annotated[Path | None, typer.Option(help="The photos' folder, if it is not beside the labels.")] = None,
    boxes: Annotated[
        str | None,
        typer.Option(help="gt (the default, where people are labelled), detect, or a file of COCO detections."),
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
    skeleton: SkeletonOption = None,
    fast: FastOption = False,
    exact: ExactOption = False,
    threads: Annotated[int | None, typer.Option(min=1, help="Cores to use; by default all.")] = None,
    backend: BackendOption = "auto",
    device: DeviceOption = None,
) -> None:
    """Measure a model on labelled photos: COCO's AP, MPII's PCKh, and OKS and PCK for any skeleton."""
    import json

    from smsnet.datasets import read_for_evaluation
    from smsnet.estimator import PoseEstimator, usable_cores
    from smsnet.evaluation import predict, result_files, score, summary
    from smsnet.evaluation.scoring import common_skeleton

    predictions = predictions or result_files.predictions_beside_truth(data)
    if predictions and (boxes or flip or results):
        raise InputError("--predictions scores a file as it is, so --boxes, --flip and --results do not go with it.")
    if report:
        require_extra("eval", "A report", "matplotlib", "jinja2")
        from smsnet.evaluation.report import check_report_path, write_report

        check_report_path(report)
    dataset = read_for_evaluation(data, images, need_photos=not predictions)
    notes = list(dataset.notes)
    is_labelled = dataset.people > 0
    if not is_labelled and (report or not results):
        raise InputError(f"{dataset.source} has no labelled joints to score. For a test set, give --results FILE.")
    settings: dict[str, Any] = {"data": str(dataset.source), "photos": len(dataset)}

    if predictions:
        poses, paired = result_files.read_predictions(predictions, dataset, notes)
        settings["predictions"] = str(predictions)
        _say_all(notes)
    else:
        boxes = boxes or ("gt" if is_labelled or dataset.format == "mpii" else "detect")
        paired = boxes == "gt"
        source: Any = boxes
        if boxes not in ("gt", "detect"):
            source = result_files.read_boxes(Path(boxes), dataset, threshold or 0, notes)
        if results:
            result_files.check_results_path(results, dataset, paired)
        _say_all(notes)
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
        if is_labelled:
            common_skeleton(dataset, estimator.skeleton)
        with progress_bar() as bar:
            task = bar.add_task("Photos", total=len(dataset))
            poses = predict(estimator, dataset, source, threads or usable_cores(), lambda: bar.advance(task))
        settings |= {"model": model, "boxes": boxes, "flip": flip, "exact": exact}
        if results:
            result_files.write_results(results, dataset, poses)
            say(f"Wrote {sum(map(len, poses)):,} poses to {results}")

    evaluation = score(dataset, poses, paired) if is_labelled else None
    if as_json:
        figures = summary.as_json(evaluation) if evaluation else {}
        rest = {"missing_photos": len(dataset.missing), "model_labelled": dataset.model_labelled}
        print(json.dumps({"format_version": summary.FORMAT_VERSION, **settings, **rest, **figures}))
    elif evaluation:
        print("\n".join(summary.conditions(evaluation, settings)))
        _print_table(summary.main_table(evaluation))
        _print_table(summary.joint_table(evaluation))
    if report and evaluation:
        write_report(report, evaluation, settings)
        say(f"Wrote {report}")


def _say_all(lines: list[str]) -> None:
    for line in lines:
        say(line)


def _print_table(table: "Table") -> None:
    """Plain text, which no narrow terminal or pipe cuts short."""
    widths = [max(map(len, column)) for column in zip(table.header, *table.rows, strict=True)]
    print()
    for first, *rest in (table.header, *table.rows):
        print(first.ljust(widths[0]), *map(str.rjust, rest, widths[1:]), sep="  ")
