"""A folder of clips as the skeleton annotations that mmaction2's PoseDataset and pyskl read."""

import pickle
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from smsnet.core.errors import InputError
from smsnet.estimator import PoseEstimator
from smsnet.formats.results import packed
from smsnet.media.sources import SourceFile

SPLITS = ("train", "val", "valid", "validation", "test")
NO_LABEL = -1


def action_annotations(
    clips: Sequence[SourceFile], estimator: PoseEstimator, people: int, on_clip: Callable[[str | None], None]
) -> dict[str, Any]:
    """Clips lie in [SPLIT/]ACTION/. `on_clip` is told of each, with the reason if it is left out."""
    places = [_split_and_action(clip) for clip in clips]
    actions = sorted({action for _, action in places if action})
    splits: dict[str, list[str]] = {"all": []}
    annotations, names = [], set()
    for clip, (split, action) in zip(clips, places, strict=True):
        try:
            arrays = _arrays(clip.path, estimator, people)
        except InputError as error:
            on_clip(str(error))
            continue
        name = PurePosixPath(Path(clip.subfolder).as_posix(), clip.path.stem).as_posix()
        names.add(name := name + clip.path.suffix if name in names else name)
        annotations.append({"frame_dir": name, "label": actions.index(action) if action else NO_LABEL, **arrays})
        for each in filter(None, ("all", split)):
            splits.setdefault(each, []).append(name)
        on_clip(None)
    return {"split": splits, "annotations": annotations, "labels": actions, "joints": list(estimator.skeleton.names)}


def write_annotations(annotations: dict[str, Any], path: Path) -> None:
    with path.open("wb") as file:
        _Pickler(file, protocol=4).dump(annotations)


class _Pickler(pickle.Pickler):
    """Both toolboxes run on NumPy 1, which cannot load an array as NumPy 2 pickles it."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return np.ndarray, (value.shape, value.dtype.str, bytearray(value.tobytes()))
        return NotImplemented


def _split_and_action(clip: SourceFile) -> tuple[str, str]:
    folders = list(Path(clip.subfolder).parts)
    split = folders.pop(0) if folders and folders[0].lower() in SPLITS else ""
    return split, folders[0] if folders else ""


def _arrays(path: Path, estimator: PoseEstimator, people: int) -> dict[str, Any]:
    """The most prominent people first, each in one slot throughout. A slot is 0 where its person is not in view."""
    tracks: defaultdict[int, dict[int, np.ndarray]] = defaultdict(dict)
    frames, shape = 0, (0, 0)
    for frames, frame in enumerate(estimator.track(path, smooth=False), 1):
        shape = frame.image.shape[:2]
        for id_, numbers in zip(frame.poses.ids.tolist(), packed(frame.poses), strict=True):
            tracks[id_][frames - 1] = numbers
    if not tracks:
        raise InputError(f"{path}: nobody was found in it.")
    slots: list[dict[int, np.ndarray]] = []
    for track in sorted(tracks.values(), key=lambda track: -sum(map(_prominence, track.values()))):
        # Someone who is lost and found under a new id goes on in the slot that they left.
        free = next((slot for slot in slots if slot.keys().isdisjoint(track)), None)
        if free is not None:
            free.update(track)
        elif len(slots) < people:
            slots.append(track)
    joints = np.zeros((len(slots), frames, len(estimator.skeleton), 3), np.float32)
    for slot, track in zip(joints, slots, strict=True):
        slot[list(track)] = np.array([*track.values()])[:, 5:].reshape(len(track), -1, 3)
    return {
        "total_frames": frames,
        "img_shape": shape,
        "original_shape": shape,
        "keypoint": joints[..., :2].copy(),
        "keypoint_score": joints[..., 2].copy(),
    }


def _prominence(numbers: np.ndarray) -> float:
    confidence, x1, y1, x2, y2 = numbers[:5]
    return float(confidence * (x2 - x1) * (y2 - y1))
