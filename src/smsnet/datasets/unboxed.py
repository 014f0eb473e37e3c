"""Labels that are joints alone, as the tools for animals keep them: DeepLabCut's and SLEAP's."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from smsnet.core.errors import InputError
from smsnet.core.geometry import HALF_PIXEL
from smsnet.core.skeleton import Skeleton
from smsnet.datasets.assembly import People, PhotoEntry, assemble, extents
from smsnet.datasets.photo_sizes import upright_size
from smsnet.datasets.reading import RecordName, counted, listed
from smsnet.datasets.records import UNLABELLED, VISIBLE, Dataset

MARGIN = 0.15
"""Added on every side of the joints, as a share of their diagonal. A few joints along a spine say nothing of a body's
width, and an animal seen from above points any way. It comes to 18 pixels on DeepLabCut's example mouse, about the 20
that DeepLabCut adds at every scale."""
LEAST_MARGIN = 8
"""Pixels, so that a single joint has a box."""
MOST_OUTSIDE = 0.25
"""A point dragged off the picture is a way to delete it. More than this share means that it is another picture."""


def assemble_unboxed(
    source: Path,
    format: str,
    skeleton: Skeleton,
    entries: Sequence[PhotoEntry],
    photo: np.ndarray,
    points: np.ndarray,
    name: RecordName,
    notes: Sequence[str],
    need_photos: bool,
    scores: np.ndarray | None = None,
    empty: Sequence[int] | np.ndarray = (),
) -> Dataset:
    """`points` is (N, K, 2), NaN where there is no label, and `photo` is (N,) indices of entries.

    A photo with no joint is left out: these tools list a frame as soon as it is picked, so it is no photo of nobody,
    unless it is among the `empty` ones. `scores` are (N, K), if a model made the labels.
    """
    notes = list(notes)
    for entry in entries:
        entry.size = entry.size or (upright_size(entry.path) if entry.path else None)
    sizes = np.array([entry.size or (np.inf, np.inf) for entry in entries]).reshape(-1, 2)[photo, ::-1]
    given = ~np.isnan(points).any(2)
    labelled = ((points >= -1) & (points <= sizes[:, None]) & np.isfinite(points)).all(2)
    if (outside := given & ~labelled).any():
        first = name(int(outside.any(1).argmax()))
        if outside.sum() > max(MOST_OUTSIDE * given.sum(), 1):
            raise InputError(
                f"{first}: {outside.sum():,} of the {given.sum():,} joints lie outside their photos, which were "
                "probably cropped or resized since. Use the photos that were labelled."
            )
        notes.append(f"{first}: {counted(outside.sum(), 'joint')} outside the photo taken as not labelled.")
    rows = np.flatnonzero(labelled.any(1))
    if not len(rows):
        raise InputError(f"{source}: no joint is labelled. Label some frames, and save them.")
    used = np.union1d(photo[rows], empty).astype(int)
    if idle := [entries[index].name for index in np.setdiff1d(np.arange(len(entries)), used)]:
        notes.append(f"{source}: {counted(len(idle), 'frame')} with no label left out: {listed(idle)}.")
    points, labelled = points[rows], labelled[rows]
    boxes = _body_boxes(points, labelled).clip(0, np.tile(sizes[rows], 2))
    joints = np.dstack([points, np.where(labelled, VISIBLE, UNLABELLED)])
    people = People(np.searchsorted(used, photo[rows]), boxes, joints, lambda row: name(rows[row]))
    if scores is not None:
        people.scores = np.nan_to_num(scores[rows]).clip(0, 1).astype(np.float32)
    return assemble(source, format, skeleton, [entries[index] for index in used], people, notes, need_photos)


def _body_boxes(points: np.ndarray, labelled: np.ndarray) -> np.ndarray:
    low, high = extents(points + HALF_PIXEL, labelled)
    diagonals = np.linalg.norm(high - low, axis=1)
    # A subject with most of its joints hidden is no smaller for that.
    whole = labelled.sum(1) * 2 > labelled.sum(1).max()
    diagonals = np.where(whole, diagonals, np.maximum(diagonals, np.median(diagonals[whole])))
    margins = np.maximum(MARGIN * diagonals, LEAST_MARGIN)[:, None]
    return np.hstack([low - margins, high + margins])
