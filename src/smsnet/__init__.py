"""Fast human pose estimation on an ordinary CPU."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from smsnet.errors import InputError, SmsnetError
    from smsnet.estimator import PoseEstimator
    from smsnet.poses import Poses
    from smsnet.skeleton import Skeleton

__all__ = ["InputError", "PoseEstimator", "Poses", "Skeleton", "SmsnetError"]

# Imported on first use, so that `smsnet --help` does not wait for NumPy and OpenCV.
_HOMES = {
    "InputError": "errors",
    "PoseEstimator": "estimator",
    "Poses": "poses",
    "Skeleton": "skeleton",
    "SmsnetError": "errors",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'smsnet' has no attribute {name!r}")
    return getattr(import_module(f"smsnet.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
