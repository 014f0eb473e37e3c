"""People through time: steady identities and steady joints."""

from typing import Any

from smsnet.tracking.config import TrackerConfig
from smsnet.tracking.tracker import Tracker

__all__ = ["Tracker", "TrackerConfig"]


def track_video(pipeline: Any, video: Any, *, smooth: bool = True, main_person: bool = False) -> Any:
    """The old name of `Tracker.track`, until its callers have moved."""
    return Tracker(pipeline, smooth=smooth, most_prominent=1 if main_person else None).track(video)
