"""A model run over labelled photos, through the calls that its users make."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal

import numpy as np

from smsnet.backends import is_onnx
from smsnet.core.choices import SkeletonName
from smsnet.core.errors import InputError
from smsnet.core.poses import Poses
from smsnet.core.skeleton import side_and_part
from smsnet.core.threads import map_in_order
from smsnet.datasets import Dataset
from smsnet.estimator import PoseEstimator
from smsnet.evaluation.scoring import Evaluation, common_skeleton, score
from smsnet.models.catalogue import STACKS_BY_SIZE, open_model
from smsnet.models.model_file import DETECTOR_PART
from smsnet.pipeline.nms import oks_nms

Boxes = Literal["gt", "detect"] | Sequence[np.ndarray]
"""The labelled boxes, the estimator's detector, or for each photo rows of x1, y1, x2, y2, score."""


def evaluate(
    estimator: PoseEstimator,
    dataset: Dataset,
    boxes: Boxes = "gt",
    workers: int = 1,
    on_photo: Callable[[], object] | None = None,
) -> Evaluation:
    """Score a model. `workers` photos are in hand at once, which is fastest with an estimator of one thread."""
    return score(dataset, predict(estimator, dataset, boxes, workers, on_photo), paired=boxes == "gt")


def predict(
    estimator: PoseEstimator,
    dataset: Dataset,
    boxes: Boxes = "gt",
    workers: int = 1,
    on_photo: Callable[[], object] | None = None,
) -> list[Poses]:
    """Each photo's poses. With "gt" there is one a posed person, in order; in a test set, one a box."""
    is_test_set = not dataset.people
    if not is_test_set:
        common_skeleton(dataset, estimator.skeleton)  # So that nothing to score is found before the work.

    def poses_in(index: int) -> Poses:
        photo = dataset.photos[index]
        if boxes == "detect":
            return estimator(photo.read())
        given = photo.boxes[~photo.crowd if is_test_set else photo.posed] if isinstance(boxes, str) else boxes[index]
        if not len(given):
            return Poses.empty(estimator.skeleton)
        rgb = photo.read()
        try:
            return estimator(rgb, boxes=given) if boxes == "gt" else _in_given(estimator, rgb, given)
        except InputError as error:
            raise InputError(f"{dataset.source}, {photo.path.name}: {error}") from None

    predictions = []
    for poses in map_in_order(poses_in, range(len(dataset)), workers):
        predictions.append(poses)
        if on_photo:
            on_photo()
    return predictions


def skeleton_for(dataset: Dataset, model: str) -> SkeletonName | None:
    """The full skeleton for a shipped model on labels with feet, which its default joints would leave unscored."""
    has_feet = any(side_and_part(name)[1] in ("heel", "bigtoe") for name in getattr(dataset.skeleton, "names", ()))
    return "full" if has_feet and model in STACKS_BY_SIZE else None


def has_own_detector(model: str) -> bool:
    return Path(model).is_file() and not is_onnx(model) and DETECTOR_PART in open_model(model, "pose").parts


def _in_given(estimator: PoseEstimator, rgb: np.ndarray, detections: np.ndarray) -> Poses:
    """The papers' protocol: every box is kept, its score weighs the pose's, and duplicates are suppressed."""
    low, high = detections[:, :2], detections[:, 2:4]
    detections = detections[((low < high) & (high > 0) & (low < rgb.shape[1::-1])).all(1)]
    found = estimator(rgb, boxes=detections[:, :4])
    poses = Poses(found.keypoints, found.scores, found.boxes, found.confidence * detections[:, 4], found.skeleton)
    return poses[oks_nms(poses, 0.9)]
