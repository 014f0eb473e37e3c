"""OpenPose JSON: a file a picture, with the joints in OpenPose's own order, BODY_25."""

import json
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from smsnet.core.errors import InputError
from smsnet.core.poses import KEYPOINT_THRESHOLD
from smsnet.core.skeleton import COCO, FULL, Skeleton
from smsnet.formats.growing import json_bytes, write_whole
from smsnet.formats.results import (
    Result,
    Subject,
    joint_triples,
    poses_from_triples,
    reading,
    skeleton_named,
    skeleton_of_size,
)

FOLDER_ENDING = "_openpose_json"
"""Pose2Sim looks only in folders with "json" in their names."""
BODY_25 = Skeleton.from_names(
    [
        *("nose", "neck", "right_shoulder", "right_elbow", "right_wrist", "left_shoulder", "left_elbow", "left_wrist"),
        *("pelvis", "right_hip", "right_knee", "right_ankle", "left_hip", "left_knee", "left_ankle"),
        *("right_eye", "left_eye", "right_ear", "left_ear"),
        *("left_big_toe", "left_small_toe", "left_heel", "right_big_toe", "right_small_toe", "right_heel"),
    ]
)
_MIDPOINTS = {1: [2, 5], 8: [9, 12]}
_OTHERS, _NOT_IN_BODY_25 = "other_keypoints_2d", ("head_top", "neck")
"""Of the full skeleton, whose neck lies above OpenPose's, the middle of the shoulders."""
_DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_UNUSED_FIELDS = (
    *("face_keypoints_2d", "hand_left_keypoints_2d", "hand_right_keypoints_2d"),
    *("pose_keypoints_3d", "face_keypoints_3d", "hand_left_keypoints_3d", "hand_right_keypoints_3d"),
)


def folder_name(stem: str, source_stem: str) -> str:
    """The folder for the results called `stem`, which is the source's own, perhaps with a time range or number added.

    Pose2Sim orders cameras by the last number in the name, or else by the alphabet. What was added changes neither.
    """
    added = stem.removeprefix(source_stem) if stem.startswith(source_stem) else ""
    if re.search("[0-9]", added) and re.search(r"\d", source_stem):
        return f"{added.lstrip('-')}_{source_stem}{FOLDER_ENDING}"
    return stem.removesuffix(added) + re.sub("[0-9]", lambda digit: _DIGITS[int(digit[0])], added) + FOLDER_ENDING


class OpenPoseWriter:
    """The path is a photo's file, or the folder for a video's frames.

    A folder's files count from 0 without gaps, as Pose2Sim expects. Each holds the source's own frame and time.
    """

    def __init__(self, path: Path, subject: Subject) -> None:
        self._path, self._prefix, self._count = path, path.name.removesuffix(FOLDER_ENDING) + "_", 0
        self._names = {} if subject.skeleton == COCO else {"keypoint_names": subject.skeleton.names}
        if subject.fps:
            path.mkdir(exist_ok=True)

    def write(self, result: Result) -> None:
        poses, unused = result.poses, {key: list[float]() for key in _UNUSED_FIELDS}
        # As in OpenPose, a joint that was not found is 0, 0, 0.
        joints = np.where((poses.scores >= KEYPOINT_THRESHOLD)[..., None], joint_triples(poses), 0)
        joints = _in_openpose_order(joints, poses.skeleton)
        cut = len(BODY_25) if _places(poses.skeleton) else len(poses.skeleton)
        people = [
            {"person_id": [identity], "pose_keypoints_2d": body[:cut].ravel().tolist(), **unused}
            | ({_OTHERS: body[cut:].ravel().tolist()} if len(body) > cut else {})
            for identity, body in zip(poses.ids.tolist(), joints, strict=True)
        ]
        document, path = {"version": 1.3, "people": people, **self._names}, self._path
        if result.time is not None:
            document |= {"frame": result.index, "time": round(result.time, 6)}
            path = path / f"{self._prefix}{self._count:06d}.json"
        write_whole(path, json_bytes(document))
        self._count += 1


def read_openpose(document: Any, path: Path, skeleton: Skeleton | None) -> Result:
    skeleton, people = skeleton or skeleton_named(document.get("keypoint_names", COCO.names)), document["people"]
    joints = [np.reshape(person["pose_keypoints_2d"], (-1, 3)) for person in people]
    if joints and len(joints[0]) == len(BODY_25) and (places := _places(skeleton)):
        others = [np.reshape(person.get(_OTHERS, [0] * 3 * len(_NOT_IN_BODY_25)), (-1, 3)) for person in people]
        joints = [np.vstack(parts)[places] for parts in zip(joints, others, strict=True)]
    elif joints:
        skeleton_of_size(len(joints[0]), skeleton)
    ids = [int(np.ravel(person.get("person_id", -1))[0]) for person in people]
    poses = poses_from_triples(joints, skeleton, ids=None if -1 in ids else ids)
    number = re.search(r"_([0-9]{6,})(_keypoints)?$", path.stem)
    return Result(None, poses, document.get("frame", int(number[1]) if number else None), document.get("time"))


def read_openpose_folder(folder: Path, skeleton: Skeleton | None) -> Iterator[Result]:
    paths = sorted((path for path in folder.glob("[!.]*.json")), key=lambda path: (len(path.name), path.name))
    if not paths:
        raise InputError("it holds no OpenPose or TRC files")
    for path in paths:
        with reading(path.name):
            result = read_openpose(json.loads(path.read_bytes()), path, skeleton)
        yield result


def _in_openpose_order(joints: np.ndarray, skeleton: Skeleton) -> np.ndarray:
    places = _places(skeleton)
    if not places:
        return joints
    body = np.zeros((len(joints), max(len(BODY_25), max(places) + 1), 3))
    body[:, places] = joints
    for middle, ends in _MIDPOINTS.items():
        if middle not in places:
            score = body[:, ends, 2].min(1, keepdims=True)
            body[:, middle] = np.where(score > 0, np.hstack([body[:, ends, :2].mean(1).round(2), score]), 0)
    return body


@cache
def _places(skeleton: Skeleton) -> list[int] | None:
    """Each joint's place in BODY_25 or after it, or None for a skeleton that does not fit, and keeps its own order."""
    after = {name: place for place, name in enumerate(_NOT_IN_BODY_25, len(BODY_25)) if skeleton.names == FULL.names}
    places = [place for name in skeleton.names if (place := after.get(name, BODY_25.get(name))) is not None]
    return places if len(set(places)) == len(skeleton) else None
