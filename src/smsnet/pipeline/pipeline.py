"""The stages between a picture and its people. A photo runs them all; a tracker runs those that a frame needs."""

import threading
from typing import Any

import numpy as np

from smsnet.backends import Backend, is_onnx, open_backend
from smsnet.core.errors import InputError
from smsnet.core.geometry import (
    BOX_MARGIN,
    HALF_PIXEL,
    Size,
    box_sides,
    crop_transforms,
    transform_points,
    turned_crop,
    warp,
)
from smsnet.core.heatmaps import joint_scores, pose_scores
from smsnet.core.poses import Poses
from smsnet.core.skeleton import COCO, FULL, Skeleton
from smsnet.models.catalogue import ModelSource, named_skeleton, open_model
from smsnet.models.model_file import DETECTOR_PART
from smsnet.pipeline import rotation_search
from smsnet.pipeline.config import PipelineConfig
from smsnet.pipeline.detection import detect_people, detect_turned
from smsnet.pipeline.nms import oks_nms
from smsnet.pipeline.observations import Observations

CROPS_AT_ONCE = 64


def scored_joints(skeleton: Skeleton) -> int:
    """How many of the first joints make a pose's score. Asking for feet must not change who is found."""
    return len(COCO if skeleton == FULL else skeleton)


class Pipeline:
    """A pose model and a detector on one runtime. Pictures are (H, W, 3) uint8 RGB. Safe to share between threads."""

    def __init__(
        self,
        model: ModelSource,
        detector: ModelSource | None,
        config: PipelineConfig,
        *,
        skeleton: str | None = None,
        backend: str = "auto",
        device: str | None = None,
        threads: int = 1,
    ) -> None:
        self.config, self.threads = config, threads
        self._runtime: dict[str, Any] = {
            "backend": backend,
            "device": device,
            "threads": threads,
            "exact": config.exact,
        }
        if not is_onnx(model):
            model = open_model(model, "pose", skeleton)
            detector = detector or model.parts.get(DETECTOR_PART)
        self.backend = open_backend(model, "pose", **self._runtime)
        assert self.backend.spec.skeleton is not None
        self.skeleton: Skeleton = self.backend.spec.skeleton
        if skeleton is not None and self.skeleton != named_skeleton(skeleton):
            raise InputError(f"{model}: an export has one skeleton. Export it again with --skeleton {skeleton}.")
        if config.flip and not self.skeleton.can_mirror:
            raise InputError("The flip test needs left and right pairs, and this model's skeleton has none.")
        self.scored_joints = scored_joints(self.skeleton)
        self._detector_source, self._opening = detector or "detector", threading.Lock()
        self._detector: Backend | None = None if detector else getattr(self.backend, "detector", None)  # an export's

    @property
    def detector(self) -> Backend:
        with self._opening:
            if self._detector is None:
                self._detector = open_backend(self._detector_source, "detector", **self._runtime)
        return self._detector

    def people(self, rgb: np.ndarray) -> Observations:
        """Everyone in the picture, the most confident first."""
        upright = self.observe(rgb, self.detect(rgb))
        found = upright[self.is_person(upright)] + self.search_rotated(rgb, upright)
        return found[self.nms(found)]

    def detect(self, rgb: np.ndarray) -> np.ndarray:
        """Rows of x1, y1, x2, y2, score, the best first. Some may hold nobody."""
        config = self.config
        least, most = config.box_threshold, config.max_people
        if config.subjects:
            least, most = min(least, config.least_box_of_subject), config.subjects + config.spare_boxes
        return detect_people(self.detector, rgb, least, most, exact=config.exact, fast=config.fast)

    def observe(
        self, rgb: np.ndarray, boxes: np.ndarray, angles: np.ndarray | None = None, small: Any = False
    ) -> Observations:
        """A pose for each box, in order. Boxes are rows of x1, y1, x2, y2 and perhaps a score, taken on trust.

        Args:
            angles: how far each person leans, in radians clockwise, for a crop in which they stand upright.
            small: a mask of those who take the model's smallest crop whatever their size, at about half the time.
        """
        angles = np.zeros(len(boxes)) if angles is None else angles
        box_scores = boxes[:, 4] if boxes.shape[1] > 4 else np.ones(len(boxes))
        boxes, config, sizes = boxes[:, :4], self.config, self.backend.input_sizes
        small = small | config.fast | (box_sides(boxes) <= (0 if config.exact else config.small_person))
        joints = np.empty((len(boxes), len(self.skeleton), 4))
        for size, mask in ((min(sizes), small), (sizes[0], ~small)):
            rows = np.flatnonzero(mask)
            for first in range(0, len(rows), CROPS_AT_ONCE):
                batch = rows[first : first + CROPS_AT_ONCE]
                joints[batch] = self._joints(rgb, boxes[batch], angles[batch], size)
        for joint, *ends in self.backend.spec.midpoints:
            joints[:, joint] = joints[:, ends].mean(1)
        scores, overall = joint_scores(joints), pose_scores(joints[:, : self.scored_joints])
        poses = Poses(joints[..., :2], scores, boxes, overall, self.skeleton, image_size=rgb.shape[:2])
        return Observations(poses, box_scores, angles)

    def is_person(self, found: Observations) -> np.ndarray:
        return self.config.is_person(found.box_scores, found.poses.confidence)

    def search_rotated(self, rgb: np.ndarray, upright: Observations) -> Observations:
        """Clear poses of people who lie or are upside down, given what all the detections showed upright.

        It runs no network if all is explained. `nms` chooses between what it finds and the upright poses.
        """
        config, people = self.config, upright[self.is_person(upright)].scored()
        if not rotation_search.is_worth_turning(people, upright.poses.boxes, rgb, config):
            return upright[:0]
        least = max(config.box_threshold, config.least_rotated_box)
        detections = detect_turned(self.detector, rgb, least, config.max_people, exact=config.exact)
        detections = detections[rotation_search.could_be_clearer(detections, people, config)]
        found = self.observe(rgb, detections[:, :5], detections[:, 5])
        return found[found.confidence >= config.least_rotated_confidence]

    def nms(self, found: Observations) -> list[int]:
        """The rows to keep, one a body, the most confident first."""
        clearest = rotation_search.clearest(found.poses.boxes, found.confidence, found.angles != 0, self.config)
        rows = np.array(clearest, int)
        kept = rows[oks_nms(found[rows].scored(), self.config.pose_nms_oks)]
        return kept[: self.config.subjects or self.config.max_people].tolist()

    def _joints(self, rgb: np.ndarray, boxes: np.ndarray, angles: np.ndarray, size: Size) -> np.ndarray:
        """(N, K, 4): x and y in the picture, mass and presence."""
        margin = BOX_MARGIN if size == self.backend.spec.input_size else self.config.small_crop_margin
        transforms = crop_transforms(boxes, size, margin)
        for row in np.flatnonzero(angles):
            transforms[row] = turned_crop(boxes[row], angles[row], size, margin)
        crops = np.array([warp(rgb, each, size) for each in transforms])
        joints = self.backend.joints(crops, self.skeleton.mirror if self.config.flip else None)
        points = transform_points(joints[..., :2] * size[::-1], transforms) - HALF_PIXEL
        return np.concatenate([points, joints[..., 2:]], -1)
