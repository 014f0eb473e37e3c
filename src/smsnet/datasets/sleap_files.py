"""SLEAP's files, read into one table: a project or package (.slp), and the analysis exports (.h5 and .csv)."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from smsnet.core.errors import InputError, require_extra
from smsnet.datasets.reading import table_numbers, table_rows

_SYMMETRY = 2
"""The type of a link between a left joint and its right one. A bone's is 1."""


@dataclass
class Instances:
    """N animals in frames of videos.

    Attributes:
        videos: by id, where the frames are: a `filename` ("." for this file), or `filenames`, and perhaps a `dataset`.
        frames: (N, 2) the video's id and the frame's number.
        points: (N, K, 2), NaN where a joint is not placed.
        scores: (N, K), NaN throughout for an animal that a person labelled.
        empty: the frames that are marked as showing no animal.
    """

    names: list[str]
    videos: dict[int, dict[str, Any]]
    frames: np.ndarray
    points: np.ndarray
    scores: np.ndarray
    bones: list[tuple[str, str]] = field(default_factory=list)
    symmetries: list[tuple[str, str]] = field(default_factory=list)
    empty: list[tuple[int, int]] = field(default_factory=list)


def read_hdf5(path: Path) -> Instances:
    with _opened(path) as file:
        return _analysis(path, file) if "node_names" in file else _project(file)


def read_analysis_csv(path: Path) -> Instances:
    """A row an animal and frame. Only the file's name, PROJECT.000_VIDEO.analysis.csv, tells of the video."""
    (_, header), *rows = table_rows(path, ["frame_idx"])
    columns = {title.lower(): column for column, title in enumerate(header)}
    names = [title[:-2] for title in header if title.lower().endswith(".x") and f"{title[:-2].lower()}.y" in columns]
    if not names:
        raise InputError(f"{path}: not SLEAP's analysis CSV, which has columns such as head.x and head.y.")

    def values(titles: list[str]) -> np.ndarray:
        if not all(title.lower() in columns for title in titles):
            return np.full((len(rows), len(titles)), np.nan)
        wanted = [columns[title.lower()] for title in titles]
        return np.reshape([table_numbers(path, row, wanted) for row in rows], (len(rows), len(titles)))

    numbers = values(["frame_idx"])[:, 0]
    if len(faulty := np.flatnonzero(~((numbers >= 0) & (numbers < 1e9) & (numbers == numbers.round())))):
        raise InputError(f"{path}, line {rows[faulty[0]][0]}: frame_idx must be a frame's number.")
    points = values([f"{name}.{axis}" for name in names for axis in "xy"]).reshape(len(rows), len(names), 2)
    frames = np.column_stack([np.zeros(len(rows)), numbers]).astype(int)
    return Instances(names, {0: {"filename": _video_of(path)}}, frames, points, values([f"{n}.score" for n in names]))


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    require_extra("train", "Reading SLEAP's HDF5 files", "h5py")
    import h5py

    try:
        with h5py.File(path, "r") as file:
            yield file
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (OSError, LookupError, ValueError, TypeError, AttributeError, RuntimeError, MemoryError) as error:
        raise InputError(
            f"{path}: not a SLEAP project, package or analysis file, or a damaged one ({error})."
        ) from None


def _project(file: Any) -> Instances:
    """The animals that people labelled, or the predicted ones if there are no others."""
    if "video_crops" in file:
        raise InputError("its videos are virtual crops, which are not read. Save the crops as videos of their own.")
    metadata = json.loads(_text(file["metadata"].attrs["json"]))
    frames, instances = _columns(file["frames"]), _columns(file["instances"])
    video, number, first, end = (column.astype(int) for column in frames[1:5])
    owner = np.full(len(instances[0]), -1)
    for row, (start, stop) in enumerate(zip(first.tolist(), end.tolist(), strict=True)):
        owner[start:stop] = row
    by_hand = (instances[1] == 0) & (owner >= 0)
    chosen = np.flatnonzero(by_hand if by_hand.any() else owner >= 0)
    if len(used := np.unique(instances[3][chosen])) != 1:
        found = "no animal is labelled" if not len(used) else "its animals have several skeletons, but a model has one"
        raise InputError(f"{found}. Label some with one skeleton.")
    names, bones, symmetries = _skeleton(metadata, int(used[0]))
    starts, stops = (column[chosen].astype(int) for column in instances[7:9])
    if (stops - starts != len(names)).any():
        raise InputError(f"an animal does not have the skeleton's {len(names)} joints. Save it again in SLEAP.")
    rows = starts[:, None] + np.arange(len(names))
    x, y, visible, _, *score = (column[rows] for column in _columns(file["points" if by_hand.any() else "pred_points"]))
    # The first format counted from the pixel's corner.
    shift = 0.5 if by_hand.any() and file["metadata"].attrs.get("format_id", 0) < 1.1 else 0
    points = np.where(visible[..., None] > 0, np.dstack([x, y]) - shift, np.nan)
    scores = np.full(rows.shape, np.nan) if by_hand.any() else np.nan_to_num(score[0])
    empty = (
        zip(*(c.tolist() for c in _columns(file["negative_frames"])), strict=True) if "negative_frames" in file else ()
    )
    places = np.column_stack([video, number])[owner[chosen]]
    return Instances(
        names, _videos(file, metadata, set(video.tolist())), places, points, scores, bones, symmetries, list(empty)
    )


