"""Hand smsnet's results to supervision (pip install supervision), and draw them with its annotators.

python examples/with_supervision.py PHOTO DRAWING
"""

import sys

import numpy as np
import supervision as sv
from PIL import Image, ImageOps

import smsnet


def to_supervision(poses: smsnet.Poses) -> tuple[sv.KeyPoints, sv.Detections]:
    classes = np.zeros(len(poses), int)
    key_points = sv.KeyPoints(poses.keypoints, classes, keypoint_confidence=poses.scores, visible=poses.scores >= 0.3)
    return key_points, sv.Detections(poses.boxes, confidence=poses.confidence, class_id=classes, tracker_id=poses.ids)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    photo = ImageOps.exif_transpose(Image.open(sys.argv[1])).convert("RGB")
    poses = smsnet.PoseEstimator()(photo)
    key_points, detections = to_supervision(poses)
    edges = [(a + 1, b + 1) for a, b in poses.skeleton.edges]  # supervision counts joints from 1.

    drawing = sv.BoxAnnotator().annotate(photo, detections)
    drawing = sv.EdgeAnnotator(sv.Color.GREEN, edges=edges).annotate(drawing, key_points)
    drawing = sv.VertexAnnotator(sv.Color.WHITE).annotate(drawing, key_points)
    drawing.save(sys.argv[2])
    print(f"People drawn in {sys.argv[2]}: {len(detections)}")
