"""One person's measurements."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from smsnet.core.skeleton import Skeleton
from smsnet.measurement.angles import joints_of
from smsnet.measurement.footage import Footage
from smsnet.measurement.gait import Gait
from smsnet.measurement.jumps import Jump
from smsnet.measurement.repetitions import Repetition
from smsnet.measurement.series import rate_of_change
from smsnet.measurement.settings import Settings

GAIT_MEANS = (
    *("step_time", "stride_time", "stance_time", "stance_percent", "step_length", "step_percent"),
    *("hip_range", "knee_range", "ankle_range"),
)


@dataclass(frozen=True, eq=False, repr=False)
class Motion:
    """One person through the T frames that were read. Whatever the clip does not support is NaN.

    Attributes:
        frames, times: (T,) each frame's number in the clip, and its seconds.
        keypoints: (T, K, 2) the cleaned joints, in the picture's pixels.
        metres: (T, K, 2) the same along and above the floor, or None without a scale.
        filled, dropped, swapped: (T, K) joints that were interpolated, taken for outliers, and moved to the other side.
        angles: (T,) degrees by name: the signed ones, and the user's own.
        heights: (T,) what repetitions are counted on when no angle serves, in percent of the person's height.
        facing: (T,) 1 for the picture's right, -1 for its left, and NaN when not seen from the side.
        tilt: the degrees, anticlockwise, by which the picture was taken to be off level.
        person: the ids that were measured, usually one.
        left_out: why, for each measure that has no value at all.
        gaps: for each angle, how many of the person's frames lack it, by reason.
        notes: what a reader of these numbers should know.
    """

    source: str
    person: list[int]
    keypoints: np.ndarray
    metres: np.ndarray | None
    filled: np.ndarray
    dropped: np.ndarray
    swapped: np.ndarray
    angles: dict[str, np.ndarray]
    heights: dict[str, np.ndarray]
    facing: np.ndarray
    tilt: float
    repetitions: list[Repetition]
    gait: Gait | None
    jumps: list[Jump]
    left_out: dict[str, str]
    gaps: dict[str, dict[str, int]]
    notes: list[str]
    footage: Footage
    settings: Settings = field(default_factory=Settings)

    @property
    def times(self) -> np.ndarray:
        return self.footage.times

    @property
    def frames(self) -> np.ndarray:
        return self.footage.frames

    @property
    def skeleton(self) -> Skeleton:
        return self.footage.skeleton

    @cached_property
    def speeds(self) -> dict[str, np.ndarray]:
        """Each angle's rate of change, in degrees a second."""
        return {name: rate_of_change(self.times, degrees) for name, degrees in self.angles.items()}

    def filled_angle(self, name: str) -> np.ndarray:
        """(T,) whether the angle rests on a joint that was interpolated."""
        return self._filled_angles[name]

    @cached_property
    def _filled_angles(self) -> dict[str, np.ndarray]:
        def filled(name: str) -> np.ndarray:
            joints = map(self.skeleton.get, self.settings.angles.get(name) or joints_of(name))
            return np.asarray(self.filled[:, [joint for joint in joints if joint is not None]].any(1))

        return {name: filled(name) & np.isfinite(degrees) for name, degrees in self.angles.items()}

    @cached_property
    def span(self) -> slice:
        """The rows from the person's first to their last."""
        rows = np.flatnonzero(np.isfinite(self.keypoints).any((1, 2)))
        return slice(int(rows[0]), int(rows[-1]) + 1)

    def summary(self) -> dict[str, Any]:
        """All but the frame-by-frame arrays, ready for JSON, with None for NaN."""
        gait = self.gait and {
            "cadence": self.gait.cadence,
            "speed": self.gait.speed,
            **{
                name: {side: self.gait.mean(name, side) for side in ("left", "right")}
                | {"asymmetry": self.gait.asymmetry(name)}
                for name in GAIT_MEANS
            },
            "strides": [asdict(each) for each in self.gait.strides],
        }
        ranges = {
            name: {
                "min": np.nanmin(degrees),
                "max": np.nanmax(degrees),
                "peak_speed": np.fmax.reduce(np.where(self.filled_angle(name), np.nan, abs(self.speeds[name]))),
                "frames": int(np.isfinite(degrees).sum()),
            }
            for name, degrees in self.angles.items()
            if name not in self.left_out
        }
        times = self.times[self.span]
        facts = {"source": self.source, "person": self.person, "start": times[0], "end": times[-1], "angles": ranges}
        events = {"repetitions": [*map(asdict, self.repetitions)], "gait": gait, "jumps": [*map(asdict, self.jumps)]}
        return dict(_plain(facts | events | {"left_out": self.left_out, "notes": self.notes}))

    def __repr__(self) -> str:
        return f"Motion({self.source!r}, person={self.person}, frames={len(self.times)})"


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _plain(each) for name, each in value.items()}
    if isinstance(value, list):
        return [_plain(each) for each in value]
    if isinstance(value, float):
        return round(float(value), 4) if np.isfinite(value) else None
    return value
