"""People through time: steady identities and steady joints."""

from smsnet.tracking.config import TrackerConfig
from smsnet.tracking.tracker import Tracker

__all__ = ["Tracker", "TrackerConfig"]
