"""Whole runs: learning, resuming, starting from a model, and the commands."""

import json
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from smsnet import InputError, PoseEstimator
from smsnet.models.catalogue import open_model
from smsnet.models.model_file import ModelFile
from smsnet.training.comparison import compare
from smsnet.training.folder import RunFolder
from smsnet.training.loop import Listener, train
from smsnet.training.mixture import Sources
from smsnet.training.plan import Machine
from smsnet.training.validation import Score, is_worth_keeping

CPU = Machine("cpu", threads=1)
SMALL = ["--stacks", "1", "--input-size", "64x64", "--set", "pretrained=false", "--device", "cpu", "--threads", "1"]


def weights(out, name="last"):
    return ModelFile.read(out / f"{name}.safetensors").weights


def same(first, second):
    return all(np.array_equal(value, second[name]) for name, value in first.items())


def test_a_run_learns_from_nothing_and_leaves_its_files(plan_for, make_dots, dots, tmp_path):
    sources, out = Sources([dots], validation=make_dots("unseen", photos=10, seed=1)), tmp_path / "run"
    state = train(plan_for(sources=sources, steps=60, **{"augment.mirror": 0, "augment.colour": 0}), out, CPU)
    assert state.history[0]["AP"] < 5 and state.kept.value > 60
    poses = PoseEstimator(out / "model.safetensors", threads=1)(dots / "images" / "0.png", boxes=[[12, 12, 84, 84]])
    assert poses.skeleton.names == ("left_paw", "right_paw", "snout")
    losses = EventAccumulator(str(out / "tensorboard")).Reload().Scalars("train/loss")
    assert losses[-1].value < losses[0].value
    assert (out / "samples.jpg").stat().st_size
    assert json.loads((out / "results.json").read_bytes())["steps"] == 60


@pytest.mark.parametrize(
    "settings",
    [
        {"batch_size": 6},
        {"recipe": "detector"},
        {"recipe": "teacher", "backbone": "vit_tiny_patch16_224", "batch_size": 2},
    ],
    ids=["autograd", "detector", "teacher"],
)
def test_ctrl_c_and_resume_follows_the_same_course(plan_for, tmp_path, settings):
    plan = plan_for(**settings)
    train(plan, tmp_path / "whole", CPU)
    press = Listener(on_step=lambda state, _: state.step == 1 and signal.raise_signal(signal.SIGINT))
    assert train(plan, tmp_path / "broken", CPU, press).step == 2
    assert train(plan, tmp_path / "broken", CPU).progress == 1
    assert same(weights(tmp_path / "whole"), weights(tmp_path / "broken"))


def test_the_command_resumes_after_a_kill(plan_for, dots, tmp_path):
    plan, out = plan_for(steps=24, validations=6), tmp_path / "killed"
    command = [sys.executable, "-m", "smsnet", "train", dots, "--out", out, *SMALL]
    command += ["--steps", "24", "--batch-size", "8", "--set", "validations=6"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if line.startswith("Step 8:"))
        process.kill()
    assert 0 < RunFolder(out).load().state.step < 24
    train(plan, out, CPU)
    train(plan, tmp_path / "whole", Machine("cpu", threads=2, cache_gb=0))
    assert same(weights(tmp_path / "whole"), weights(out))
    assert same(weights(tmp_path / "whole", "model"), weights(out, "model"))


