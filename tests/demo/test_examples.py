import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from smsnet.core.skeleton import COCO

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(example, *arguments):
    result = subprocess.run([sys.executable, EXAMPLES / example, *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_the_three_squats_of_a_real_clip(shared):
    assert run("count_squats.py", shared / "data/videos/squats.mp4").endswith("Total: 3\n")


def test_supervision_draws_the_right_bones(astronaut, estimator, tmp_path):
    pytest.importorskip("supervision")
    Image.fromarray(astronaut).save(tmp_path / "photo.png")
    assert run("with_supervision.py", tmp_path / "photo.png", tmp_path / "drawn.png").endswith(": 1\n")
    shoulders = estimator(astronaut).keypoints[0, [COCO.find("left_shoulder"), COCO.find("right_shoulder")]]
    x, y = shoulders.mean(0).astype(int)
    assert (np.asarray(Image.open(tmp_path / "drawn.png"))[y - 2 : y + 3, x] == (0, 255, 0)).all(-1).any()
