"""Find people's joints with exported models and nothing but ONNX Runtime and NumPy.

    smsnet export --model detector --out detector.onnx
    smsnet export --model large --out pose.onnx
    python examples/onnx_only.py detector.onnx pose.onnx PICTURE.npy

The picture is an (H, W, 3) uint8 RGB array, as numpy.save writes it. One line of JSON is printed for each person.
"""

import json
import sys

import numpy as np
import onnxruntime

LEAST_SCORE, MOST_OVERLAP, BOX_MARGIN = 0.4, 0.6, 1.25


class Model:
    def __init__(self, path: str) -> None:
        self.session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
        self.description = json.loads(self.session.get_modelmeta().custom_metadata_map["smsnet"])
        self.size = np.array(self.description["input_size"][::-1])  # Width, height.

    def __call__(self, output: str, pixels: np.ndarray) -> np.ndarray:
        return self.session.run([output], {"pixels": pixels[None].astype(np.float32)})[0][0]


def cut(rgb: np.ndarray, corner: np.ndarray, step: float, size: np.ndarray) -> np.ndarray:
    """`size` pixels, `step` apart, from `corner` on: bilinear, and black outside the picture."""
    for axis, start, count in ((0, corner[1], size[1]), (1, corner[0], size[0])):
        places = start + (np.arange(count) + 0.5) * step - 0.5
        neighbours = np.floor(places).astype(int) + np.array([[0], [1]])
        weights = (1 - abs(places - neighbours)) * (neighbours >= 0) * (neighbours < rgb.shape[axis])
        rgb = sum(
            rgb.take(index, axis, mode="clip") * np.expand_dims(weight, (1 - axis, 2))
            for index, weight in zip(neighbours, weights, strict=True)
        )
    return rgb


def find_boxes(detector: Model, rgb: np.ndarray) -> list[np.ndarray]:
    """Each person's x1, y1, x2, y2."""
    picture = np.array(rgb.shape[1::-1])
    step = (picture / detector.size).max()
    rows = detector("boxes", cut(rgb, np.zeros(2), step, np.ceil(np.round(picture / step) / 32) * 32))
    rows = rows[rows[:, 4] > LEAST_SCORE]
    boxes: list[np.ndarray] = []
    for box in (rows[np.argsort(-rows[:, 4]), :4] * step).clip(0, np.tile(picture, 2)):
        if all(overlap(box, kept) <= MOST_OVERLAP for kept in boxes):
            boxes.append(box)
    return boxes


def overlap(first: np.ndarray, second: np.ndarray) -> float:
    shared = (np.minimum(first[2:], second[2:]) - np.maximum(first[:2], second[:2])).clip(0).prod()
    return shared / ((first[2:] - first[:2]).prod() + (second[2:] - second[:2]).prod() - shared)


def find_joints(pose: Model, rgb: np.ndarray, box: np.ndarray) -> dict[str, list[float]]:
    """Each joint's x, y and score, by name."""
    step = BOX_MARGIN * ((box[2:] - box[:2]) / pose.size).max()
    corner = (box[:2] + box[2:] - step * pose.size) / 2
    joints = pose("joints", cut(rgb, corner, step, pose.size))
    places = corner + joints[:, :2] * pose.size * step - 0.5
    rows = np.column_stack([places, joints[:, 2] * joints[:, 3]]).round(2).tolist()
    return dict(zip(pose.description["skeleton"]["names"], rows, strict=True))


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    detector, pose, rgb = Model(sys.argv[1]), Model(sys.argv[2]), np.load(sys.argv[3])
    for box in find_boxes(detector, rgb):
        print(json.dumps({"box": box.round(2).tolist(), "joints": find_joints(pose, rgb, box)}))
