"""Holding the sizes that labels state against the photos themselves, without decoding any."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from smsnet.core.geometry import HALF_PIXEL, Size, transform_points
from smsnet.datasets.assembly import People, PhotoEntry
from smsnet.datasets.reading import counted
from smsnet.datasets.records import check_same_shape, same_shape
from smsnet.media.photos import opened_photo, orientation_of

MOST_CHECKED_IN_FULL = 20_000
SPOT_CHECKS = 1000
# For each orientation tag that swaps width and height: whether x and y run backwards once they are swapped.
_BACKWARDS = {5: (False, False), 6: (True, False), 7: (True, True), 8: (False, True)}


def read_header(path: Path) -> tuple[Size, int]:
    """The size as stored, and the orientation tag that is still to be applied."""
    with opened_photo(path) as image:
        return (image.height, image.width), orientation_of(image)


def upright_size(path: Path) -> Size:
    stored, orientation = read_header(path)
    return stored[::-1] if orientation in _BACKWARDS else stored


def reconcile_sizes(source: Path, entries: Sequence[PhotoEntry], people: People, labelled_upright: bool) -> list[str]:
    """Fill in missing sizes, and turn labels that were made on a phone photo's stored, sideways pixels.

    A huge set is spot-checked, and checked in full only if that finds something; `LabelledPhoto.read` checks again.
    """
    found = [(index, entry) for index, entry in enumerate(entries) if entry.path is not None]
    if len(found) > MOST_CHECKED_IN_FULL and all(
        entry.path and upright_size(entry.path) == entry.size for _, entry in found[:: len(found) // SPOT_CHECKS]
    ):
        return []
    order = np.argsort(people.photo, kind="stable")
    bounds = np.searchsorted(people.photo[order], np.arange(len(entries) + 1))
    turned = resized = 0
    for index, entry in found:
        assert entry.path is not None
        stored, orientation = read_header(entry.path)
        upright = stored[::-1] if orientation in _BACKWARDS else stored
        stated = entry.size or upright
        if not same_shape(stated, upright) and same_shape(stated, stored):
            rows = order[bounds[index] : bounds[index + 1]]
            if not labelled_upright and not _only_fit_upright(people, rows, stated):
                _turn(people, rows, stated, orientation)
                turned += 1
            stated = stated[::-1]
        check_same_shape(entry.path, upright, stated)
        resized += stated != upright
        entry.size = stated
    repairs = {
        "labelled sideways, without the orientation tag; the labels are turned upright": turned,
        "of another size than the labels state; read at the labelled size": resized,
    }
    return [f"{source}: {counted(count, 'photo')} {repair}." for repair, count in repairs.items() if count]


def _only_fit_upright(people: People, rows: np.ndarray, stored: Size) -> bool:
    """Converters often state the stored size beside labels that were drawn on the upright photo."""
    joints = people.joints[rows].reshape(-1, 3)
    points = np.vstack([joints[joints[:, 2] > 0, :2], people.boxes[rows, 2:]])
    return bool((points > np.add(stored[::-1], 2)).any() and not (points > np.add(stored, 2)).any())


def _turn(people: People, rows: np.ndarray, stored: Size, orientation: int) -> None:
    backwards = np.array(_BACKWARDS[orientation])
    swap = np.where(backwards, -1.0, 1.0)[:, None] * np.array([[0, 1], [1, 0]])
    transform = np.column_stack([swap, backwards * stored])
    people.joints[rows, :, :2] = transform_points(people.joints[rows, :, :2] + HALF_PIXEL, transform) - HALF_PIXEL
    corners = transform_points(people.boxes[rows].reshape(-1, 2, 2), transform)
    people.boxes[rows] = np.hstack([corners.min(1), corners.max(1)])
