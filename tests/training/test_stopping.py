"""Runs that are stopped, resumed, or shared among processes, and the folder that they must not lose."""

import os
import re
import signal
import subprocess
import sys
import tarfile
from dataclasses import replace
from pathlib import Path
from subprocess import PIPE

import numpy as np
import pytest
import torch

from smsnet.core.errors import InputError, SmsnetError
from smsnet.training import Callbacks, Machine, Sources, plan_run, train
from smsnet.training.folder import RunFolder

from .training_runs import CPU, CTRL_C, same, weights

ROOT = Path(__file__).parents[2]
SMALL = ["--stacks", "1", "--input-size", "64x64", "--set", "pretrained=false", "--no-detector"]
SMALL += ["--device", "cpu", "--threads", "1"]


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
    assert train(plan, tmp_path / "broken", CPU, CTRL_C).step == 2
    assert train(plan, tmp_path / "broken", CPU).progress == 1
    assert same(weights(tmp_path / "whole"), weights(tmp_path / "broken"))


def test_the_command_outlives_a_signal_to_its_group_and_a_kill(plan_for, dots, tmp_path):
    plan, out = plan_for(steps=24, validations=6), tmp_path / "stopped"
    command = [sys.executable, "-m", "smsnet", "train", dots, "--out", out, *SMALL]
    command += ["--steps", "24", "--batch-size", "8", "--set", "validations=6"]
    with subprocess.Popen([*command, "--workers", "2"], stderr=PIPE, text=True, start_new_session=True) as process:
        next(line for line in process.stderr if line.startswith("Step 4:"))
        os.killpg(process.pid, signal.SIGTERM)
        said = process.stderr.read()
    assert process.returncode == 130 and "Traceback" not in said
    assert f"Stopped after step {RunFolder(out).load().state.step}." in said
    with subprocess.Popen(command, stderr=PIPE, text=True) as process:
        next(line for line in process.stderr if line.startswith("Step "))
        process.kill()
    assert 4 < RunFolder(out).load().state.step < 24
    train(plan, out, CPU)
    train(plan, tmp_path / "whole", Machine("cpu", threads=2, cache_gb=0))
    assert same(weights(tmp_path / "whole"), weights(out))
    assert same(weights(tmp_path / "whole", "model"), weights(out, "model"))


def test_the_manuals_example_finishes_where_workers_are_spawned(make_dots, tmp_path):
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs" / "training.md").read_text("utf-8"), re.DOTALL)[1]
    make_dots("my-labels", photos=4)
    (tmp_path / "example.py").write_text(
        "import multiprocessing, smsnet.training\n"
        "multiprocessing.set_start_method('spawn', force=True)\n"
        "smsnet.training.Machine.chosen_workers = lambda *_: 1  # as for a GPU\n"
        + example.replace("800", '2, "input_size": "64x64", "own_detector": False, "head_crops": 0')
    )
    result = subprocess.run([sys.executable, "example.py"], cwd=tmp_path, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("'AP'") == 1


@pytest.mark.parametrize("room", [0, 100_000], ids=["for nothing", "for all but weights"])
def test_a_full_disk_gives_a_message_and_the_run_resumes(plan_for, tmp_path, room):
    resource, plan = pytest.importorskip("resource"), plan_for(validations=2)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def fill(state, _):
        if state.step == 2:
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))

    try:
        with pytest.raises(SmsnetError, match=r"Cannot write to .*full.*goes on from the last checkpoint"):
            train(plan, tmp_path / "full", CPU, Callbacks(on_step=fill))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert RunFolder(tmp_path / "full").load().state.step == 2
    assert train(plan, tmp_path / "full", CPU).step == 4


def test_a_run_that_the_first_release_stopped_resumes(make_dots, tmp_path):
    with tarfile.open(ROOT / "tests" / "data" / "released" / "stopped-run.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    sources = Sources([make_dots("dots", names=("left_wrist", "right_wrist", "left_heel"), photos=8)])
    changes = {"input_size": "64x64", "steps": 4, "freeze": "trunk", "head_crops": 16, "validations": 1}
    out, said = tmp_path / "run", []
    stem = RunFolder(out).load().network["features.conv_stem.weight"]
    with pytest.raises(InputError, match="its start differs"):
        train(plan_run(sources, None, changes | {"stacks": 1}, "small"), out, CPU)
    state = train(plan_run(sources, None, changes, "tiny", Machine("cpu", 8)), out, CPU, Callbacks(said.append))
    assert state.step == 4 and f"Resuming {out} from step 2." in said
    np.testing.assert_array_equal(weights(out)["features.conv_stem.weight"], stem)


def test_a_run_resumes_after_its_shipped_model_and_its_machine_change(dots, tmp_path):
    changes = {"input_size": "64x64", "steps": 3, "head_crops": 0, "own_detector": False, "validations": 1}
    plan, later = (plan_run(Sources([dots]), None, changes, "tiny", Machine("cpu", cores)) for cores in (1, 4))
    assert (plan.recipe.batch_size, later.recipe.batch_size) == (16, 32)
    later = replace(later, source=replace(later.source, weights={k: v / 2 for k, v in later.source.weights.items()}))
    train(plan, tmp_path / "whole", CPU)
    assert train(plan, tmp_path / "broken", CPU, CTRL_C).step == 2
    train(later, tmp_path / "broken", CPU)
    assert same(weights(tmp_path / "whole"), weights(tmp_path / "broken"))


def test_torchrun_shares_the_cores_among_its_loaders(monkeypatch):
    monkeypatch.setattr("smsnet.training.machine.usable_cores", lambda: 32)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "4")
    assert Machine().chosen_workers(torch.device("cuda")) == 7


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
    with RunFolder(out).claimed(plan_for(steps=1)), pytest.raises(InputError, match="still going"):
        train(plan_for(steps=1), out, CPU)
    (out / "results.json").write_text("my notes")
    with pytest.raises(InputError, match="may hold your work"):
        train(plan_for(steps=1), out, CPU)
    assert (out / "results.json").read_text() == "my notes"
    (out / ".smsnet-ledger").unlink()
    (out / "checkpoint.safetensors").write_bytes(b"broken")
    with pytest.raises(InputError, match="cannot be resumed"):
        train(plan_for(steps=1), out, CPU)
    (out / "run.json").unlink()
    with pytest.raises(InputError, match="may hold your work"):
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
