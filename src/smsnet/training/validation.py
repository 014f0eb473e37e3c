"""Scoring a model as users will run it, and choosing which of a run's models to keep."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from smsnet.core.threads import map_in_order
from smsnet.datasets import Dataset
from smsnet.estimator import PoseEstimator
from smsnet.evaluation import Evaluation, box_ap, evaluate
from smsnet.models.model_file import DETECTOR_PART, ModelFile

CLEAR_GAP = 2.0
"""Standard errors by which two models must differ before the difference is believed."""
USUAL_SPREAD = 0.1
"""Of one person's OKS between two models. Counted once, it keeps one or two people from looking certain."""
LEAST_BOX_SCORE = 0.05
POOR = {"OKS": 55, "box AP": 15}
"""The shipped models score above these on people, even under another skeleton."""


@dataclass(frozen=True)
class Score:
    """One validation. `people` has each person's OKS; a detector has none."""

    step: int
    metrics: dict[str, float | None]
    people: list[float] = field(default_factory=list, repr=False)

    @property
    def name(self) -> str:
        return next(iter(self.metrics))

    @property
    def value(self) -> float:
        return self.metrics[self.name] or 0.0

    @property
    def is_poor(self) -> bool:
        return any((self.metrics[name] or 0) < least for name, least in POOR.items() if name in self.metrics)

    @property
    def merit(self) -> float:
        """What models are ranked by. On a few photos AP moves in great steps, or not at all, so OKS counts too."""
        return (self.value + 100 * float(np.mean(self.people))) / 2 if self.people else self.value

    def clearly_beats(self, other: "Score") -> bool:
        """Whether it is ahead by more than the luck of which people happen to be in the validation set."""
        if self.merit <= other.merit or not self.people:
            return self.merit > other.merit
        gains, count = np.subtract(self.people, other.people), len(self.people)
        variance = (count * gains.var() + USUAL_SPREAD**2) / count
        return bool(gains.mean() > CLEAR_GAP * math.sqrt(variance / count))


def is_worth_keeping(latest: Score, first: Score, best: Score) -> bool:
    """The top score of a small validation set is mostly luck, so a later model is kept unless it is clearly worse."""
    return latest.merit >= first.merit and not best.clearly_beats(latest)


def validate(model: ModelFile, dataset: Dataset, step: int, device: torch.device, threads: int) -> Score:
    if model.spec.kind == "detector":
        pipeline = PoseEstimator("tiny", threads=1, detector=model, threshold=LEAST_BOX_SCORE).pipeline
        found = map_in_order(lambda photo: pipeline.detect(photo.read()), dataset.photos, threads)
        return Score(step, {"box AP": box_ap(dataset, list(found))})
    evaluation = _evaluate(model, dataset, "gt", device, threads)
    return Score(step, evaluation.metrics, evaluation.matches.oks.round(4).tolist())


def pixel_errors(model: ModelFile, dataset: Dataset, device: torch.device, threads: int) -> dict[str, Any]:
    """How far the joints lie from their labels: on whole photos if the model has a detector, else in true boxes."""
    detects = DETECTOR_PART in model.parts
    matches = _evaluate(model, dataset, "detect" if detects else "gt", device, threads).matches
    found = np.isfinite(matches.errors).all(1)
    errors = matches.errors[found][matches.labelled[found]]
    mean, median = (round(float(average(errors)), 2) if errors.size else None for average in (np.mean, np.median))
    counts = {"photos": len(dataset), "subjects": len(found), "found": int(found.sum())}
    return {"boxes": "detected" if detects else "labelled", **counts, "mean": mean, "median": median}


def _evaluate(model: ModelFile, dataset: Dataset, boxes: Any, device: torch.device, threads: int) -> Evaluation:
    torch_threads = torch.get_num_threads()
    try:
        # One photo at a time, the fused engine on a few cores is quicker than a GPU.
        estimator = PoseEstimator(model, threads=1, device="cpu" if model.spec.blocks else str(device))
        return evaluate(estimator, dataset, boxes, workers=threads)
    finally:
        torch.set_num_threads(torch_threads)
