"""An evaluation's figures as JSON and as tables."""

from dataclasses import dataclass
from typing import Any

from smsnet.core.poses import KEYPOINT_THRESHOLD
from smsnet.core.skeleton import side_and_part
from smsnet.datasets.reading import counted, listed
from smsnet.evaluation.breakdowns import FOOT_DISTANCE, feet, pixel_error, score_bands, size_bands
from smsnet.evaluation.scoring import Evaluation, Figures

FORMAT_VERSION = 1
# The columns of MPII tables in papers.
_PARTS = {"headtop": "Head"} | {part: part.title() for part in ("shoulder", "elbow", "wrist", "hip", "knee", "ankle")}


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]

    def transposed(self) -> "Table":
        header, *rows = map(list, zip(self.header, *self.rows, strict=True))
        return Table(self.title, header, rows)


def as_json(evaluation: Evaluation) -> dict[str, Any]:
    return {
        **evaluation.metrics,
        "people": len(evaluation.matches.photo),
        "joints": list(evaluation.by_joint),
        "unscored_joints": list(evaluation.unscored),
        "by_joint": evaluation.by_joint,
        "by_score": [vars(band) for band in score_bands(evaluation)],
        "by_size": [vars(band) for band in size_bands(evaluation)],
        "pixel_error": pixel_error(evaluation),
        "feet": feet(evaluation),
    }


def conditions(evaluation: Evaluation, settings: dict[str, Any]) -> list[str]:
    """What must be said beside the figures."""
    dataset = evaluation.dataset
    lines = [f"{dataset.source}: {counted(len(evaluation.matches.photo), *_nouns(evaluation))}."]
    if "predictions" in settings:
        lines.append(f"Poses from {settings['predictions']}.")
    else:
        boxes = {"gt": "true boxes", "detect": "detected boxes"}.get(settings["boxes"], f"boxes of {settings['boxes']}")
        model = f"{settings['model']}{' with --fast' * settings['fast']}"
        boxes += f" of {counted(settings['subjects'], 'subject')}" if settings["subjects"] else ""
        lines.append(f"Model {model}, {boxes}, {'with' if settings['flip'] else 'no'} flip test.")
    if evaluation.unscored:
        lines.append(
            f"Scored on the {counted(len(evaluation.by_joint), 'joint')} that the model has too, and so not comparable "
            f"with figures for all. Not scored: {listed(evaluation.unscored, 8)}."
        )
    if dataset.portion:
        lines.append(dataset.portion)
    if dataset.missing:
        lines.append(f"{counted(len(dataset.missing), 'photo')} could not be found, and did not count.")
    if dataset.model_labelled:
        lines.append("The data is model-labelled: the figures measure agreement with that model, not accuracy.")
    return lines


def main_tables(evaluation: Evaluation) -> list[Table]:
    """The short tables, the headline's first."""
    tables = [_accuracy_table(evaluation), _pixel_table(evaluation)]
    if figures := feet(evaluation):
        header = [name.replace("_", " ").capitalize() for name in figures]
        title = f"Feet: within {FOOT_DISTANCE:.0%} of the box's longer side"
        tables.append(Table(title, header, [[_cell(value, 1) for value in figures.values()]]))
    rows = [
        [band.name, f"{band.people:,}", *(_cell(value, 1) for value in (band.recall, band.oks, band.pixels))]
        for band in size_bands(evaluation)
    ]
    if rows:
        tables.append(
            Table("By the box's longer side", ["Size", _nouns(evaluation)[1].title(), "Recall", "OKS", "Pixels"], rows)
        )
    return tables


def _pixel_table(evaluation: Evaluation) -> Table:
    figures = pixel_error(evaluation)
    header = ["Mean", "Median", "RMS", f"Mean at score {KEYPOINT_THRESHOLD}+", "Not found"]
    cells = [_cell(figures[name], 2) for name in ("mean", "median", "rms", "mean_confident")]
    return Table("Error in pixels", header, [[*cells, f"{figures['not_found']:,}"]])


def _accuracy_table(evaluation: Evaluation) -> Table:
    if evaluation.uses_heads:
        return _pckh_table(evaluation)
    names = ["AP", "AP50", "AP75", "AP-M", "AP-L", "AR", "OKS", "PCK@0.05", "PCK@0.1"]
    return Table("Accuracy", names, [[_cell(evaluation.metrics[name], 1) for name in names]])


def joint_table(evaluation: Evaluation) -> Table:
    names = list(next(iter(evaluation.by_joint.values())))
    counts = evaluation.matches.labelled.sum(0)
    rows = [
        [joint, f"{count:,}", *(_cell(figures[name], 1) for name in names)]
        for (joint, figures), count in zip(evaluation.by_joint.items(), counts, strict=True)
    ]
    return Table("By joint", ["Joint", "Labels", *(name.replace("pixels", "Pixels") for name in names)], rows)


def score_table(evaluation: Evaluation) -> Table:
    rows = [[f"{b.low:.1f} to {b.high:.1f}", f"{b.joints:,}", _cell(b.right, 1)] for b in score_bands(evaluation)]
    return Table("How often a joint is right at each score", ["Score", "Joints", "Right, %"], rows)


def _pckh_table(evaluation: Evaluation) -> Table:
    parts: dict[str, list[Figures]] = {title: [] for title in _PARTS.values()}
    for joint, figures in evaluation.by_joint.items():
        parts.get(_PARTS.get(side_and_part(joint)[1], ""), []).append(figures)
    rows = []
    for name, mean in evaluation.metrics.items():
        sides = ([value for figures in part if (value := figures[name]) is not None] for part in parts.values())
        rows.append([name, *(_cell(sum(v) / len(v) if v else None, 2) for v in sides), _cell(mean, 2)])
    return Table("Accuracy", ["", *parts, "Mean"], rows)


def _nouns(evaluation: Evaluation) -> tuple[str, str]:
    return ("subject", "subjects") if evaluation.dataset.format in ("deeplabcut", "sleap") else ("person", "people")


def _cell(value: float | None, digits: int) -> str:
    return "-" if value is None else f"{value:.{digits}f}"
