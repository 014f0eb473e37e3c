import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import av
import numpy as np
import pytest
from PIL import Image

from smsnet import Poses
from smsnet.core.skeleton import COCO

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(example, *arguments):
    result = subprocess.run([sys.executable, EXAMPLES / example, *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def with_knees(left, right):
    keypoints = np.zeros((1, 17, 2))
    for side, angle in (("left", np.radians(left)), ("right", np.radians(right))):
        keypoints[0, COCO.find(f"{side}_hip")] = 0, -50
        keypoints[0, COCO.find(f"{side}_ankle")] = 50 * np.sin(angle), -50 * np.cos(angle)
    return Poses(keypoints, np.ones((1, 17)), [[-50, -50, 50, 50]], [1], COCO)


@pytest.mark.parametrize(
    ("knees", "times"),
    [
        pytest.param([None], [], id="nobody"),
        pytest.param([(175, 175), (90, 90), None, (175, 175), (90, 90)], [1, 4], id="two squats"),
        pytest.param([(175, 175), (125, 125), (135, 135), (125, 125)], [1], id="a wobble"),
        pytest.param([(175, 175), (90, 175), (175, 175), (175, 90)], [], id="marching"),
        pytest.param([(90, 90), (175, 175)], [], id="rising from a chair"),
    ],
)
def test_what_counts_as_a_squat(knees, times):
    poses = [with_knees(*pair) if pair else Poses.empty(COCO) for pair in knees]
    frames = [SimpleNamespace(time=time, poses=people) for time, people in enumerate(poses)]
    assert list(runpy.run_path(EXAMPLES / "count_squats.py")["squat_times"](frames)) == times


def test_no_squats_where_no_legs_show(astronaut, tmp_path):
    with av.open(str(tmp_path / "still.mp4"), "w") as clip:
        stream = clip.add_stream("libx264", 5, width=512, height=512)
        for frame in [*(av.VideoFrame.from_ndarray(astronaut.copy()) for _ in range(3)), None]:
            clip.mux(stream.encode(frame))
    assert run("count_squats.py", tmp_path / "still.mp4") == "Total: 0\n"


def test_the_three_squats_of_a_real_clip(shared):
    assert run("count_squats.py", shared / "data/videos/squats.mp4").endswith("Total: 3\n")


def test_supervision_draws_the_right_bones(astronaut, estimator, tmp_path):
    pytest.importorskip("supervision")
    Image.fromarray(astronaut).save(tmp_path / "photo.png")
    assert run("with_supervision.py", tmp_path / "photo.png", tmp_path / "drawn.png").endswith(": 1\n")
    shoulders = estimator(astronaut).keypoints[0, [COCO.find("left_shoulder"), COCO.find("right_shoulder")]]
    x, y = shoulders.mean(0).astype(int)
    assert (np.asarray(Image.open(tmp_path / "drawn.png"))[y - 2 : y + 3, x] == (0, 255, 0)).all(-1).any()
