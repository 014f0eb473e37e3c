"""An evaluation's figures as JSON and as tables."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from smsnet.core.skeleton import side_and_part
from smsnet.datasets.reading import counted
from smsnet.evaluation.matching import MISSED
from smsnet.evaluation.scoring import Evaluation, Figures

FORMAT_VERSION = 1
SCORE_EDGES = np.linspace(0, 1, 11)
# The columns of MPII tables in papers.
_PARTS = {"headtop": "Head"} | {part: part.title() for part in ("shoulder", "elbow", "wrist", "hip", "knee", "ankle")}


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]


@dataclass(frozen=True)
class ScoreBand:
    """The labelled joints that scored from `low` up to `high`, and the percentage of them that are right."""

    low: float
    high: float
    joints: int
    right: float


def as_json(evaluation: Evaluation) -> dict[str, Any]:
    return {
        **evaluation.metrics,
        "people": len(evaluation.matches.photo),
        "joints": list(evaluation.by_joint),
        "unscored_joints": list(evaluation.unscored),
        "by_joint": evaluation.by_joint,
        "by_score": [vars(band) for band in score_bands(evaluation)],
    }


def conditions(evaluation: Evaluation, settings: dict[str, Any]) -> list[str]:
    """What must be said beside the figures."""
    dataset = evaluation.dataset
    lines = [f"{dataset.source}: {counted(len(evaluation.matches.photo), 'person', 'people')}."]
    if "predictions" in settings:
        lines.append(f"Poses from {settings['predictions']}.")
    else:
        boxes = {"gt": "true boxes", "detect": "detected boxes"}.get(settings["boxes"], f"boxes of {settings['boxes']}")
        lines.append(f"Model {settings['model']}, {boxes}, {'with' if settings['flip'] else 'no'} flip test.")
    if evaluation.unscored:
        lines.append(
            f"Scored on the {counted(len(evaluation.by_joint), 'joint')} that the model has too, and so not comparable "
            f"with figures for all. Not scored: {', '.join(evaluation.unscored)}."
        )
    if dataset.missing:
        lines.append(f"{counted(len(dataset.missing), 'photo')} could not be found, and did not count.")
    if dataset.model_labelled:
        lines.append("The data is model-labelled: the figures measure agreement with that model, not accuracy.")
    return lines


def main_table(evaluation: Evaluation) -> Table:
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
    return Table("By joint", ["Joint", "Labels", *names], rows)


def score_table(evaluation: Evaluation) -> Table:
    rows = [[f"{b.low:.1f} to {b.high:.1f}", f"{b.joints:,}", _cell(b.right, 1)] for b in score_bands(evaluation)]
    return Table("How often a joint is right at each score", ["Score", "Joints", "Right, %"], rows)


def score_bands(evaluation: Evaluation) -> list[ScoreBand]:
    """Right is within half a head on MPII, and elsewhere an OKS of 0.5 or more for that joint alone."""
    matches = evaluation.matches
    judged = matches.labelled & (matches.pose != MISSED)[:, None]
    right = (matches.within(0.5) if evaluation.uses_heads else matches.closeness >= 0.5)[judged]
    bands = np.digitize(matches.scores[judged], SCORE_EDGES[1:-1])
    return [
        ScoreBand(round(low, 1), round(high, 1), len(inside), 100 * float(inside.mean()))
        for band, (low, high) in enumerate(pairwise(SCORE_EDGES.tolist()))
        if len(inside := right[bands == band])
    ]


def _pckh_table(evaluation: Evaluation) -> Table:
    parts: dict[str, list[Figures]] = {title: [] for title in _PARTS.values()}
    for joint, figures in evaluation.by_joint.items():
        parts.get(_PARTS.get(side_and_part(joint)[1], ""), []).append(figures)
    rows = []
    for name, mean in evaluation.metrics.items():
        sides = ([value for figures in part if (value := figures[name]) is not None] for part in parts.values())
        rows.append([name, *(_cell(sum(v) / len(v) if v else None, 2) for v in sides), _cell(mean, 2)])
    return Table("Accuracy", ["", *parts, "Mean"], rows)


def _cell(value: float | None, digits: int) -> str:
    return "-" if value is None else f"{value:.{digits}f}"
