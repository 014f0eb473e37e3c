"""A run of pictures as dense arrays or a data frame, and the `npz` format, which stores those arrays."""

import heapq
import math
import zipfile
import zlib
from array import array
from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from smsnet.core.errors import InputError, MissingExtraError
from smsnet.core.frames import Frame
from smsnet.core.poses import Poses
from smsnet.core.skeleton import COCO, Skeleton
from smsnet.formats.results import FORMAT_VERSION, Result, Subject, check_version, packed, unpacked
from smsnet.formats.table import angle_columns, number_columns

if TYPE_CHECKING:
    import pandas

Pictures = Iterable[Frame | Result | Poses] | Frame | Result | Poses
ABSENT = -1
OWN_COLUMNS = 100
"""People who each get a column to themselves. Past this, an hour of passers-by would need tens of gigabytes."""
_SKELETON_FIELDS = ("names", "edges", "mirror", "sigmas")


def to_arrays(pictures: Pictures) -> dict[str, np.ndarray]:
    """The T frames of `track`, results of `read_results` or poses of photos, with a column for each of P people.

    Columns are in the order of the ids. With over 100 people, a column whose person has left for good is used again.

    Returns:
        keypoints (T, P, K, 2) and boxes (T, P, 4): NaN where the person is absent.
        scores (T, P, K) and confidence (T, P): 0 there.
        ids (T, P): -1 there.
        frames (T,), times (T,): a photo has its place in the list, and NaN.
        sizes (T, 2): height and width, or 0 where unknown.
        sources (T,), or (1,) if all are the same.
        names (K,), edges, mirror, sigmas: the skeleton.
    """
    people = _People(pictures)
    shape = len(people.frames), int((columns := _columns(people.ids, people.pictures)).max(initial=-1)) + 1
    arrays = {}
    for name, absent in dict(keypoints=np.nan, scores=0, boxes=np.nan, confidence=0, ids=ABSENT).items():
        values = getattr(people.poses, name)
        arrays[name] = np.full((*shape, *values.shape[1:]), absent, values.dtype)
        arrays[name][people.pictures, columns] = values
    sources = people.sources[:1] if len(set(people.sources)) == 1 else people.sources
    arrays |= dict(frames=people.frames, times=people.times, sizes=people.sizes, sources=np.array(sources, str))
    skeleton = {field: np.array(getattr(people.poses.skeleton, field)) for field in _SKELETON_FIELDS}
    return arrays | skeleton | {"edges": skeleton["edges"].astype(int).reshape(-1, 2)}


def to_dataframe(pictures: Pictures) -> "pandas.DataFrame":
    """A row for each person in each picture, with the columns of the CSV format. It needs pandas."""
    if find_spec("pandas") is None:
        raise MissingExtraError("to_dataframe needs pandas. Run: pip install pandas")
    import pandas

    people = _People(pictures)
    poses, rows = people.poses, people.pictures
    where = {"source": np.array(people.sources, object)[rows], "frame": people.frames[rows], "time": people.times[rows]}
    numbers = dict(zip(number_columns(poses.skeleton), packed(poses).T, strict=True))
    return pandas.DataFrame(where | {"id": poses.ids} | numbers | angle_columns(poses))


def write_npz(path: Path, subject: Subject, results: Iterable[Result]) -> None:
    np.savez_compressed(path, version=FORMAT_VERSION, **to_arrays(results))  # type: ignore[arg-type]


def read_npz(path: Path, skeleton: Skeleton | None) -> Iterator[Result]:
    try:
        with path.open("rb") as file:
            arrays = dict(np.lib.npyio.NpzFile(file, allow_pickle=False))
    except (zipfile.BadZipFile, zlib.error, EOFError):
        raise InputError("it is not an npz file, or it is cut off") from None
    check_version(arrays["version"])
    skeleton = Skeleton.from_names(*(arrays[field].tolist() for field in _SKELETON_FIELDS))
    sources = np.broadcast_to(arrays["sources"], len(arrays["ids"]))
    for row, ids in enumerate(arrays["ids"]):
        here, time = ids != ABSENT, float(arrays["times"][row])
        keypoints, scores, boxes, confidence = (
            arrays[name][row, here] for name in ("keypoints", "scores", "boxes", "confidence")
        )
        poses = Poses(keypoints, scores, boxes, confidence, skeleton, ids[here])[np.argsort(ids[here])]
        index, seconds = (None, None) if math.isnan(time) else (int(arrays["frames"][row]), time)
        height, width = (int(side) or None for side in arrays["sizes"][row])
        yield Result(str(sources[row]) or None, poses, index, seconds, width, height)


class _People:
    """Everyone in all the pictures as one `Poses`, gathered without keeping any frame's image or objects."""

    def __init__(self, pictures: Pictures) -> None:
        numbers, ids, counts, clock, skeleton = bytearray(), array("q"), array("q"), array("d"), None
        self.sources: list[str] = []
        for place, each in enumerate([pictures] if isinstance(pictures, Frame | Result | Poses) else pictures):
            if not isinstance(each, Frame | Result | Poses):
                raise InputError(f"Give frames of track(), results of read_results() or poses, not {type(each)}.")
            poses = each if isinstance(each, Poses) else each.poses
            if poses.skeleton != (skeleton := skeleton or poses.skeleton):
                raise InputError(f"Picture {place} has another skeleton than the first. Convert each kind by itself.")
            if len(set(own := poses.ids.tolist())) < len(poses):
                raise InputError(f"Picture {place} has the ids {own}, but each person needs their own.")
            numbers += packed(poses).tobytes()
            ids.extend(own)
            counts.append(len(poses))
            index, time = getattr(each, "index", None), getattr(each, "time", None)
            size = poses.image_size or (0, 0)
            clock.extend([index if isinstance(index, int) else place, math.nan if time is None else time, *size[:2]])
            self.sources.append(getattr(each, "source", None) or "")
        self.ids, self.pictures = np.array(ids, np.int64), np.repeat(np.arange(len(counts)), np.array(counts, int))
        self.poses = unpacked(np.frombuffer(numbers, np.float32), self.ids, skeleton or COCO)
        table = np.reshape(clock, (-1, 4))
        self.frames, self.times, self.sizes = table[:, 0].astype(int), table[:, 1].copy(), table[:, 2:].astype(int)


def _columns(ids: np.ndarray, pictures: np.ndarray) -> np.ndarray:
    """The column of each sighting, from its id and the picture that it is in."""
    everyone, first, person = np.unique(ids, return_index=True, return_inverse=True)
    if len(everyone) <= OWN_COLUMNS:
        return person
    last, columns = np.zeros(len(everyone), int), np.zeros(len(everyone), int)
    np.maximum.at(last, person, pictures)
    free_after = [(-1, column) for column in range(OWN_COLUMNS)]
    for each in np.argsort(first).tolist():
        columns[each] = heapq.heappop(free_after)[1] if free_after[0][0] < pictures[first[each]] else len(free_after)
        heapq.heappush(free_after, (int(last[each]), int(columns[each])))
    return columns[person]
