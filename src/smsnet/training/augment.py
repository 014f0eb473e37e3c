"""Random views of labelled photos: crops for a pose network, and mosaics for the detector."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from smsnet.core.geometry import HALF_PIXEL, Size, box_areas, crop_transforms, transform_points, warp
from smsnet.core.skeleton import Skeleton
from smsnet.datasets import NOT_IN_SET, UNLABELLED, LabelledPhoto
from smsnet.training.recipes import Augmentation

X, Y, PLACE_WEIGHT, PRESENCE, PRESENCE_WEIGHT = range(5)
"""The columns of a joint's target. X and Y are fractions of the crop."""
PADDING, IGNORED, PERSON = range(3)
"""The last column of a box's target, after x1, y1, x2, y2."""
MOST_BOXES = 32
FULL_TRUST = 0.6
"""A model-labelled joint that scores this much counts as fully as one that people labelled."""

Sample = tuple[np.ndarray, np.ndarray]
ShrunkPhoto = tuple[np.ndarray, np.ndarray]
"""A photo's pixels, and the x and y factors by which they were shrunk from the labelled size."""


def milder(settings: Augmentation, strength: float = 0.6) -> Augmentation:
    """The gentler changes for the end of a run, which bring samples closer to what the model will meet."""
    # A subject that points any way does so at the end too.
    names = ("stretch", "half_body", "cutout", *(["rotation"] if settings.rotation < 180 else []))
    softened = {name: getattr(settings, name) * strength for name in names}
    return settings.model_copy(update=softened | {"scale": tuple(bound**strength for bound in settings.scale)})


def pose_sample(
    picture: ShrunkPhoto,
    photo: LabelledPhoto,
    person: int,
    skeleton: Skeleton,
    size: Size,
    settings: Augmentation,
    random: Generator,
) -> Sample:
    """An (H, W, 3) crop about one person, and their (K, 5) target."""
    points, visibility = photo.keypoints[person] + HALF_PIXEL, photo.visibility[person]
    labelled, box = visibility > UNLABELLED, photo.boxes[person].astype(np.float64)
    if random.random() < settings.half_body and labelled.sum() >= 8:
        box = _part_of_body(points[labelled], box, random)
    centre = (box[:2] + box[2:]) / 2 + (box[2:] - box[:2]) * settings.shift * random.triangular(-1, 0, 1, 2)
    linear = _random_map(settings, skeleton.can_mirror, random) * random.uniform(
        min(settings.scale), max(settings.scale)
    )
    linear *= crop_transforms(box[None], size)[0, 0, 0]
    transform = np.column_stack([linear, centre - linear @ np.divide(size[::-1], 2)])

    places = transform_points(points, cv2.invertAffineTransform(transform)) / size[::-1]
    present = labelled & ((places > 0) & (places < 1)).all(1)
    trust = 1 if photo.scores is None else np.minimum(photo.scores[person] / FULL_TRUST, 1)
    weight = np.where(labelled, trust, visibility != NOT_IN_SET) * (
        1 if photo.weights is None else photo.weights[person]
    )
    target = np.column_stack([places * present[:, None], present * weight, present, weight])
    if np.linalg.det(linear) < 0:  # Any reflection, a vertical one too, turns a left arm into a right one.
        target = target[list(skeleton.mirror)]
    return _recoloured(_view(picture, transform, size), settings, random), target.astype(np.float32)


