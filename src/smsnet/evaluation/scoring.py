"""Predictions against labels: COCO's AP, MPII's PCKh, and OKS and PCK for any skeleton."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from smsnet.core.errors import InputError
from smsnet.core.poses import Poses
from smsnet.core.skeleton import Skeleton
from smsnet.datasets import Dataset
from smsnet.datasets.reading import listed
from smsnet.datasets.records import match_joints
from smsnet.evaluation.coco_ap import keypoint_ap
from smsnet.evaluation.matching import Matches, match, mean_of

# HRNet's "PCKh@0.1", which the paper compares with, is really 0.11; mmpose's is 0.10.
PCKH_THRESHOLDS = {"PCKh@0.5": 0.5, "PCKh@0.10": 0.1, "PCKh@0.11": 0.11}
PCK_THRESHOLDS = {"PCK@0.05": 0.05, "PCK@0.1": 0.1, "PCK@0.2": 0.2}
NOT_IN_PCKH_MEAN = ("pelvis", "thorax")

Figures = dict[str, float | None]


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Figures are in percent, but for each joint's "pixels", and None where no label bears on one.

    Attributes:
        dataset, predictions: the labels and each photo's poses, cut down to the joints that both have.
        unscored: the labels' other joints.
        precision: COCO's curves, by (OKS threshold, recall); None for MPII.
    """

    dataset: Dataset
    predictions: Sequence[Poses]
    unscored: tuple[str, ...]
    metrics: Figures
    by_joint: dict[str, Figures]
    matches: Matches
    precision: np.ndarray | None

    @property
    def headline(self) -> tuple[str, float]:
        """The one figure to compare models by: AP, or PCKh@0.5 on MPII."""
        name, value = next(iter(self.metrics.items()))
        return name, value or 0.0

    @property
    def averaged_joints(self) -> list[int]:
        return _averaged_joints(self.dataset)

    @property
    def uses_heads(self) -> bool:
        return self.precision is None


def score(dataset: Dataset, predictions: Sequence[Poses], paired: bool = False) -> Evaluation:
    """Score each photo's poses on the joints whose names match. `paired` is as for `match`."""
    labels = dataset.require_skeleton()
    skeleton = common_skeleton(dataset, predictions[0].skeleton if predictions else labels)
    scored = dataset.remapped(skeleton)
    if paired:
        # Someone labelled only at joints that the model lacks is not there to be found.
        photos = zip(predictions, dataset.photos, scored.photos, strict=True)
        predictions = [poses[after.posed[before.posed]] for poses, before, after in photos]
    predictions = in_skeleton(predictions, skeleton)
    matches = match(scored, predictions, paired)

    uses_heads = scored.photos[0].head_sizes is not None
    thresholds = PCKH_THRESHOLDS if uses_heads else PCK_THRESHOLDS
    values = {name: matches.within(threshold) for name, threshold in thresholds.items()}
    metrics: Figures = {}
    precision = None
    if not uses_heads:
        metrics, precision = keypoint_ap(scored, predictions)
        metrics["OKS"] = 100 * float(matches.oks.mean())
    metrics |= {name: matches.percent(right, _averaged_joints(scored)) for name, right in values.items()}
    if not uses_heads:
        values = {"OKS": matches.closeness} | values
    by_joint = {
        joint: {name: matches.percent(value, index) for name, value in values.items()}
        | {"pixels": mean_of(matches.errors[matches.found[:, index], index])}
        for index, joint in enumerate(skeleton.names)
    }
    unscored = tuple(name for name in labels.names if name not in skeleton.names)
    return Evaluation(scored, predictions, unscored, metrics, by_joint, matches, precision)


def common_skeleton(dataset: Dataset, model: Skeleton) -> Skeleton:
    """The labels' skeleton without the joints that the model lacks, or an error if that leaves nothing to score."""
    labels = dataset.require_skeleton()
    kept = list(match_joints(labels, model))
    if not kept:
        raise InputError(
            f"No joint of {dataset.source} ({listed(labels.names, 5)}) has a name like the model's "
            f"({listed(model.names, 5)}). Rename them in the labels, or train a model on them with smsnet train."
        )
    if not any((photo.visibility[photo.posed][:, kept] > 0).any() for photo in dataset.photos):
        raise InputError(f"{dataset.source} has nobody labelled at the model's joints, so there is nothing to score.")
    return Skeleton.from_names(
        [labels.names[index] for index in kept],
        [(kept.index(a), kept.index(b)) for a, b in labels.edges if a in kept and b in kept],
        sigmas=[labels.sigmas[index] for index in kept],
    )


def in_skeleton(predictions: Sequence[Poses], skeleton: Skeleton) -> list[Poses]:
    """The same poses in another skeleton's order. A joint that they lack is at (0, 0) and scores 0."""
    if not predictions:
        return []
    matches = match_joints(skeleton, predictions[0].skeleton)
    columns = [matches.get(index, 0) for index in range(len(skeleton))]
    known = np.isin(np.arange(len(skeleton)), list(matches))
    return [
        Poses(p.keypoints[:, columns] * known[:, None], p.scores[:, columns] * known, p.boxes, p.confidence, skeleton)
        for p in predictions
    ]


def _averaged_joints(dataset: Dataset) -> list[int]:
    left_out = NOT_IN_PCKH_MEAN if dataset.format == "mpii" else ()
    return [index for index, name in enumerate(dataset.require_skeleton().names) if name not in left_out]
