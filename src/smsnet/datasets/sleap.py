"""SLEAP's labels as a data set: which frames to take, and where their pictures are."""

from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from smsnet.core.errors import InputError
from smsnet.datasets.assembly import PhotoEntry
from smsnet.datasets.photo_files import PhotoSearch, is_photo, plain
from smsnet.datasets.reading import counted
from smsnet.datasets.records import Dataset
from smsnet.datasets.skeletons import animal_skeleton
from smsnet.datasets.sleap_files import Instances, read_analysis_csv, read_hdf5
from smsnet.datasets.stored_frames import cached_frames, clip_frames, hdf5_frames
from smsnet.datasets.unboxed import assemble_unboxed
from smsnet.media.folders import files_under

MOST_PREDICTED_FRAMES = 1000
"""A tracked video has a pose in every frame, and neighbours teach nothing new."""
_HDF5 = (".slp", ".h5", ".hdf5")


def read_sleap(path: Path, images: Path | None, need_photos: bool) -> Dataset:
    table = read_analysis_csv(path) if path.suffix.lower() == ".csv" else read_hdf5(path)
    notes: list[str] = []
    rows, scores = _chosen(path, table, notes)
    marked = np.reshape(table.empty, (-1, 2)).astype(int)
    frames, places = np.unique(np.vstack([table.frames[rows], marked]), axis=0, return_inverse=True)
    entries: list[PhotoEntry] = []
    for video in np.unique(frames[:, 0]).tolist():
        numbers, source = frames[frames[:, 0] == video, 1].tolist(), table.videos.get(video, {})
        name = _name_of(source, video)
        found = _photos(path, source, f"video{video}", numbers, images) if need_photos else {}
        entries += [
            PhotoEntry(f"frame {n} of {name}", len(entries) + k, found.get(n)) for k, n in enumerate(numbers, 1)
        ]
    photo, empty = np.split(places.ravel(), [len(rows)])
    return assemble_unboxed(
        path,
        "sleap",
        animal_skeleton(path, table.names, table.bones, table.symmetries),
        entries,
        photo,
        table.points[rows],
        lambda row: f"{path}, {entries[photo[row]].name}",
        notes,
        need_photos,
        scores=scores,
        empty=empty,
    )


def _chosen(path: Path, table: Instances, notes: list[str]) -> tuple[np.ndarray, np.ndarray | None]:
    """The rows that people labelled, as SLEAP itself trains on; or else a spread of predicted frames, with scores."""
    placed = ~np.isnan(table.points).all((1, 2))
    by_hand = placed & ~(table.scores > 0).any(1)
    if by_hand.any() or not placed.any():
        if predicted := (placed & ~by_hand).sum():
            notes.append(f"{path}: {counted(predicted, 'predicted pose')} left out; those labelled by hand are read.")
        return np.flatnonzero(by_hand), None
    frames, order = np.unique(table.frames[placed], axis=0, return_inverse=True)
    step = -(-len(frames) // MOST_PREDICTED_FRAMES)
    rows = np.flatnonzero(placed)[order.ravel() % step == 0]
    spread = f", from one frame in {step}" if step > 1 else ""
    notes.append(f"{path} holds only SLEAP's predictions, which are read as model-labelled{spread}.")
    return rows, table.scores[rows]


def _name_of(source: dict[str, Any], video: int) -> str:
    stated = source.get("filename")
    return PureWindowsPath(stated).name if isinstance(stated, str) and stated != "." else f"video{video}"


def _photos(path: Path, source: dict[str, Any], name: str, numbers: list[int], images: Path | None) -> dict[int, Path]:
    """Frames take the same `name` from a project and from its package, so that both hold out the same ones."""
    stated, folder = source.get("filename"), images or path.parent
    files = source.get("filenames") or (stated if isinstance(stated, list) else [stated] * is_photo(str(stated)))
    if files:
        numbers = [number for number in numbers if 0 <= number < len(files)]
        found = PhotoSearch(path, (folder,), images is not None, True).find([str(files[n]) for n in numbers])
        return {number: photo for number, photo in zip(numbers, found, strict=True) if photo}
    if (video := path if stated == "." else _video_file(path, str(stated), images)) is None:
        return {}
    if video.suffix.lower() not in _HDF5:
        return cached_frames(video, "", name, numbers, partial(clip_frames, video))
    dataset = str(source.get("dataset") or "video0/video")
    read = partial(hdf5_frames, video, dataset, source.get("input_format") == "channels_first")
    try:
        return cached_frames(video, dataset, name, numbers, read)
    except (LookupError, ValueError, TypeError, AttributeError) as error:
        raise InputError(f"{video}: the frames in {dataset} cannot be read ({error}). Export it again.") from None


def _video_file(path: Path, stated: str, images: Path | None) -> Path | None:
    """Where the labels say, or else the file below them whose path ends most like that. It may lack its ending."""
    from smsnet.media.sources import CLIP_SUFFIXES

    if images is None and not stated.startswith(("//", "\\\\")) and (path.parent / stated).is_file():
        return path.parent / stated
    folder, wanted = images or path.parent, plain(stated).split("/")
    endings = {wanted[-1], *(wanted[-1] + suffix for suffix in CLIP_SUFFIXES)}
    found = [name for name in files_under(folder, depth=3) if plain(name).rpartition("/")[2] in endings]
    for length in range(2, len(wanted) + 1):
        found = [name for name in found if plain(name).split("/")[-length:] == wanted[-length:]] or found
    if len(found) > 1:
        raise InputError(
            f"{path}: the video {stated} could be {found[0]} or {found[1]}. Name its folder with --images."
        )
    return folder / found[0] if found else None
