import csv
import itertools
import json
import re
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from trc import TRCData

from smsnet.core.errors import InputError
from smsnet.core.poses import Poses
from smsnet.core.skeleton import COCO, FULL, MPII, Skeleton
from smsnet.formats.catalog import FORMATS, read_results
from smsnet.formats.coco import coco_rows, image_ids
from smsnet.formats.openpose import folder_name
from smsnet.formats.results import Result, Subject
from smsnet.prediction.outputs import ResultFiles
from smsnet.prediction.progress import ResultLog


def write(folder, name, frames, times=None, source="clip.mp4", most_people=None):
    path = folder / ("clip" + FORMATS[name].video)
    log = ResultLog(folder, frames[0].skeleton)
    log.cut(0)
    with closing(ResultFiles({FORMATS[name]: path}, Subject([source], log.skeleton, 10, most_people), log)) as files:
        for index, poses in enumerate(frames):
            files.write(Result(source, poses, index, times[index] if times else index / 10, 640, 480))
    return path


def numbered(skeleton):
    keypoints = np.arange(2 * len(skeleton)).reshape(1, -1, 2)
    return Poses(keypoints, np.ones((1, len(skeleton))), [(0, 0, 9, 9)], [1], skeleton)


@pytest.mark.parametrize("name", FORMATS)
def test_frames_come_back(people, tmp_path, name):
    frames = [people(1), people(), people(1, 3, shift=0.25), people(3)]
    results = read_results(write(tmp_path, name, frames))
    assert [result.index for result in results] == ([0, 2, 3] if name == "coco" else [0, 1, 2, 3])
    for result in results:
        written = frames[result.index]
        assert result.poses.skeleton == COCO
        assert result.time == (None if name == "dlc" else pytest.approx(result.index / 10))
        np.testing.assert_array_equal(result.poses.ids, written.ids)
        np.testing.assert_allclose(result.poses.keypoints, written.keypoints)
        np.testing.assert_allclose(result.poses.boxes, written.boxes)
        np.testing.assert_allclose(result.poses.scores, 1 if name == "trc" else written.scores)


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("skeleton", [FULL, MPII, Skeleton.from_names(["=tail tip", "耳, 左"])])
def test_other_skeletons_come_back(tmp_path, name, skeleton):
    (result,) = read_results(write(tmp_path, name, [numbered(skeleton)]))
    np.testing.assert_array_equal(result.poses.keypoints, numbered(skeleton).keypoints)
    assert name == "trc" or result.poses.skeleton == skeleton


def test_a_file_that_does_not_name_its_joints_needs_the_skeleton(tmp_path):
    path = tmp_path / "results.json"
    path.write_text(json.dumps(coco_rows(numbered(MPII), 7)))
    with pytest.raises(InputError, match="skeleton="):
        read_results(path)
    np.testing.assert_array_equal(read_results(path, MPII)[0].poses.keypoints, numbered(MPII).keypoints)


@pytest.mark.parametrize("name", ["json", "jsonl", "csv", "coco", "trc"])
def test_a_full_disk_leaves_the_finished_frames(people, tmp_path, disk_with_room_for, name):
    path = tmp_path / ("clip" + FORMATS[name].video)
    writer = FORMATS[name].writer(path, Subject(["clip.mp4"], COCO, 10))
    with disk_with_room_for(5000), pytest.raises(OSError, match="too large"):
        for index in itertools.count():
            writer.write(Result("clip.mp4", people(1), index, index / 10))
    assert index > 3
    assert [result.index for result in read_results(path)] == list(range(index))


def test_pandas_opens_the_tables(people, tmp_path):
    frames = [people(1, 2, unsure=["left_ankle"]), people()]
    table = pd.read_csv(write(tmp_path, "csv", frames, source="跑, é.mp4"))
    assert table.source.tolist() == ["跑, é.mp4"] * 3
    assert table.frame.tolist() == [0, 0, 1]
    assert table.id.isna().tolist() == [False, False, True]
    assert table.left_elbow_angle[0] == 90
    assert table.left_knee_angle.isna().all()
    assert pd.read_json(write(tmp_path, "jsonl", frames), lines=True).frame.tolist() == [0, 1]


