"""Fast human pose estimation on an ordinary CPU."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from smsnet.core.angles import joint_angles
    from smsnet.core.errors import InputError, SmsnetError
    from smsnet.core.frames import Frame
    from smsnet.core.poses import Poses
    from smsnet.core.skeleton import Skeleton
    from smsnet.estimator import PoseEstimator
    from smsnet.formats.arrays import to_arrays, to_dataframe
    from smsnet.formats.catalog import read_results
    from smsnet.formats.results import Result
    from smsnet.measurement import Motion, measure
    from smsnet.media.drawing import draw_poses
    from smsnet.tracking import Tracker

__all__ = [
    "Frame",
    "InputError",
    "Motion",
    "PoseEstimator",
    "Poses",
    "Result",
    "Skeleton",
    "SmsnetError",
    "Tracker",
    "draw_poses",
    "joint_angles",
    "measure",
    "read_results",
    "to_arrays",
    "to_dataframe",
]

# Imported on first use, so that `smsnet --help` does not wait for NumPy and OpenCV.
_HOMES = {
    "Frame": "core.frames",
    "InputError": "core.errors",
    "Motion": "measurement",
    "PoseEstimator": "estimator",
    "Poses": "core.poses",
    "Result": "formats.results",
    "Skeleton": "core.skeleton",
    "SmsnetError": "core.errors",
    "Tracker": "tracking",
    "draw_poses": "media.drawing",
    "joint_angles": "core.angles",
    "measure": "measurement",
    "read_results": "formats.catalog",
    "to_arrays": "formats.arrays",
    "to_dataframe": "formats.arrays",
}


if not TYPE_CHECKING:  # A type checker that saw this would accept any misspelt name.

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'smsnet' has no attribute {name!r}")
        return getattr(import_module(f"smsnet.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