def _videos(file: Any, metadata: dict[str, Any], used: set[int]) -> dict[int, dict[str, Any]]:
    """A video's id is its place in the list, except in packages that left some out: there it is in `dataset`."""
    listing = (
        [json.loads(_text(entry)) for entry in file["videos_json"]] if "videos_json" in file else metadata["videos"]
    )
    videos = [{"filename": video.get("filename")} | video["backend"] for video in listing]
    numbers = [re.fullmatch(r"/?video(\d+)/video", video.get("dataset") or "") for video in videos]
    if used == set(range(len(videos))) or any(video["filename"] != "." for video in videos):
        return dict(enumerate(videos))
    return {
        int(own[1]) if own else place: video for place, (own, video) in enumerate(zip(numbers, videos, strict=True))
    }


def _skeleton(metadata: dict[str, Any], index: int) -> tuple[list[str], list[Any], list[Any]]:
    """Names, bones and symmetries. A link spells out its type the first time, and later points back to that."""
    nodes, graph = [str(node["name"]) for node in metadata["nodes"]], metadata["skeletons"][index]
    graph = graph.get("nx_graph", graph)
    bones, symmetries, seen = list[Any](), list[Any](), dict[int, int]()
    for link in graph["links"]:
        if "py/reduce" in link["type"]:
            kind = seen[len(seen) + 1] = link["type"]["py/reduce"][1]["py/tuple"][0]
        else:
            kind = seen.get(link["type"]["py/id"], link["type"]["py/id"])
        (symmetries if kind == _SYMMETRY else bones).append((nodes[link["source"]], nodes[link["target"]]))
    return [nodes[node["id"]] for node in graph["nodes"]], bones, symmetries


def _analysis(path: Path, file: Any) -> Instances:
    names = [_text(name) for name in file["node_names"][:]]
    older = ["track", "xy", "node", "frame"] if file.attrs.get("transpose", True) else ["frame", "node", "xy", "track"]
    axes = json.loads(file["tracks"].attrs["dims"]) if "dims" in file["tracks"].attrs else older
    points = file["tracks"][:].transpose([axes.index(axis) for axis in ("frame", "track", "node", "xy")])
    scores = np.full(points.shape[:3], np.nan)
    if "point_scores" in file:
        axes.remove("xy")
        scores = file["point_scores"][:].transpose([axes.index(axis) for axis in ("frame", "track", "node")])
    numbers, tracks = np.nonzero(~np.isnan(points).all((2, 3)))
    video = _text(file["video_path"][()]) if "video_path" in file and not file["video_path"].shape else ""
    return Instances(
        names,
        {0: {"filename": video or _video_of(path)}},
        np.column_stack([np.zeros_like(numbers), numbers]),
        points[numbers, tracks].reshape(len(numbers), len(names), 2),
        scores[numbers, tracks].reshape(len(numbers), len(names)),
        [(names[a], names[b]) for a, b in file["edge_inds"][:].reshape(-1, 2)] if "edge_inds" in file else [],
        json.loads(file.attrs.get("skeleton_symmetries", "[]")),
    )


def _video_of(export: Path) -> str:
    """Its name without an ending, which the export's name does not keep."""
    return re.sub(r"^.*?\.\d{3}_|\.analysis$", "", PureWindowsPath(export.name).stem)


def _columns(table: Any) -> list[np.ndarray]:
    """SLEAP writes records, and its web version plain rows, with the fields in one order."""
    rows = table[:]
    return [rows[name] for name in rows.dtype.names] if rows.dtype.names else list(rows.T)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else bytes(value).rstrip(b"\0").decode()
