"""Fast human pose estimation on an ordinary CPU."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from smsnet.angles import joint_angles
    from smsnet.drawing import draw_poses
    from smsnet.errors import InputError, SmsnetError
    from smsnet.estimator import PoseEstimator
    from smsnet.formats.catalog import read_results
    from smsnet.formats.results import Result
    from smsnet.frames import Frame
    from smsnet.poses import Poses
    from smsnet.skeleton import Skeleton

__all__ = [
    "Frame",
    "InputError",
    "PoseEstimator",
    "Poses",
    "Result",
    "Skeleton",
    "SmsnetError",
    "draw_poses",
    "joint_angles",
    "read_results",
]

# Imported on first use, so that `smsnet --help` does not wait for NumPy and OpenCV.
_HOMES = {
    "Frame": "frames",
    "InputError": "errors",
    "PoseEstimator": "estimator",
    "Poses": "poses",
    "Result": "formats.results",
    "Skeleton": "skeleton",
    "SmsnetError": "errors",
    "draw_poses": "drawing",
    "joint_angles": "angles",
    "read_results": "formats.catalog",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'smsnet' has no attribute {name!r}")
    return getattr(import_module(f"smsnet.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
