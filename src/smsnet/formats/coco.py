"""COCO keypoint results."""

from typing import Any

import numpy as np

from smsnet.poses import Poses


def coco_rows(poses: Poses, image_id: int | str, category_id: int = 1) -> list[dict[str, Any]]:
    """A row a person. There is no `bbox`, since pycocotools would then take each person's area from it."""
    triples = np.dstack([poses.keypoints.astype(float).round(2), poses.scores.astype(float).round(4)])
    return [
        {
            "image_id": image_id,
            "category_id": category_id,
            "keypoints": joints.ravel().tolist(),
            "score": round(score, 6),
        }
        for joints, score in zip(triples, poses.confidence.tolist(), strict=True)
    ]
