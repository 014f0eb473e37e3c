"""An evaluation's figures by size of person, by score, in pixels, and for the feet."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from smsnet.core.poses import KEYPOINT_THRESHOLD
from smsnet.core.skeleton import side_and_part
from smsnet.evaluation.matching import MISSED, mean_of
from smsnet.evaluation.scoring import Evaluation, Figures

SCORE_EDGES = np.linspace(0, 1, 11)
OKS_THRESHOLDS = np.linspace(0.5, 0.95, 10)
SIZE_EDGES = (0, 110, 220, None)
"""Pixels. Under 110, a small crop has more pixels than the person; past 220, a large one has fewer."""
FOOT_DISTANCE = 0.05
_FOOT_GROUPS = {"heels": {"heel"}, "big_toes": {"bigtoe"}, "both": {"heel", "bigtoe"}, "ankles": {"ankle"}}


@dataclass(frozen=True)
class ScoreBand:
    """The labelled joints that scored from `low` up to `high`, and the percentage of them that are right."""

    low: float
    high: float
    joints: int
    right: float


@dataclass(frozen=True)
class SizeBand:
    """The people whose box's longer side is from `low` up to `high`. `recall` is the mean over OKS thresholds."""

    low: int
    high: int | None
    people: int
    recall: float
    oks: float
    pixels: float | None

    @property
    def name(self) -> str:
        if self.high is None:
            return f"{self.low} and up" if self.low else "all"
        return f"{self.low} to {self.high}" if self.low else f"under {self.high}"


def score_bands(evaluation: Evaluation) -> list[ScoreBand]:
    """Right is within half a head on MPII, and elsewhere an OKS of 0.5 or more for that joint alone."""
    matches = evaluation.matches
    right = (matches.within(0.5) if evaluation.uses_heads else matches.closeness >= 0.5)[matches.found]
    bands = np.digitize(matches.scores[matches.found], SCORE_EDGES[1:-1])
    return [
        ScoreBand(round(low, 1), round(high, 1), len(inside), 100 * float(inside.mean()))
        for band, (low, high) in enumerate(pairwise(SCORE_EDGES.tolist()))
        if len(inside := right[bands == band])
    ]


def size_bands(evaluation: Evaluation) -> list[SizeBand]:
    """The sizes that someone has, and then everyone. None on MPII, whose boxes are crops and not people."""
    matches, bands = evaluation.matches, []
    for low, high in [] if evaluation.dataset.format == "mpii" else [*pairwise(SIZE_EDGES), (0, None)]:
        assert low is not None
        if (inside := (matches.sides >= low) & (matches.sides < (high or np.inf))).any():
            oks, pixels = matches.oks[inside], mean_of(matches.errors[matches.found & inside[:, None]])
            recall = float((oks[:, None] >= OKS_THRESHOLDS).mean())
            bands.append(SizeBand(low, high, len(oks), 100 * recall, 100 * float(oks.mean()), pixels))
    return bands


def pixel_error(evaluation: Evaluation) -> Figures:
    """Over the labelled joints of those who were found. The mean is what DeepLabCut reports, under the name RMSE."""
    matches = evaluation.matches
    errors = matches.errors[matches.found]
    return {
        "mean": mean_of(errors),
        "median": float(np.median(errors)) if errors.size else None,
        "rms": float(np.sqrt(np.square(errors).mean())) if errors.size else None,
        "mean_confident": mean_of(errors[matches.scores[matches.found] >= KEYPOINT_THRESHOLD]),
        "not_found": int((matches.pose == MISSED).sum()),
    }


def feet(evaluation: Evaluation) -> Figures | None:
    """Heels and big toes within FOOT_DISTANCE, beside the same people's ankles. None if no foot is scored."""
    matches, parts = evaluation.matches, [side_and_part(name)[1] for name in evaluation.by_joint]
    groups = {name: np.isin(parts, list(group)) for name, group in _FOOT_GROUPS.items()}
    counted = matches.labelled & matches.labelled[:, groups["both"]].any(1, keepdims=True)
    right = 100.0 * (matches.errors <= FOOT_DISTANCE * matches.sides[:, None])
    return {name: mean_of(right[counted & group]) for name, group in groups.items()} if counted.any() else None
