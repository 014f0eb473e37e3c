"""What the labels show of their subject, and the settings that follow from it."""

import numpy as np

from smsnet.core.geometry import Size, box_areas, box_iou, box_sides
from smsnet.core.skeleton import FULL, MPII
from smsnet.datasets import UNLABELLED, Dataset, LabelledPhoto
from smsnet.estimator import PoseEstimator

SURVEYED_PHOTOS, MEASURED_PHOTOS = 20, 500
CLEAR_POSE = 0.5
LEAST_FOUND, LEAST_FOUND_BY_HUMAN_NAMES = 0.5, 0.2
"""The share of subjects that must be taken for people. It is 0.74 on COCO's photos, and 0 on a mouse's."""
UPRIGHT = 0.85
"""The mean cosine to the vertical, of the line between some two joints, above which a subject has a way up.

It is high because a few labelled frames often show an animal going one way round its arena."""
WIDE = 1.2
SMALL_SUBJECT = 200
"""Pixels. With its margin, a box up to this has little more detail than a crop of 192."""
DETECTED_SIDE = 56
"""Pixels of the detector's input for a typical subject, which is seven cells."""
DETECTOR_SIDES = 192, 640


def is_person(dataset: Dataset) -> bool:
    """Whether the shipped models take the labelled subjects for people. Names alone cannot tell: a dog has knees."""
    if dataset.format == "mpii":
        return True
    estimator = PoseEstimator("small", threads=1)

    def finds_largest(photo: LabelledPhoto) -> bool:
        boxes, poses = photo.boxes[photo.posed], estimator(photo.read())
        overlaps = box_iou(boxes[[box_areas(boxes).argmax()]], poses.boxes)[0]
        return bool(((overlaps > 0.5) & (poses.confidence > CLEAR_POSE)).any())

    found = np.mean([finds_largest(photo) for photo in _spread(dataset, SURVEYED_PHOTOS)])
    human = all(FULL.get(name) is not None or MPII.get(name) is not None for name in dataset.require_skeleton().names)
    return bool(found >= (LEAST_FOUND_BY_HUMAN_NAMES if human else LEAST_FOUND))


def has_a_way_up(dataset: Dataset) -> bool:
    """False for an animal that is filmed from above or below, and so points any way."""
    photos, skeleton = _spread(dataset, MEASURED_PHOTOS), dataset.require_skeleton()
    sums = np.zeros((2, len(skeleton), len(skeleton)))
    for photo in photos:
        row = photo.posed.argmax()
        lines, labelled = photo.keypoints[row, :, None] - photo.keypoints[row], photo.visibility[row] > UNLABELLED
        both = labelled[:, None] & labelled
        sums += both * lines[..., 1] / np.linalg.norm(lines, axis=2).clip(1e-6), both
    sums[0, range(len(skeleton)), skeleton.mirror] = 0  # From ear to ear is never up.
    return bool((sums[0] / sums[1].clip(max(len(photos) / 4, 1))).max() > UPRIGHT)


def crop_size(dataset: Dataset) -> Size:
    """A crop of the subject's own shape."""
    boxes = np.concatenate([photo.boxes[photo.posed] for photo in _spread(dataset, MEASURED_PHOTOS)])
    shape = np.median((boxes[:, 2] - boxes[:, 0]) / (boxes[:, 3] - boxes[:, 1]))
    if has_a_way_up(dataset) and not 1 / WIDE < shape < WIDE:
        return (192, 256) if shape > 1 else (256, 192)
    return (192, 192) if np.median(box_sides(boxes)) <= SMALL_SUBJECT else (256, 256)


def detector_size(dataset: Dataset) -> Size:
    """The least input in which all but the smallest tenth of the subjects are clear."""
    photos = _spread(dataset, MEASURED_PHOTOS)
    shares = [box_sides(photo.boxes[photo.posed]) / max(photo.size or photo.read().shape) for photo in photos]
    side = np.clip(DETECTED_SIDE / np.quantile(np.concatenate(shares), 0.1), *DETECTOR_SIDES)
    return (32 * round(side / 32),) * 2


def _spread(dataset: Dataset, most: int) -> list[LabelledPhoto]:
    photos = [photo for photo in dataset.photos if photo.posed.any()]
    return photos[:: -(-len(photos) // most)]