def test_a_table_that_a_spreadsheet_has_rearranged_reads_the_same(people, tmp_path):
    path = write(tmp_path, "csv", [people(1, 2), people(), people(1, 2, shift=5)])
    pd.read_csv(path).sort_values("id").iloc[:, ::-1].to_csv(path, sep=";", index=False, encoding="utf-8-sig")
    results = {result.index: result.poses for result in read_results(path)}
    assert len(results[1]) == 0
    np.testing.assert_array_equal(results[2].keypoints, people(1, 2, shift=5).keypoints)


@given(st.text("=+-@\t\r\n ,;\"'a中", min_size=1))
def test_a_name_in_csv_is_never_a_formula_and_comes_back(people, tmp_path_factory, start):
    path = write(tmp_path_factory.mktemp("csv"), "csv", [people(1)], source=start + ".mp4")
    assert pd.read_csv(path).source[0].lstrip()[0] not in "=+-@"
    assert read_results(path)[0].source == start + ".mp4"


def test_openpose_has_its_own_joint_order(people, tmp_path):
    folder = write(tmp_path, "openpose", [people(1, unsure=["right_hip"])])
    document = json.loads((folder / "clip_000000.json").read_text())
    (person,) = document["people"]
    joints = np.reshape(person["pose_keypoints_2d"], (25, 3)).tolist()
    assert (document["version"], person["person_id"], person["face_keypoints_2d"]) == (1.3, [1], [])
    neck, right_shoulder, left_wrist, left_ear = [100, 60, 0.9], [80, 60, 0.9], [160, 100, 0.9], [112, 28, 0.9]
    assert [joints[place] for place in (1, 2, 7, 18)] == [neck, right_shoulder, left_wrist, left_ear]
    assert [joints[place] for place in (8, 9, *range(19, 25))] == [[0, 0, 0]] * 8


def test_trc_has_a_constant_rate_whatever_the_frames_have(people, tmp_path):
    times = [0, 0.03, 0.07, 0.25, 0.33, 0.61, 0.9, 1.0, 1.22]
    frames = [people(1, shift=100 * time, unsure=["left_eye"]) for time in times]
    markers = TRCData()
    markers.load(write(tmp_path, "trc", frames, times) / "clip_person1.trc")
    assert (markers["DataRate"], markers["NumFrames"], markers["NumMarkers"]) == (10, 13, 19)
    np.testing.assert_allclose(markers["Time"], np.arange(13) / 10)
    np.testing.assert_allclose(markers["RAnkle"], [(80 + 10 * tick, 250, 0) for tick in range(13)], atol=0.01)
    assert np.isnan(markers["LEye"]).all()


def test_openpose_carries_the_feet_in_their_places(tmp_path):
    document = json.loads((write(tmp_path, "openpose", [numbered(FULL)]) / "clip_000000.json").read_text())
    joints, own = np.reshape(document["people"][0]["pose_keypoints_2d"], (25, 3)), numbered(FULL)
    for place, name in {19: "left_big_toe", 21: "left_heel", 22: "right_big_toe", 24: "right_heel"}.items():
        assert joints[place].tolist() == [*own.joint(name)[0], 1]
    assert joints[1, :2].tolist() == ((own.joint("left_shoulder") + own.joint("right_shoulder")) / 2)[0].tolist()


