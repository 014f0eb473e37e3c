import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageColor

from smsnet.core.angles import angle_names, joint_angles
from smsnet.core.poses import Poses
from smsnet.core.skeleton import COCO, MPII, Skeleton
from smsnet.formats.angle_plot import LINE_COLOURS, plot_angles
from smsnet.formats.results import Result, Subject
from smsnet.formats.table import CsvWriter


def test_known_angles(people):
    angles = {name: degrees[0] for name, degrees in joint_angles(people(1)).items()}
    straight = dict.fromkeys(["left_knee", "right_knee", "left_hip", "right_hip", "right_elbow"], 180)
    expected = straight | {"left_elbow": 90, "left_shoulder": 0, "right_shoulder": 26.565, "trunk": 0}
    assert angles == pytest.approx(expected, abs=1e-3)


@given(st.floats(-180, 180), st.floats(0.1, 10))
def test_turning_the_picture_changes_only_the_trunk(people, degrees, zoom):
    poses = people(1)
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    turned = Poses(zoom * poses.keypoints @ [[cos, sin], [-sin, cos]], poses.scores, poses.boxes, [1], COCO)
    for name, angle in joint_angles(turned).items():
        assert angle == pytest.approx(abs(degrees) if name == "trunk" else joint_angles(poses)[name], abs=0.01)


@pytest.mark.parametrize(
    ("unsure", "empty"),
    [
        (["left_ankle"], {"left_knee"}),
        (["right_hip"], {"right_knee", "right_hip", "right_shoulder"}),
        (COCO.names, set(angle_names(COCO))),
    ],
)
def test_an_unsure_joint_empties_its_angles(people, unsure, empty):
    assert {name for name, angle in joint_angles(people(1, unsure=unsure)).items() if np.isnan(angle[0])} == empty


def test_other_skeletons_have_the_angles_that_their_joints_allow():
    assert angle_names(MPII) == angle_names(COCO)
    assert angle_names(Skeleton.from_names(["LHip", "LKnee", "LAnkle"])) == ["left_knee"]
    assert angle_names(Skeleton.from_names(["snout", "tail"])) == []


@pytest.mark.parametrize(("middle", "has_gap"), [((1,), False), ((), True)])
def test_the_plot_has_a_gap_only_where_the_person_is_away(people, tmp_path, middle, has_gap):
    writer = CsvWriter(tmp_path / "a.csv", Subject(["a"], COCO, 1))
    for second in range(9):
        writer.write(Result("a", people(*middle) if 3 <= second <= 5 else people(1), second, second))
    assert plot_angles(tmp_path / "a.csv", tmp_path / "a.png")
    plots = np.asarray(Image.open(tmp_path / "a.png").convert("RGB"))[:-40]  # The legend lies below.
    has_line = (plots == ImageColor.getrgb(LINE_COLOURS["left"])).all(-1).any(0)
    assert has_line.sum() > 500
    assert (np.diff(np.flatnonzero(has_line)).max() > 400) == has_gap


def test_no_angles_make_no_plot(people, tmp_path):
    CsvWriter(tmp_path / "a.csv", Subject(["a"], COCO, 1)).write(Result("a", people(), 0, 0))
    assert not plot_angles(tmp_path / "a.csv", tmp_path / "a.png")
    assert not (tmp_path / "a.png").exists()
