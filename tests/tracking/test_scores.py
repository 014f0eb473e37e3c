import json
import runpy
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

from smsnet import InputError, Poses
from smsnet.cli.main import app
from smsnet.core.skeleton import COCO
from smsnet.evaluation.tracks import POOLED, read_mot, score_tracks
from smsnet.evaluation.tracks_joints import JointTrack, limb_errors, percent_correct, read_joint_track


@pytest.fixture
def scorer():
    pytest.importorskip("trackeval")


def invoke(*arguments):
    return CliRunner().invoke(app, ["eval-tracks", *map(str, arguments)], catch_exceptions=False).stdout


def write_clip(path, frames):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 10, frames[0].shape[1::-1])
    for frame in frames:
        writer.write(frame[..., ::-1].copy())
    writer.release()


def test_one_switch_half_way_has_known_scores(scorer):
    truth = np.array([[frame, 1, 0, 0, 10, 20] for frame in range(1, 11)], float)
    split = truth + np.outer(truth[:, 0] > 5, [0, 6, 0, 0, 0, 0])
    scores = score_tracks({"split": (truth, split), "missed": (truth, truth[:0])})
    assert vars(scores["split"]) == pytest.approx({"idf1": 50, "hota": 100 * 0.5**0.5, "mota": 90, "id_switches": 1})
    assert (scores["missed"].idf1, scores[POOLED].idf1) == pytest.approx((0, 100 / 3))


def test_a_mot_file_is_read_as_saved_on_windows_without_its_ignored_rows(tmp_path):
    (path := tmp_path / "gt.txt").write_bytes(
        b"\xef\xbb\xbf1, 4, 10, 20, 5, 8, 1, 1, 1\r\n\r\n1,5,0,0,9,9,0,7,1\r\n,,,\r\n"
    )
    assert read_mot(path, truth=True).tolist() == [[1, 4, 10, 20, 15, 28]]
    assert len(read_mot(path)) == 2


@pytest.mark.parametrize("line", ["frame,id,x,y,w,h", "2;1;0;0;5;5", "0,1,0,0,5,5", "2,1,0,0,nan,5", "1,1,0,0,5,5"])
def test_a_bad_line_is_named(tmp_path, line):
    (path := tmp_path / "gt.txt").write_text(f"1,1,0,0,5,5\n{line}\n")
    with pytest.raises(InputError, match=r"gt\.txt, line 2"):
        read_mot(path)


def test_joint_errors_are_of_the_nearest_pose_and_count_missed_frames():
    joints = np.linspace((0, 0), (10, 100), 17)
    visible = np.ones((2, 17), bool)
    visible[0, COCO.find("left_elbow")] = False
    poses = Poses([joints + 50, joints + np.array([3, 4])], np.ones((2, 17)), np.ones((2, 4)), [1, 1], COCO)
    errors = limb_errors(JointTrack(COCO, np.array([joints] * 2), visible), [poses, poses[:0]])
    assert errors[0, 1:] == pytest.approx(0.05) and percent_correct(errors) == pytest.approx(100 * 7 / 15)


@pytest.mark.parametrize("text", ["", "[]", '{"names": ["a"], "keypoints": [[[1, 2, 3]]], "visible": [[1]]}'])
def test_bad_joint_labels_are_refused(tmp_path, text):
    (path := tmp_path / "clip.json").write_text(text)
    with pytest.raises(InputError, match=r"clip\.json: expected"):
        read_joint_track(path)


def test_the_command_scores_a_motchallenge_folder_and_its_own_results_alike(scorer, estimator, astronaut, tmp_path):
    home, poses = tmp_path / "data/walk", estimator(astronaut)[0]
    for folder in "gt", "img1":
        (home / folder).mkdir(parents=True)
    for frame in 1, 2:
        cv2.imwrite(str(home / f"img1/{frame}.png"), astronaut[..., ::-1])
    x1, y1, x2, y2 = poses.boxes[0]
    (home / "gt/gt.txt").write_text("".join(f"{frame},7,{x1},{y1},{x2 - x1},{y2 - y1},1\n" for frame in (1, 2)))
    with pytest.raises(InputError, match="frameRate"):
        invoke(home)
    (home / "seqinfo.ini").write_text("[Sequence]\nframeRate=10\n")
    write_clip(home.with_name("still.avi"), [astronaut] * 2)
    face = {"names": COCO.names[:7], "keypoints": [poses.keypoints[0, :7].tolist()] * 2, "visible": [[1] * 7] * 2}
    home.with_name("still.json").write_text(json.dumps(face))

    figures = json.loads(invoke(home.parent, "--json", "--threads", 1, "--results", tmp_path / "out"))
    assert figures["sequences"]["walk"]["idf1"] == 100
    assert figures["joints"] == {"clips": 1, "tracked": 100, "frame_by_frame": 100}
    assert invoke(home.parent, "--predictions", tmp_path / "out").splitlines()[1].split()[:2] == ["walk", "100.0"]

    (home / "img1/2.png").unlink()
    with pytest.raises(InputError, match="labels 2 frames"):
        invoke(home)


def test_identities_on_a_real_street_are_better_than_the_first_releases(scorer, shared):
    figures = json.loads(invoke(shared / "data/tracks/TUD-Stadtmitte", "--json", "--threads", 1))
    assert figures["sequences"][POOLED]["idf1"] > 69.8


def test_the_camera_example_follows_a_person(astronaut, tmp_path, monkeypatch, capsys):
    write_clip(clip := tmp_path / "clip.avi", [astronaut] * 3)
    monkeypatch.setattr(sys, "argv", ["", str(clip)])
    runpy.run_path(Path(__file__).parents[2] / "examples/own_camera_loop.py")
    assert capsys.readouterr().out.count("person 1: nose at 22") == 3
