"""The pictures that are timed, decoded once and handed to the workers as .npz files."""

import json
import sys
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any, Literal, TypeVar

import av
import cv2
import numpy as np
from PIL import Image

Scene = Literal["person", "photo", "video", "crowd"]
MOST_INPUTS: dict[Scene, int] = {"person": 200, "photo": 400, "video": 150, "crowd": 300}
CLIP_WIDTH, CLIP_HEIGHT, CLIP_FPS = 640, 480, 30

Item = TypeVar("Item")
Annotation = dict[str, Any]


class CocoFolder:
    """`annotations.json` in COCO's keypoint format, beside `images/`."""

    def __init__(self, folder: Path) -> None:
        labels = json.loads((folder / "annotations.json").read_text())
        self.photos = {i["id"]: folder / "images" / i["file_name"] for i in labels["images"]}
        self.annotations: list[Annotation] = labels["annotations"]

    def rgb(self, image_id: int) -> np.ndarray:
        with Image.open(self.photos[image_id]) as photo:
            return np.asarray(photo.convert("RGB"))

    def labelled_people(self) -> list[Annotation]:
        return [a for a in self.annotations if a["num_keypoints"] and not a["iscrowd"]]

    def clearest_lone_person(self) -> Annotation:
        """The tallest of the people who are alone in their photo, with the most joints in view."""
        people_in = Counter(a["image_id"] for a in self.annotations)
        alone = [a for a in self.labelled_people() if people_in[a["image_id"]] == 1]
        if not alone:
            sys.exit("The video row needs a photo with exactly one person, and --coco has none.")
        return max(alone, key=lambda a: (a["keypoints"][2::3].count(2), a["bbox"][3]))


def evenly_spaced(items: Sequence[Item], most: int) -> list[Item]:
    count = min(most, len(items))
    return [items[index * len(items) // count] for index in range(count)]


def moving_window(rgb: np.ndarray, bbox: list[float], frame_count: int) -> list[np.ndarray]:
    """A clip in which the person fills 70% of the frame and sways by up to 8 pixels a frame."""
    left, top, width, height = bbox
    scale = 0.7 * min(CLIP_WIDTH / width, CLIP_HEIGHT / height)
    frames = []
    for seconds in np.arange(frame_count) / CLIP_FPS:
        x = CLIP_WIDTH / 2 + 80 * np.sin(3 * seconds) - scale * (left + width / 2)
        y = CLIP_HEIGHT / 2 + 30 * np.sin(2 * seconds) - scale * (top + height / 2)
        warp = np.array([[scale, 0, x], [0, scale, y]])
        size = CLIP_WIDTH, CLIP_HEIGHT
        frames.append(cv2.warpAffine(rgb, warp, size, borderMode=cv2.BORDER_REPLICATE))
    return frames


def write_inputs(scene: Scene, source: Path, most: int, path: Path) -> int:
    """Write the scene's pictures to `path`, and any boxes beside it. Return how many there are."""
    if scene == "crowd":
        with av.open(source) as clip:
            pictures = [f.to_ndarray(format="rgb24") for f in islice(clip.decode(video=0), most)]
    elif scene == "video":
        coco = CocoFolder(source)
        person = coco.clearest_lone_person()
        pictures = moving_window(coco.rgb(person["image_id"]), person["bbox"], most)
    elif scene == "photo":
        coco = CocoFolder(source)
        pictures = [coco.rgb(image_id) for image_id in evenly_spaced(list(coco.photos), most)]
    else:
        coco = CocoFolder(source)
        people = evenly_spaced(coco.labelled_people(), most)
        pictures = [coco.rgb(person["image_id"]) for person in people]
        boxes = [[x, y, x + w, y + h] for x, y, w, h in (person["bbox"] for person in people)]
        path.with_suffix(".json").write_text(json.dumps(boxes))
    np.savez(path, *pictures)
    return len(pictures)
