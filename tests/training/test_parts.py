"""Subjects that are no people, and the other networks that a run puts into its model's file."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

from smsnet import InputError, PoseEstimator
from smsnet.cli.main import app
from smsnet.datasets import read_dataset
from smsnet.models.model_file import ModelFile
from smsnet.training import Sources, plan_run, subject, train

from .training_runs import CPU, CTRL_C, same


def test_one_command_goes_from_labels_to_a_tracked_clip(dots, tmp_path):
    clip, out = tmp_path / "clip.avi", tmp_path / "run"
    writer = cv2.VideoWriter(str(clip), cv2.VideoWriter_fourcc(*"MJPG"), 10, (96, 96))
    for _ in range(5):
        writer.write(cv2.imread(str(dots / "images" / "0.png")))
    writer.release()
    command = ["train", dots, "--out", out, "--input-size", "64x64", "--steps", 16, "--batch-size", 8, "--threads", 1]
    command += ["--set", "head_crops=64", "--set", "validations=1", "--subjects", 1, "--track"]

    refused = CliRunner().invoke(app, [*map(str, command), "missing.mp4"])
    assert "no such file" in str(refused.exception) and not out.exists()
    result = CliRunner().invoke(app, [*map(str, command), str(clip)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    model, detector = (ModelFile.read(folder / "model.safetensors") for folder in (out, out / "detector"))
    assert list(model.parts) == ["detector"] and same(model.parts["detector"].weights, detector.weights)
    errors = json.loads((out / "results.json").read_bytes())["error_in_pixels"]
    # Within a dot's radius, which the person detector and the people's heads do not come near.
    assert errors["boxes"] == "detected" and errors["found"] == 2 and errors["median"] < 6
    rows = (out / "tracked" / "clip.csv").read_text().splitlines()
    assert len(rows) == 1 + 5 and "snout" in rows[0]


def test_a_run_stopped_in_its_detector_resumes_and_spares_a_file_put_there(plan_for, tmp_path):
    plan = plan_for(own_detector=True, steps=3)
    assert train(plan, tmp_path, CPU, CTRL_C).step == 2 and not (tmp_path / "model.safetensors").exists()
    (tmp_path / "results.json").write_text("mine")
    with pytest.raises(InputError, match="may hold your work"):
        train(plan, tmp_path, CPU)
    (tmp_path / "results.json").unlink()
    assert train(plan, tmp_path, CPU).progress == 1
    assert "detector" in ModelFile.read(tmp_path / "last.safetensors").parts


def test_a_smaller_crop_is_written_into_the_file_or_added_to_one(plan_for, tmp_path):
    settings = {"input_size": "128x64", "steps": 3, "head_crops": 0}
    plan, first = plan_for(start_from="tiny", small_size="64x64", **settings), tmp_path / "first"
    assert [train(plan, first, CPU, CTRL_C).progress < 1 for _ in range(3)] == [True, True, False]
    model = ModelFile.read(first / "model.safetensors")
    assert list(model.parts) == ["64x64"] and not ModelFile.read(first / "last.safetensors").parts
    assert PoseEstimator(model, threads=1).pipeline.backend.input_sizes == [(128, 64), (64, 64)]

    plan = plan_for(start_from=first / "last.safetensors", small_size="64x64", parts_only=True, **settings)
    train(plan, tmp_path / "second", CPU)
    added = ModelFile.read(tmp_path / "second" / "model.safetensors")
    assert same(added.weights, plan.source.weights) and list(added.parts) == ["64x64"]
    assert ModelFile.read(tmp_path / "second" / "64x64" / "last.safetensors").spec.input_size == (64, 64)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"small_size": "128x128"}, "must be smaller"),
        ({"small_size": "48x48"}, "multiples of 64"),
        ({"parts_only": True}, "Name that model"),
        ({"parts_only": True, "start_from": "tiny"}, "nothing to train"),
        ({"parts_only": True, "start_from": "tiny", "own_detector": True}, "the very joints"),
        ({"recipe": "detector", "own_detector": True}, "has no parts"),
    ],
)
def test_parts_that_make_no_sense_are_refused(plan_for, tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        train(plan_for(**settings), tmp_path / "run", CPU)
    assert not (tmp_path / "run").exists()


def test_people_keep_the_shipped_detector_whatever_their_joints_are_called(shared):
    people = read_dataset(shared / "data" / "coco-train-sample").train
    names = [f"j{index}" for index in range(17)]
    assert subject.is_person(replace(people, skeleton=people.skeleton.from_names(names)))


def test_an_animal_with_human_joint_names_gets_a_detector(make_dots):
    plan = plan_run(Sources([make_dots("dog", names=("left_knee", "right_knee", "nose"), photos=6)]))
    assert plan.recipe.own_detector and (plan.name, plan.shipped) == ("fine-tune", "small")


@pytest.mark.parametrize(("degrees", "upright"), [((0, 10, -10), True), ((0, 120, 240), False), ((90, 80, 100), False)])
def test_a_subject_that_points_any_way_or_only_sideways_has_no_way_up(dots, degrees, upright):
    labels, body = read_dataset(dots).train, np.array([[[-5, 0], [5, 0], [0, -30]]])
    turns = [cv2.getRotationMatrix2D((0, 0), angle, 1)[:, :2] for angle in degrees]
    photos = [replace(labels.photos[0], keypoints=body @ turn + 48) for turn in turns]
    assert subject.has_a_way_up(labels.with_photos(photos)) == upright
