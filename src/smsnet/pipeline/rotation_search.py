"""When to look again for people who lie or are upside down, and whom to keep. The networks know upright people best."""

import numpy as np

from smsnet.core.geometry import box_areas, box_iou, box_sides, shared_areas
from smsnet.core.poses import Poses
from smsnet.pipeline.config import PipelineConfig
from smsnet.pipeline.observations import confidence


def is_worth_turning(people: Poses, detections: np.ndarray, rgb: np.ndarray, config: PipelineConfig) -> bool:
    """Whether nobody is clear, or a prominent detection lies mostly outside those who are."""
    clear = people.boxes[people.confidence > config.clear_person]
    prominent = detections[box_sides(detections) > config.prominent_side * max(rgb.shape[:2])]
    explained = shared_areas(prominent, clear).sum(1)
    return not len(clear) or bool((explained < config.explained_share * box_areas(prominent)).any())


def could_be_clearer(detections: np.ndarray, people: Poses, config: PipelineConfig) -> np.ndarray:
    """A mask of the detections that a perfect pose would put ahead of whoever is already there."""
    best_possible = confidence(detections[:, 4:5], np.ones(1))
    is_there = box_iou(detections, people.boxes) > config.rival_iou
    return ~(is_there & (people.confidence + config.least_rotated_gain > best_possible)).any(1)


def clearest(boxes: np.ndarray, confidences: np.ndarray, is_turned: np.ndarray, config: PipelineConfig) -> list[int]:
    """Indices, the most confident first. A turned person and another in one place are one, and the clearer stays."""
    is_inside = shared_areas(boxes, boxes) > config.piece_share * box_areas(boxes)[:, None]
    is_a_piece = is_inside & (confidences[:, None] < config.clear_person)
    rivals = ((box_iou(boxes, boxes) > config.rival_iou) | is_a_piece) & (is_turned | is_turned[:, None])
    kept: list[int] = []
    for index in np.argsort(config.least_rotated_gain * is_turned - confidences, kind="stable").tolist():
        if not rivals[index, kept].any():
            kept.append(index)
    return sorted(kept, key=lambda index: -confidences[index])