def detector_sample(
    photos: list[tuple[ShrunkPhoto, LabelledPhoto]], size: Size, settings: Augmentation, random: Generator
) -> Sample:
    """One photo, or two side by side or one above the other, and their (MOST_BOXES, 5) target."""
    canvas, whole = np.zeros((*size, 3), np.uint8), np.array([0, 0, size[1], size[0]])
    tiles = [whole.copy() for _ in photos]
    if len(photos) == 2:
        axis = int(random.random() < 0.4)
        tiles[0][axis + 2] = tiles[1][axis] = round(whole[axis + 2] * random.uniform(0.3, 0.7))
    found = []
    for (picture, photo), (left, top, right, bottom) in zip(photos, tiles, strict=True):
        extent, tile = picture[0].shape[1::-1] / picture[1], np.array([right - left, bottom - top])
        zoom = math.exp(random.uniform(*np.log(sorted(settings.scale))))  # As often half as twice the size.
        linear = _random_map(settings, True, random) * zoom * (extent / size[::-1]).max() * math.sqrt(len(photos))
        # A close view may go anywhere in the photo.
        room = np.maximum(extent * settings.shift, (extent - np.abs(linear) @ tile) / 2)
        centre = extent / 2 + room * random.uniform(-1, 1, 2)
        transform = np.column_stack([linear, centre - linear @ tile / 2])
        canvas[top:bottom, left:right] = _view(picture, transform, (tile[1], tile[0]))
        found.append(_boxes_in_view(photo, transform, tile) + np.array([left, top, left, top, 0]))
    boxes = np.concatenate(found)
    boxes = boxes[np.argsort(-box_areas(boxes), kind="stable")[:MOST_BOXES]]
    target = np.pad(boxes, ((0, MOST_BOXES - len(boxes)), (0, 0)), constant_values=PADDING)
    return _recoloured(canvas, settings, random), target.astype(np.float32)


def _boxes_in_view(photo: LabelledPhoto, transform: np.ndarray, tile: np.ndarray) -> np.ndarray:
    corners = photo.boxes[:, [0, 1, 2, 1, 0, 3, 2, 3]].reshape(-1, 4, 2)
    corners = transform_points(corners, cv2.invertAffineTransform(transform))
    whole = np.hstack([corners.min(1), corners.max(1)])
    seen = whole.clip(0, np.tile(tile, 2))
    fair = ~photo.crowd & (box_areas(seen) > box_areas(whole) / 4) & ((seen[:, 2:] - seen[:, :2]).max(1) > 12)
    return np.column_stack([seen, np.where(fair, PERSON, IGNORED)])[box_areas(seen) > 0]


def _view(picture: ShrunkPhoto, transform: np.ndarray, size: Size) -> np.ndarray:
    pixels, shrunk_by = picture
    return warp(pixels, transform * shrunk_by[:, None], size)


def _random_map(settings: Augmentation, may_reflect: bool, random: Generator) -> np.ndarray:
    """A (2, 2) turn, stretch and flip, from the view's axes to the photo's."""
    degrees = random.uniform(-1, 1) * settings.rotation * (random.random() < settings.rotated)
    degrees += 90 * random.integers(1, 4) * (random.random() < settings.quarter_turn)
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    across, down = (-1 if random.random() < chance else 1 for chance in (settings.mirror, settings.vertical_flip))
    if not may_reflect:  # Upside down is then half a turn, which keeps left and right.
        across = down
    stretch = 1 + random.uniform(-1, 1) * settings.stretch
    return np.array([[cos, -sin], [sin, cos]]) * [across * stretch, down]


def _part_of_body(points: np.ndarray, box: np.ndarray, random: Generator) -> np.ndarray:
    """A box about the joints nearest a random one, as if the frame cut off the rest. It suits any skeleton."""
    distances = np.linalg.norm(points - points[random.integers(len(points))], axis=1)
    near = points[np.argsort(distances, kind="stable")[: round(len(points) * 0.65)]]
    low, high = near.min(0), near.max(0)
    margin = (high - low) * 0.15
    return np.concatenate([low - margin, high + margin]) if (high - low).max() > 40 else box


def _recoloured(pixels: np.ndarray, settings: Augmentation, random: Generator) -> np.ndarray:
    if random.random() < settings.colour:
        saturation = random.uniform(0.5, 1.4) * (random.random() > 0.04)
        mix = saturation * np.eye(3) + (1 - saturation) / 3 + random.uniform(-0.05, 0.05, (3, 3))
        levels = np.linspace(0, 1, 256) * random.uniform(0.65, 1.3) + random.uniform(-0.08, 0.08)
        curve = levels.clip(0, 1) ** math.exp(random.uniform(-0.3, 0.4)) * 255
        pixels = cv2.LUT(cv2.transform(pixels, mix), curve.round().astype(np.uint8))
    if random.random() < settings.cutout:
        middle, reach = random.random(2), random.uniform(0.06, 0.2, 2)
        (top, left), (bottom, right) = (np.clip([middle - reach, middle + reach], 0, 1) * pixels.shape[:2]).astype(int)
        pixels[top:bottom, left:right] = random.integers(0, 256, 3)
    return pixels
