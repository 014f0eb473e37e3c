import json
from unittest.mock import patch

import cv2
import numpy as np
import pytest

COLOURS = [(255, 0, 0), (0, 255, 0), (0, 0, 255)]


def write_dots(folder, names=("left_paw", "right_paw", "snout"), photos=24, seed=0):
    """COCO labels for pictures of one "animal", whose joints are a red, a green and a blue dot."""
    random, images, annotations = np.random.default_rng(seed), [], []
    (folder / "images").mkdir(parents=True)
    for index in range(photos):
        picture = random.integers(0, 60, (96, 96, 3), np.uint8)
        points = (np.array([[30, 62], [66, 62], [48, 30]]) + random.integers(-9, 10, (3, 2))).tolist()
        for point, colour in zip(points, COLOURS, strict=True):
            cv2.circle(picture, point, 6, colour, -1)
        cv2.imwrite(str(folder / "images" / f"{index}.png"), picture[..., ::-1])
        images.append({"id": index, "file_name": f"{index}.png", "width": 96, "height": 96})
        joints = {"keypoints": [value for point in points for value in (*point, 2)], "num_keypoints": 3}
        annotations.append({"id": index, "image_id": index, "category_id": 1, "bbox": [12, 12, 72, 72], **joints})
    categories = [{"id": 1, "name": "animal", "keypoints": list(names)}]
    labels = {"images": images, "annotations": annotations, "categories": categories}
    (folder / "annotations.json").write_text(json.dumps(labels))
    return folder


@pytest.fixture(scope="session")
def dots(tmp_path_factory):
    return write_dots(tmp_path_factory.mktemp("dots"))


@pytest.fixture
def make_dots(tmp_path):
    return lambda name, **options: write_dots(tmp_path / name, **options)


@pytest.fixture(scope="session")
def plan_for(dots):
    """A plan small enough to run in a second or two, which downloads nothing."""
    from smsnet.training import Machine, Sources, plan_run

    def plan(recipe=None, start_from=None, sources=None, **changes):
        small = {"stacks": 1, "input_size": "64x64", "steps": 4, "batch_size": 8, "pretrained": False, "validations": 1}
        with patch("smsnet.training.subject.is_person", return_value=True):
            return plan_run(sources or Sources([dots]), recipe, small | changes, start_from, Machine("cpu", threads=1))

    return plan