def test_two_processes_follow_the_course_of_one(plan_for, dots, tmp_path):
    launch = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
    command = [*launch, "--nproc-per-node", "2", "-m", "smsnet", "train", dots, "--out", tmp_path / "two", *SMALL]
    result = subprocess.run([*command, "--steps", "4", "--set", "validations=1"], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert result.stderr.count("Finished") == 1
    train(plan_for(batch_size=16), tmp_path / "one", CPU)
    assert same(weights(tmp_path / "one"), weights(tmp_path / "two"))


def test_a_folder_is_never_taken_by_another_run(plan_for, make_dots, tmp_path):
    out = tmp_path / "run"
    train(plan_for(steps=1), out, CPU)
    before = (out / "model.safetensors").read_bytes()
    with pytest.raises(InputError, match="its steps is 1, not 2"):
        train(plan_for(steps=2), out, CPU)
    with pytest.raises(InputError, match="its data differs"):
        train(plan_for(steps=1, sources=Sources([make_dots("other", seed=2)])), out, CPU)
    with RunFolder(out).claimed(plan_for(steps=1).identity()), pytest.raises(InputError, match="in use"):
        train(plan_for(steps=1), out, CPU)
    (out / "checkpoint.safetensors").write_bytes(b"broken")
    with pytest.raises(InputError, match="cannot be resumed"):
        train(plan_for(steps=1), out, CPU)
    (out / "run.json").unlink()
    with pytest.raises(InputError, match="would be overwritten"):
        train(plan_for(steps=1), out, CPU)
    assert (out / "model.safetensors").read_bytes() == before


def test_a_broken_photo_stops_the_run_before_it_writes(plan_for, make_dots, tmp_path):
    folder = make_dots("cut")
    plan = plan_for(sources=Sources([folder]))
    photo = plan.mixture.sets[0].photos[3].path
    photo.write_bytes(photo.read_bytes()[:2000])
    with pytest.raises(InputError, match=photo.name):
        train(plan, tmp_path / "run", CPU)
    assert not (tmp_path / "run").exists()


def test_a_backbone_that_does_not_fit_is_refused(plan_for, tmp_path):
    with pytest.raises(InputError, match="does not fit"):
        train(plan_for(backbone="swin_tiny_patch4_window7_224"), tmp_path, CPU)


def test_a_time_budget_ends_the_run(plan_for, tmp_path):
    slow = Listener(on_step=lambda *_: time.sleep(0.2))
    state = train(plan_for(steps=10_000, minutes=0.005), tmp_path, CPU, slow)
    assert state.progress == 1 and state.step <= 3


def test_heads_carry_over_by_name_and_a_frozen_trunk_stays(plan_for, make_dots, tmp_path):
    sources = Sources([make_dots("mixed", names=("LWrist", "wrist.R", "snout"))])
    train(plan_for(start_from="tiny", sources=sources, steps=0, head_crops=16), tmp_path / "fitted", CPU)
    tiny, fitted, head = open_model("tiny").weights, weights(tmp_path / "fitted"), "stacks.0.heatmaps.weight"
    np.testing.assert_array_equal(fitted[head][:2], tiny[head][[9, 10]])
    assert np.abs(fitted[head][2]).mean() > 0.01
    train(plan_for(start_from="tiny", sources=sources, freeze="trunk", head_crops=0), tmp_path / "frozen", CPU)
    frozen = weights(tmp_path / "frozen")
    assert {name.split(".")[2] for name in tiny if not np.array_equal(tiny[name], frozen[name])} == {"heatmaps"}


def test_added_stacks_train_on_frozen_ones(plan_for, make_dots, tmp_path):
    sources = Sources([make_dots("known", names=("left_wrist", "right_wrist", "nose"))])
    for steps in (0, 2):
        plan = plan_for(start_from="tiny", sources=sources, stacks=2, freeze="carried", steps=steps)
        train(plan, tmp_path / str(steps), CPU)
    before, after = weights(tmp_path / "0"), weights(tmp_path / "2")
    moved = {name.split(".")[1] for name in before if not np.array_equal(before[name], after[name])}
    assert moved == {"1"}


def test_an_unfamiliar_subject_is_learned_at_a_higher_rate_unless_one_is_given(plan_for, tmp_path):
    rates = []
    for out, changes in (("default", {}), ("given", {"learning_rate": 3e-4})):
        train(plan_for(start_from="tiny", steps=1, head_crops=0, warmup_steps=0, **changes), tmp_path / out, CPU)
        curves = EventAccumulator(str(tmp_path / out / "tensorboard")).Reload()
        rates.append(curves.Scalars("train/learning_rate")[0].value)
    assert rates == pytest.approx([1.5e-3, 3e-4])


def test_a_trained_start_is_given_up_only_for_a_clear_gain():
    random = np.random.default_rng(0)
    people, luck = random.uniform(0.4, 0.9, 40), random.normal(0, 0.05, 40)
    first = Score(0, {"AP": 50}, list(people))
    lucky, better, worse = (
        Score(1, {"AP": ap}, list(people + luck - luck.mean() + gain))
        for ap, gain in ((52, 0.005), (56, 0.04), (49, 0))
    )
    assert not is_worth_keeping(lucky, first, first, started_trained=True)
    assert is_worth_keeping(better, first, lucky, started_trained=True)
    assert is_worth_keeping(lucky, first, first, started_trained=False)
    assert not is_worth_keeping(lucky, first, better, started_trained=False)
    assert not is_worth_keeping(worse, first, first, started_trained=False)


def test_variants_are_tabulated_over_seeds(plan_for, tmp_path):
    table = compare(plan_for(steps=1), ["sms-net", "soft-gated"], ["tiny"], 2, tmp_path, CPU, Listener())
    rows = json.loads((tmp_path / "comparison.json").read_bytes())["rows"]
    assert [(row["variant"], len(row["runs"]["AP"])) for row in rows] == [("sms-net", 2), ("soft-gated", 2)]
    assert rows[1]["parameters"] > 3 * rows[0]["parameters"]
    assert table.count("+/-") == 8
    assert not same(*(weights(tmp_path / f"sms-net-1-stacks-seed-{seed}") for seed in (0, 1)))
