"""The pictures that are timed, decoded once. Workers get them as an .npz file, with their boxes or times as JSON."""

import json
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TypeVar

import av
import cv2
import numpy as np
from PIL import Image

MOST_INPUTS = {"person": 100, "photo": 160, "video": 500, "crowd": 200}
LARGE_PERSON = 110
"""Pixels. Smaller people may get the smaller crop, which the peers do not have."""
LEAST_CHANGE = 0.25
"""In levels, on average. A frame that differs less from the last is a repeat, which a tracker would get for nothing."""

Item = TypeVar("Item")


def evenly_spaced(items: Sequence[Item], most: int) -> list[Item]:
    count = min(most, len(items))
    return [items[index * len(items) // count] for index in range(count)]


def read_rgb(path: Path) -> np.ndarray:
    with Image.open(path) as photo:
        return np.asarray(photo.convert("RGB"))


def frames_of(clip: Path) -> Iterator[tuple[np.ndarray, float]]:
    """Each new picture and its time, from 0."""
    with av.open(clip) as container:
        last, rate = None, float(container.streams.video[0].average_rate or 30)
        for index, frame in enumerate(container.decode(video=0)):
            rgb = frame.to_ndarray(format="rgb24").copy()
            if last is None or cv2.absdiff(rgb, last).mean() >= LEAST_CHANGE:
                yield (last := rgb), index / rate


def write_inputs(scene: str, sources: list[Path], sample: int | None, path: Path) -> int:
    """Write the scene's pictures to `path`, and return how many there are."""
    most, beside = sample or MOST_INPUTS[scene.split(":")[0]], list[object]()
    if scene in ("person", "photo"):
        labels = json.loads((sources[0] / "annotations.json").read_text())
        photos = {image["id"]: sources[0] / "images" / image["file_name"] for image in labels["images"]}
        chosen = evenly_spaced(list(photos), most)
        if scene == "person":  # only those who get the full-size crop, as the peers' networks do
            people = [a for a in labels["annotations"] if a["num_keypoints"] and not a["iscrowd"]]
            people = evenly_spaced([a for a in people if max(a["bbox"][2:]) > LARGE_PERSON], most)
            chosen = [person["image_id"] for person in people]
            beside += [[x, y, x + w, y + h] for x, y, w, h in (person["bbox"] for person in people)]
        pictures = [read_rgb(photos[image_id]) for image_id in chosen]
    else:
        clips = evenly_spaced(sources, max(most // 40, 1))
        frames = [frame for clip in clips for frame in islice(frames_of(clip), most // len(clips))]
        pictures = [rgb for rgb, _ in frames]
        beside += [time for _, time in frames]
    path.with_suffix(".json").write_text(json.dumps(beside))
    np.savez(path, *pictures)
    return len(pictures)
