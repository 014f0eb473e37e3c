"""How often a photo's largest person is found once the photo is turned, darkened, cut or lost in a 4K frame.

python benchmarks/hard_photos.py COCO_FOLDER [--model large] [--photos 60]
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

import smsnet
from smsnet.core.geometry import oks
from smsnet.core.skeleton import COCO
from smsnet.datasets import read_for_evaluation

FOUND = 0.5
"""The least OKS."""


class Subject(NamedTuple):
    rgb: np.ndarray
    box: np.ndarray
    joints: np.ndarray
    is_labelled: np.ndarray
    area: float


def subjects(coco: Path) -> Iterator[Subject]:
    for photo in read_for_evaluation(coco, None, need_photos=True).photos:
        if photo.posed.any():
            row = int((photo.areas * photo.posed).argmax())
            box, is_labelled = photo.boxes[row], photo.visibility[row] > 0
            if is_labelled.sum() >= 12 and box[3] - box[1] >= max(200, box[2] - box[0]):
                yield Subject(photo.read(), box, photo.keypoints[row], is_labelled, float(photo.areas[row]))


def turned(quarters: int, subject: Subject) -> Subject:
    rgb, joints = subject.rgb, subject.joints
    for _ in range(quarters):
        rgb, joints = np.rot90(rgb), np.column_stack([joints[:, 1], rgb.shape[1] - 1 - joints[:, 0]])
    return subject._replace(rgb=rgb, joints=joints)


def dark(subject: Subject) -> Subject:
    return subject._replace(rgb=subject.rgb // 5)


def back_lit(subject: Subject) -> Subject:
    """Dim around the person's limbs, and washed out elsewhere."""
    body, thickness = np.zeros(subject.rgb.shape[:2], np.float32), round(subject.area**0.5 / 3)
    for edge in map(list, COCO.edges):
        if subject.is_labelled[edge].all():
            cv2.line(body, *subject.joints[edge].round().astype(int).tolist(), 1, thickness)
    body = cv2.GaussianBlur(body, (0, 0), thickness / 4)[..., None]
    return subject._replace(rgb=(body * subject.rgb * 0.25 + (1 - body) * (subject.rgb * 0.5 + 127)).astype(np.uint8))


def cut_at_the_waist(subject: Subject) -> Subject:
    waist = round(float(subject.box[1] + subject.box[3]) / 2)
    return subject._replace(rgb=subject.rgb[:waist], is_labelled=subject.is_labelled & (subject.joints[:, 1] < waist))


def small_in_4k(subject: Subject) -> Subject:
    scale = 200 / float(subject.box[3] - subject.box[1])
    small = cv2.resize(subject.rgb, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    frame, (left, top) = np.full((2160, 3840, 3), 128, np.uint8), (1500, 700)
    frame[top : top + small.shape[0], left : left + small.shape[1]] = small
    return subject._replace(rgb=frame, joints=subject.joints * scale + (left, top), area=subject.area * scale**2)


def lying_beside_someone(subject: Subject) -> Subject:
    lying = turned(1, subject)
    height = max(len(lying.rgb), len(subject.rgb))
    halves = [np.pad(half, ((0, height - len(half)), (0, 0), (0, 0))) for half in (lying.rgb, subject.rgb)]
    return lying._replace(rgb=np.hstack(halves))


CHANGES: dict[str, Callable[[Subject], Subject]] = {
    "as it is": partial(turned, 0),
    "lying": partial(turned, 1),
    "upside down": partial(turned, 2),
    "a fifth as bright": dark,
    "back-lit": back_lit,
    "cut off at the waist": cut_at_the_waist,
    "200 pixels tall in a 4K frame": small_in_4k,
    "lying beside someone upright": lying_beside_someone,
}


def is_found(estimator: smsnet.PoseEstimator, subject: Subject) -> bool:
    found = estimator(subject.rgb).keypoints
    return bool((oks(found, subject.joints, subject.area, COCO.sigmas, subject.is_labelled) >= FOUND).any())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("coco", type=Path)
    parser.add_argument("--model", default="large")
    parser.add_argument("--photos", type=int, default=60)
    arguments = parser.parse_args()
    estimator = smsnet.PoseEstimator(arguments.model)
    chosen = list(islice(subjects(arguments.coco), arguments.photos))
    print(f"| The person, in {len(chosen)} photos | Found |\n|---|---|")
    for name, change in CHANGES.items():
        print(f"| {name} | {np.mean([is_found(estimator, change(each)) for each in chosen]):.0%} |", flush=True)


if __name__ == "__main__":
    main()
