"""Scoring a model as users will run it, and choosing which of a run's models to keep."""

import math
from dataclasses import dataclass, field

import numpy as np
import torch

from smsnet.core.threads import map_in_order
from smsnet.datasets import Dataset
from smsnet.estimator import PoseEstimator
from smsnet.evaluation import box_ap, evaluate
from smsnet.models.model_file import ModelFile

CLEAR_GAP = 2.0
"""Standard errors by which two models must differ before the difference is believed."""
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

    def clearly_beats(self, other: "Score") -> bool:
        """Whether it is ahead by more than the luck of which people happen to be in the validation set."""
        if self.value <= other.value or not self.people:
            return self.value > other.value
        gains = np.subtract(self.people, other.people)
        return len(gains) >= 5 and bool(gains.mean() > CLEAR_GAP * gains.std(ddof=1) / math.sqrt(len(gains)))


def validate(model: ModelFile, dataset: Dataset, step: int, device: torch.device, threads: int) -> Score:
    # One photo at a time, the fused engine on a few cores is quicker than a GPU.
    runtime: dict = {"threads": 1, "device": "cpu" if model.spec.blocks else str(device)}
    if runtime["device"].startswith("mps"):
        threads = 1  # PyTorch's MPS backend is not safe to call from several threads.
    torch_threads = torch.get_num_threads()
    try:
        if model.spec.kind == "detector":
            estimator = PoseEstimator("tiny", detector=model, threshold=LEAST_BOX_SCORE, **runtime)
            found = map_in_order(lambda photo: estimator.pipeline.detect(photo.read()), dataset.photos, threads)
            return Score(step, {"box AP": box_ap(dataset, list(found))})
        evaluation = evaluate(PoseEstimator(model, **runtime), dataset, workers=threads)
        return Score(step, evaluation.metrics, evaluation.matches.oks.round(4).tolist())
    finally:
        torch.set_num_threads(torch_threads)


def is_worth_keeping(latest: Score, first: Score, best: Score, started_trained: bool) -> bool:
    """Whether the latest model should replace the one kept so far.

    Picking the top score of a small validation set mostly picks luck, so a later model is preferred unless the best
    clearly beats it. A start that already knew every joint is given up only for a model that clearly beats it.
    """
    improved = latest.clearly_beats(first) if started_trained else latest.value >= first.value
    return improved and not best.clearly_beats(latest)
