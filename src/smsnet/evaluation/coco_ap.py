"""COCO's average precision and recall, by pycocotools."""

import contextlib
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from smsnet.core.geometry import oks
from smsnet.core.poses import Poses
from smsnet.datasets import Dataset
from smsnet.formats.coco import coco_rows

KEYPOINT_FIGURES = ("AP", "AP50", "AP75", "AP-M", "AP-L", "AR", "AR50", "AR75", "AR-M", "AR-L")
Row = dict[str, Any]


def keypoint_ap(dataset: Dataset, predictions: Sequence[Poses]) -> tuple[dict[str, float | None], np.ndarray]:
    """COCO's ten figures in percent (None for a size that nobody has), and precision by (OKS threshold, recall)."""
    ranks = _ranks(dataset)
    rows = [row for rank, poses in zip(ranks, predictions, strict=True) for row in coco_rows(poses, rank)]
    scorer = _scored(dataset, rows, "keypoints")
    figures = [100 * value if value >= 0 else None for value in scorer.stats.tolist()]
    return dict(zip(KEYPOINT_FIGURES, figures, strict=True)), scorer.eval["precision"][:, :, 0, 0, 0]


def box_ap(dataset: Dataset, detections: Sequence[np.ndarray]) -> float:
    """A detector's AP in percent, from each photo's rows of x1, y1, x2, y2, score."""
    rows = [
        {"image_id": rank, "category_id": 1, "bbox": [x1, y1, x2 - x1, y2 - y1], "score": score}
        for rank, found in zip(_ranks(dataset), detections, strict=True)
        for x1, y1, x2, y2, score in np.asarray(found).tolist()
    ]
    return 100 * max(float(_scored(dataset, rows, "bbox").stats[0]), 0)


def _ranks(dataset: Dataset) -> list[int]:
    """Whole numbers in the order of the photos' ids, by which pycocotools breaks ties between scores."""
    ids = [(isinstance(photo.id, str), photo.id) for photo in dataset.photos]
    return np.argsort(sorted(range(len(ids)), key=ids.__getitem__)).tolist()


class _Scorer(COCOeval):
    def computeOks(self, image: int, category: int) -> np.ndarray | list[float]:
        """pycocotools' own table of poses by people, at once. Its loop over the pairs took half of all the time."""
        people = self._gts[image, category]
        poses = sorted(self._dts[image, category], key=lambda pose: -pose["score"])[: self.params.maxDets[-1]]
        if not people or not poses:
            return []
        found = np.array([pose["keypoints"] for pose in poses]).reshape(len(poses), 1, -1, 3)[..., :2]
        true = np.array([person["keypoints"] for person in people]).reshape(len(people), -1, 3)
        corners, sides = np.split(np.array([person["bbox"] for person in people])[:, None], 2, axis=2)
        # For someone with no labelled joint, every joint is right anywhere in a box three times their size.
        bare = true[..., 2].sum(1, keepdims=True) == 0
        places = np.where(bare[..., None], found.clip(corners - sides, corners + 2 * sides), true[..., :2])
        areas = np.array([person["area"] for person in people])
        return oks(found, places, areas, self.params.kpt_oks_sigmas, bare | (true[..., 2] > 0))


def _scored(dataset: Dataset, rows: list[Row], task: str) -> COCOeval:
    with contextlib.redirect_stdout(io.StringIO()):
        truth = _truth(dataset)
        scorer = _Scorer(truth, truth.loadRes(rows) if rows else COCO(), task)
        if task == "keypoints":
            scorer.params.kpt_oks_sigmas = np.array(dataset.require_skeleton().sigmas)
        scorer.evaluate()
        scorer.accumulate()
        scorer.summarize()
    return scorer


def _truth(dataset: Dataset) -> COCO:
    annotations: list[Row] = []
    for rank, photo in zip(_ranks(dataset), dataset.photos, strict=True):
        joints = np.dstack([photo.keypoints, photo.visibility.clip(0)])
        for person, (x1, y1, x2, y2) in enumerate(photo.boxes.tolist()):
            annotations.append(
                {
                    # pycocotools takes a match with id 0 for no match.
                    "id": len(annotations) + 1,
                    "image_id": rank,
                    "category_id": 1,
                    "bbox": [x1, y1, x2 - x1, y2 - y1],
                    "area": float(photo.areas[person]),
                    "iscrowd": int(photo.crowd[person]),
                    "keypoints": joints[person].ravel(),
                    "num_keypoints": np.count_nonzero(joints[person, :, 2]),
                }
            )
    truth = COCO()
    images = [{"id": rank} for rank in range(len(dataset))]
    truth.dataset = {"images": images, "annotations": annotations, "categories": [{"id": 1}]}
    truth.createIndex()
    return truth
