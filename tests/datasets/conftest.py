import json

import numpy as np
import pytest
from PIL import Image


@pytest.fixture(scope="session")
def save_photo():
    def save(path, width=200, height=100, orientation=1, pixels=None):
        path.parent.mkdir(parents=True, exist_ok=True)
        exif = Image.Exif()
        exif[0x0112] = orientation
        Image.fromarray(np.zeros((height, width, 3), np.uint8) if pixels is None else pixels).save(path, exif=exif)

    return save


@pytest.fixture
def document():
    """Two 200x100 photos, each with one dog of three joints."""
    return {
        "images": [
            {"id": n, "file_name": f"{name}.jpg", "width": 200, "height": 100} for n, name in enumerate("ab", 1)
        ],
        "categories": [{"id": 1, "name": "dog", "keypoints": ["tail", "L_Paw", "R_Paw"], "skeleton": [[1, 2], [1, 3]]}],
        "annotations": [
            {
                "id": 810 + n,
                "image_id": n,
                "category_id": 1,
                "bbox": [10, 20, 100, 60],
                "area": 3000,
                "keypoints": [20, 30, 2, 100, 70, 1, 0, 0, 0],
            }
            for n in (1, 2)
        ],
    }


@pytest.fixture
def save_set(tmp_path, save_photo):
    """Writes a label file and the photos a.jpg and b.jpg, and gives the set's folder."""

    def save(document, labels="labels.json", photos="images"):
        (tmp_path / labels).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / labels).write_text(json.dumps(document))
        for name in ("a.jpg", "b.jpg"):
            save_photo(tmp_path / photos / name)
        return tmp_path

    return save
