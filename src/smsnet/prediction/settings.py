"""Everything that decides a run's results."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from smsnet.core.geometry import box_areas
from smsnet.core.poses import Poses
from smsnet.formats.claims import fingerprint
from smsnet.models.catalogue import weight_paths


@dataclass(frozen=True)
class Settings:
    """As for `PoseEstimator.track`. `estimator` holds the arguments of `PoseEstimator`, but for its threads."""

    estimator: dict[str, Any] = field(default_factory=dict)
    roi: tuple[float, ...] | None = None
    ids: tuple[int, ...] | None = None
    most_prominent: int | None = None
    smooth: bool = True
    start: float | None = None
    end: float | None = None
    fps: float | None = None
    stride: int = 1

    @property
    def most_people(self) -> int | None:
        limits = self.estimator.get("subjects"), self.most_prominent, len(self.ids or ())
        return min(filter(None, limits), default=None)

    @cached_property
    def job(self) -> str:
        """Differs after a change of options, of a model file, or of the installed weights, and so after an upgrade."""
        return fingerprint(self, *weight_paths(self.estimator))

    def for_photos(self) -> "Settings":
        return replace(self, smooth=True, start=None, end=None, fps=None, stride=1)

    def chosen(self, poses: Poses) -> Poses:
        """Those of a photo's people who were asked for. In video, the tracker chooses."""
        if self.roi is not None:
            centres = (poses.boxes[:, :2] + poses.boxes[:, 2:]) / 2
            poses = poses[((centres >= self.roi[:2]) & (centres <= self.roi[2:])).all(1)]
        if self.ids is not None:
            poses = poses[np.isin(poses.ids, self.ids)]
        if self.most_prominent is not None:
            poses = poses[np.sort(np.argsort(-box_areas(poses.boxes) * poses.confidence)[: self.most_prominent])]
        return poses
