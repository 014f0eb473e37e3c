"""When to look again for people who lie or are upside down, and whom to keep. The networks know upright people best."""

import numpy as np

from smsnet.core.geometry import box_areas, box_iou, box_sides, shared_areas
from smsnet.core.poses import Poses
from smsnet.pipeline.observations import confidence

LEAST_TURNED_BOX = 0.5
LEAST_TURNED_CONFIDENCE = 0.55
"""Both are above the bars for upright people, since three more looks are three more chances to be wrong."""
CLEAR_PERSON = 0.6
_PROMINENT = 0.3
"""A share of the picture's longer side."""
_SAME_PERSON = 0.4
_LEAST_GAIN = 0.05


def is_worth_turning(people: Poses, detections: np.ndarray, rgb: np.ndarray) -> bool:
    """Whether nobody is clear, or a prominent detection lies mostly outside those who are."""
    clear = people.boxes[people.confidence > CLEAR_PERSON]
    prominent = detections[box_sides(detections) > _PROMINENT * max(rgb.shape[:2])]
    return not len(clear) or bool((shared_areas(prominent, clear).sum(1) < 0.3 * box_areas(prominent)).any())


def could_be_clearer(detections: np.ndarray, people: Poses) -> np.ndarray:
    """A mask of the detections that a perfect pose would put ahead of whoever is already there."""
    best_possible = confidence(detections[:, 4:5], np.ones(1))
    is_there = box_iou(detections, people.boxes) > _SAME_PERSON
    return ~(is_there & (people.confidence + _LEAST_GAIN > best_possible)).any(1)


def clearest(boxes: np.ndarray, confidences: np.ndarray, is_turned: np.ndarray) -> list[int]:
    """Indices, the most confident first. A turned person and another in one place are one, and the clearer stays."""
    is_a_piece = (shared_areas(boxes, boxes) > 0.6 * box_areas(boxes)[:, None]) & (confidences[:, None] < CLEAR_PERSON)
    rivals = ((box_iou(boxes, boxes) > _SAME_PERSON) | is_a_piece) & (is_turned | is_turned[:, None])
    kept: list[int] = []
    for index in np.argsort(_LEAST_GAIN * is_turned - confidences, kind="stable").tolist():
        if not rivals[index, kept].any():
            kept.append(index)
    return sorted(kept, key=lambda index: -confidences[index])