@given(st.sampled_from(["", "-1s-1.5s", "-mp4", "-2", "-mp4-0s-9s"]), st.sampled_from(["", "-3", "-7s-end"]))
def test_what_is_added_to_a_name_never_changes_the_order_of_cameras(added, other):
    def last_number(name):
        return [int(number) for number in re.findall(r"\d+", name)[-1:]]

    assert last_number(folder_name("take3_cam02" + added, "take3_cam02")) == [2]
    assert last_number(folder_name("front" + added, "front")) == []
    assert folder_name("front" + added, "front") < folder_name("side" + other, "side")
    assert (folder_name("front" + added, "front") == folder_name("front" + other, "front")) == (added == other)


def test_deeplabcut_tables_open_as_its_own_do(people, tmp_path):
    frames = [people(1), people(), people(4)]
    several = pd.read_csv(write(tmp_path, "dlc", frames), header=[0, 1, 2, 3], index_col=0)
    assert several.columns.names == ["scorer", "individuals", "bodyparts", "coords"]
    np.testing.assert_array_equal(several["smsnet", "id4", "nose", "x"], [np.nan, np.nan, 700])
    one = pd.read_csv(write(tmp_path, "dlc", frames, most_people=1), header=[0, 1, 2], index_col=0)
    assert one.columns.names == ["scorer", "bodyparts", "coords"]
    assert one.index.tolist() == [0, 1, 2]
    np.testing.assert_array_equal(one["smsnet"]["nose"], [[100, 30, 0.9], [np.nan, np.nan, 0], [700, 30, 0.9]])
    pair = pd.read_csv(write(tmp_path, "dlc", [people(1)], most_people=2), header=[0, 1, 2, 3], index_col=0)
    assert pair.shape == (1, 2 * 17 * 3)


@pytest.mark.parametrize("name", ["csv", "dlc"])
@pytest.mark.parametrize(
    ("separator", "number"),
    [(";", "{}"), (";", "{:.4f}"), (",", "{}"), ("\t", "{}"), (";", "{:,.4f}")],
)
@pytest.mark.parametrize("marks", [",.", ".,"])
def test_a_table_saved_in_another_language_reads_the_same(people, tmp_path, name, separator, number, marks):
    path = write(tmp_path, name, [people(1, 7, shift=0.25), people(), people(7, shift=5)], source="1,5.mp4")
    expected = [(result.source, result.index, result.time, result.poses.to_dict()) for result in read_results(path)]

    def respelt(cell):
        is_number = re.fullmatch(r"[0-9]+\.[0-9]+", cell)
        return number.format(float(cell)).translate(str.maketrans(",.", marks)) if is_number else cell

    rows = [list(map(respelt, row)) for row in csv.reader(path.read_text().splitlines())]
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        file.write(f"sep={separator}\r\n")
        csv.writer(file, delimiter=separator).writerows(rows)
    assert [(each.source, each.index, each.time, each.poses.to_dict()) for each in read_results(path)] == expected


@pytest.mark.parametrize(
    ("names", "ids"),
    [
        ([], []),
        (["000000000139.jpg", "COCO_val2014_000000000042.jpg"], [139, 42]),
        (["a/7.jpg", "b/7.jpg"], [1, 2]),
        (["7.jpg", "me.jpg"], [1, 2]),
    ],
)
def test_image_ids(names, ids):
    assert list(image_ids(names).values()) == ids


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("jsonl", '"version":1', '"version":2', "Upgrade"),
        ("jsonl", '"people"', '"folk"', "line 1: 'people' is missing"),
        ("jsonl", '"time":0.0', '"time":NaN', "time of frame 0"),
        ("json", "\n]", "", "Expecting"),
        ("csv", "source", "file", "no 'source'"),
        ("csv", "160.0", "far", "line 2"),
        ("csv", "160.0", '"160,5"', "line 2.*decimal mark"),
        ("coco", "160.0", "null", "row 1: keypoints"),
        ("dlc", "likelihood", "z", "labels and not results"),
    ],
)
def test_a_damaged_file_is_named_with_its_cause(people, tmp_path, name, old, new, cause):
    path = write(tmp_path, name, [people(1)])
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=f"{path.name}.*{cause}"):
        read_results(path)
