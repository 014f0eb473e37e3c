"""smsnet's own JSON and JSON Lines: a record for each photo or frame. The first record also holds the skeleton."""

import json
import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from smsnet.core.errors import InputError
from smsnet.core.poses import Poses
from smsnet.core.skeleton import Skeleton
from smsnet.formats.growing import GrowingFile, GrowingList, json_bytes, write_whole
from smsnet.formats.results import FORMAT_VERSION, Result, Subject, check_version, joint_triples, reading


def people_records(poses: Poses) -> list[dict[str, Any]]:
    columns = poses.ids.tolist(), poses.confidence.tolist(), poses.boxes.astype(float).round(2), joint_triples(poses)
    return [
        {
            "id": identity,
            "confidence": round(confidence, 6),
            "box": box.tolist(),
            "keypoints": joints[:, :2].tolist(),
            "scores": joints[:, 2].tolist(),
        }
        for identity, confidence, box, joints in zip(*columns, strict=True)
    ]


def result_record(result: Result, *, with_skeleton: bool = True) -> dict[str, Any]:
    record: dict[str, Any] = {"version": FORMAT_VERSION, "source": result.source}
    if result.time is not None:
        record |= {"frame": result.index, "time": round(result.time, 6)}
    record |= {"width": result.width, "height": result.height, "people": people_records(result.poses)}
    if with_skeleton:
        skeleton = result.poses.skeleton
        record["skeleton"] = {field: getattr(skeleton, field) for field in ("names", "edges", "mirror", "sigmas")}
    return record


class JsonWriter:
    """A photo's one record, or the list of a video's."""

    def __init__(self, path: Path, subject: Subject) -> None:
        self._path, self._first = path, True
        self._frames = GrowingList(path) if subject.fps else None

    def write(self, result: Result) -> None:
        record = result_record(result, with_skeleton=self._first)
        if self._frames:
            self._frames.extend([record])
        else:
            write_whole(self._path, json_bytes(record) + b"\n")
        self._first = False


class JsonLinesWriter:
    def __init__(self, path: Path, subject: Subject) -> None:
        self._file, self._first = GrowingFile(path), True

    def write(self, result: Result) -> None:
        self._file.append(json_bytes(result_record(result, with_skeleton=self._first)) + b"\n")
        self._first = False


def read_records(records: Iterable[Any], skeleton: Skeleton | None) -> Iterator[Result]:
    for record in records:
        check_version(record["version"])
        if "skeleton" in record or skeleton is None:
            skeleton = Skeleton.from_names(**record["skeleton"])
        keypoints, scores, boxes, confidence, ids = (
            [person[key] for person in record["people"]] for key in ("keypoints", "scores", "box", "confidence", "id")
        )
        poses = Poses(keypoints, scores, boxes, confidence, skeleton, ids)
        index, time = (int(record["frame"]), float(record["time"])) if "frame" in record else (None, None)
        if time is not None and not math.isfinite(time):
            raise InputError(f"the time of frame {index} is {time}")
        yield Result(record["source"], poses, index, time, record.get("width"), record.get("height"))


def read_json_lines(path: Path, skeleton: Skeleton | None) -> Iterator[Result]:
    with path.open(encoding="utf-8-sig") as lines:
        for number, line in enumerate(lines, 1):
            if line.strip():
                with reading(f"line {number}"):
                    (result,) = read_records([json.loads(line)], skeleton)
                skeleton = result.poses.skeleton
                yield result
