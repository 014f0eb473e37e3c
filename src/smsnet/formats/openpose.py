"""OpenPose JSON: a file a picture, with the joints in OpenPose's own order, BODY_25."""

import json
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from smsnet.core.errors import InputError
from smsnet.core.poses import KEYPOINT_THRESHOLD, Poses
from smsnet.core.skeleton import COCO, Skeleton
from smsnet.formats.growing import json_bytes, remove_numbered, write_whole
from smsnet.formats.results import Result, Subject, joint_triples, poses_from_triples, reading, skeleton_of_size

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
_UNUSED_FIELDS = (
    *("face_keypoints_2d", "hand_left_keypoints_2d", "hand_right_keypoints_2d"),
    *("pose_keypoints_3d", "face_keypoints_3d", "hand_left_keypoints_3d", "hand_right_keypoints_3d"),
)


class OpenPoseWriter:
    """The path is a photo's file, or the folder for a video's frames."""

    def __init__(self, path: Path, subject: Subject) -> None:
        self._path, self._prefix = path, path.name.removesuffix(FOLDER_ENDING) + "_"
        if subject.fps:
            path.mkdir(exist_ok=True)
            remove_numbered(path, self._prefix, ".json")

    def write(self, result: Result) -> None:
        unused: dict[str, list[float]] = {key: [] for key in _UNUSED_FIELDS}
        people = [
            {"person_id": [identity], "pose_keypoints_2d": joints.ravel().tolist(), **unused}
            for identity, joints in zip(result.poses.ids.tolist(), _in_openpose_order(result.poses), strict=True)
        ]
        path = self._path if result.index is None else self._path / f"{self._prefix}{result.index:06d}.json"
        write_whole(path, json_bytes({"version": 1.3, "people": people}))


def read_openpose(document: Any, path: Path, skeleton: Skeleton | None) -> Result:
    skeleton, people = skeleton or COCO, document["people"]
    joints = [np.reshape(person["pose_keypoints_2d"], (-1, 3)) for person in people]
    if joints and len(joints[0]) == len(BODY_25) and (places := _places(skeleton)):
        joints = [person[places] for person in joints]
    elif joints:
        skeleton_of_size(len(joints[0]), skeleton)
    ids = [int(np.ravel(person.get("person_id", -1))[0]) for person in people]
    poses = poses_from_triples(joints, skeleton, ids=None if -1 in ids else ids)
    number = re.search(r"_([0-9]{6,})(_keypoints)?$", path.stem)
    return Result(None, poses, int(number[1]) if number else None)


def read_openpose_folder(folder: Path, skeleton: Skeleton | None) -> Iterator[Result]:
    paths = sorted((path for path in folder.glob("[!.]*.json")), key=lambda path: (len(path.name), path.name))
    if not paths:
        raise InputError("it holds no OpenPose or TRC files")
    for path in paths:
        with reading(path.name):
            result = read_openpose(json.loads(path.read_bytes()), path, skeleton)
        yield result


def _in_openpose_order(poses: Poses) -> np.ndarray:
    """As in OpenPose, a joint that was not found is 0, 0, 0."""
    joints = np.where((poses.scores >= KEYPOINT_THRESHOLD)[..., None], joint_triples(poses), 0)
    places = _places(poses.skeleton)
    if not places:
        return joints
    body = np.zeros((len(poses), len(BODY_25), 3))
    body[:, places] = joints
    for middle, ends in _MIDPOINTS.items():
        if middle not in places:
            score = body[:, ends, 2].min(1, keepdims=True)
            body[:, middle] = np.where(score > 0, np.hstack([body[:, ends, :2].mean(1).round(2), score]), 0)
    return body


@cache
def _places(skeleton: Skeleton) -> list[int] | None:
    """Each joint's place in BODY_25, or None for a skeleton that does not fit, and so keeps its own order."""
    places = [place for name in skeleton.names if (place := BODY_25.get(name)) is not None]
    return places if len(set(places)) == len(skeleton) else None
