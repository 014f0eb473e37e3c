import csv
import io
import json
from dataclasses import replace

import c3d
import numpy as np
import pytest
from PIL import Image
from trc import TRCData

from smsnet import Poses, Result, Skeleton, read_results
from smsnet.core.skeleton import COCO, FULL, MPII
from smsnet.formats.results import Subject
from smsnet.formats.trc import TrcWriter
from smsnet.measurement.files import save

OWN = "=<b>arm</b>"


@pytest.fixture(scope="module")
def saved(puppet, tmp_path_factory):
    """A walk to the left on an uneven clock, with the left toe hidden for half a second."""
    times = np.delete(puppet.clock(5), [31, 77])
    footage = puppet.film(times, puppet.stride(times), yaw=180)
    footage.people[1].scores[100:115, FULL.find("left_big_toe")] = 0
    Image.new("RGB", (180, 240)).save(portrait := io.BytesIO(), "JPEG")
    footage = replace(footage, people={1: replace(footage.people[1], portrait=portrait.getvalue())})
    motion = puppet.measure(footage, height=1.7, angles={OWN: ("left_shoulder", "left_elbow", "left_wrist")})
    return motion, save(motion, tmp_path_factory.mktemp("out"))


def test_the_tables(saved):
    motion, folder = saved
    rows = list(csv.DictReader((folder / "clip-person1.csv").read_text().splitlines()))
    for column, values in [
        ("time", motion.times),
        ("left_ankle_dorsiflexion", motion.angles["left_ankle_dorsiflexion"]),
        ("'" + OWN, np.full(len(rows), 160)),
        ("neck_y_m", motion.metres[:, -1, 1]),
    ]:
        np.testing.assert_allclose([float(row[column] or "nan") for row in rows], values, atol=0.006)
    strides = list(csv.DictReader((folder / "strides.csv").read_text().splitlines()))
    assert [row["side"] for row in strides] == [each.side for each in motion.gait.strides]
    assert json.loads((folder / "summary.json").read_text())["gait"]["cadence"] == pytest.approx(100, abs=1)


def test_trc_and_c3d_hold_the_same_markers_at_a_constant_rate(saved):
    _, folder = saved
    markers, unbroken = TRCData(), TRCData()
    markers.load(folder / "clip-person1_with_gaps.trc")
    unbroken.load(folder / "clip-person1.trc")
    assert (markers["Units"], markers["NumFrames"]) == ("m", 150)
    np.testing.assert_allclose(np.diff(np.array(markers["Hip"])[:, 0]), -1 / 30, atol=0.002)
    assert np.isnan(markers["LBigToe"]).any() and np.isfinite(unbroken["LBigToe"]).all()
    with (folder / "clip-person1.c3d").open("rb") as file, pytest.warns(UserWarning, match="analog"):
        reader = c3d.Reader(file)
        points = np.array([each.copy() for _, each, _ in reader.read_frames()])
    assert [label.strip() for label in reader.point_labels] == markers["Markers"]
    toe = points[:, markers["Markers"].index("LBigToe")]
    np.testing.assert_allclose(np.where(toe[:, 3:4] < 0, np.nan, toe[:, :3] / 1000), markers["LBigToe"], atol=1e-4)


def test_the_mot_has_opensims_coordinates(saved):
    motion, folder = saved
    table = np.genfromtxt(folder / "clip-person1.mot", skip_header=7, names=True)
    assert (
        f"nRows={len(table)}\nnColumns={len(table.dtype)}\ninDegrees=yes" in (folder / "clip-person1.mot").read_text()
    )
    np.testing.assert_allclose(table["knee_angle_l"][:30], motion.angles["left_knee_flexion"][:30], atol=0.01)
    np.testing.assert_allclose(table["pelvis_rotation"], 180)


def test_the_report_needs_no_other_file_and_keeps_text_as_text(saved):
    page = (saved[1] / "report.html").read_text()
    assert page.count(' src="') == page.count(' src="data:') > 10
    assert "&lt;b&gt;arm" in page and OWN not in page


def test_an_edited_folder_is_kept(puppet, tmp_path, saved):
    motion = replace(saved[0], angles={}, gait=None)
    first = save(motion, tmp_path)
    assert save(motion, tmp_path) == first
    (first / "notes.txt").write_text("mine")
    assert save(motion, tmp_path) != first and (first / "notes.txt").exists()


@pytest.mark.parametrize(
    ("skeleton", "markers"),
    [
        (COCO, {"Nose", "LKnee", "Neck", "Hip"}),
        (FULL, {"Head", "Neck", "Hip", "RHeel", "LBigToe"}),
        (MPII, {"Head", "Neck", "Hip", "RAnkle"}),
        (Skeleton.from_names(["snout", "leftear"]), {"snout", "leftear"}),
    ],
)
def test_predict_writes_pose2sims_names_and_reads_them_back(tmp_path, skeleton, markers):
    points = np.arange(2.0 * len(skeleton)).reshape(1, -1, 2)
    poses = Poses(points, np.ones((1, len(skeleton))), [[0, 0, 9, 9]], [1], skeleton)
    TrcWriter(tmp_path / "a_trc", Subject(["a"], skeleton, 10)).write(Result("a", poses, 0, 0.0))
    assert markers <= set((tmp_path / "a_trc/a_person1.trc").read_text().splitlines()[3].split())
    (back,) = read_results(tmp_path / "a_trc")
    assert back.poses.skeleton == skeleton
    np.testing.assert_array_equal(back.poses.keypoints, points)
