"""Whom the caller wants, of all who are tracked."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from smsnet.core.errors import InputError
from smsnet.core.geometry import box_centre
from smsnet.pipeline.config import check_count
from smsnet.tracking.config import TrackerConfig
from smsnet.tracking.motion import rate
from smsnet.tracking.track import Track


class Selection:
    """Those in a region, with one of some ids, and among the most prominent of these. None asks for no limit."""

    def __init__(self, roi: Sequence[float] | None, ids: Iterable[int] | None, most_prominent: int | None) -> None:
        self.roi, self.most_prominent = None if roi is None else _checked_roi(roi), most_prominent
        if ids is not None and not isinstance(ids, Iterable):
            raise InputError(f"ids is {ids!r}, but it must be a list, such as [1, 3].")
        self.ids = None if ids is None else list(ids)
        for identity in self.ids or ():
            check_count("An id", identity)
        if most_prominent is not None:
            check_count("most_prominent", most_prominent)

    def check(self, width: int, height: int) -> None:
        if self.roi is not None and ((self.roi[:2] >= (width, height)).any() or self.roi[2:].max() <= 1):
            raise InputError(f"roi is {self.roi.tolist()}, which holds nobody in a picture of {width}x{height} pixels.")

    def choose(self, tracks: list[Track], picture: np.ndarray, seconds: float, config: TrackerConfig) -> None:
        """Marks the `chosen`. Prominence is size, confidence and nearness to the centre, over the last seconds."""
        wanted = [track for track in tracks if self._allows(track)]
        if self.most_prominent:
            for track in tracks:
                central = 1 - math.hypot(*(box_centre(track.box) / picture - 0.5))
                now = track.visible * track.size**2 * track.confidence * central
                track.prominence += (now - track.prominence) * rate(seconds, config.prominence_seconds)
            wanted.sort(key=lambda track: -track.prominence * (config.takeover if track.chosen else 1))
        for track in tracks:
            track.chosen = track in wanted[: self.most_prominent]

    def _allows(self, track: Track) -> bool:
        centre = box_centre(track.box)
        inside = self.roi is None or bool(((self.roi[:2] <= centre) & (centre <= self.roi[2:])).all())
        return inside and (self.ids is None or track.identity in self.ids)


def _checked_roi(roi: Sequence[float]) -> np.ndarray:
    try:
        x1, y1, x2, y2 = corners = np.array(roi, float).reshape(4)
    except (TypeError, ValueError):
        raise InputError(f"roi is {roi!r}, but it must be four numbers: x1, y1, x2, y2 in pixels.") from None
    if not (x1 < x2 and y1 < y2):
        raise InputError(f"roi is {roi!r}, but it must have x1 < x2 and y1 < y2. Give corners, not a width and height.")
    return corners
