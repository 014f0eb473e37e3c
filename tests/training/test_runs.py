"""Whole runs: learning, starting from a model, and which model is kept."""

import json
import time

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from smsnet import InputError, PoseEstimator
from smsnet.models.catalogue import open_model
from smsnet.models.model_file import ModelFile
from smsnet.nn import load_network
from smsnet.training import Callbacks, plan_run, train
from smsnet.training.comparison import compare
from smsnet.training.cpu.network import has_kernels
from smsnet.training.initial_model import initial_model
from smsnet.training.mixture import Sources
from smsnet.training.validation import Score, is_worth_keeping

from .training_runs import CPU, same, weights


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


def test_a_backbone_that_does_not_fit_is_refused(plan_for, tmp_path):
    with pytest.raises(InputError, match="does not fit"):
        train(plan_for(backbone="swin_tiny_patch4_window7_224"), tmp_path, CPU)


def test_a_time_budget_ends_the_run(plan_for, tmp_path):
    slow = Callbacks(on_step=lambda *_: time.sleep(0.2))
    state = train(plan_for(steps=10_000, minutes=0.005), tmp_path, CPU, slow)
    assert state.progress == 1 and state.step <= 3


def test_heads_carry_over_by_name_and_a_frozen_trunk_stays(plan_for, make_dots, tmp_path):
    sources = Sources([make_dots("mixed", names=("LWrist", "wrist.R", "snout"))])
    train(plan_for(start_from="tiny", sources=sources, steps=0, head_crops=16), tmp_path / "fitted", CPU)
    tiny = open_model("tiny", skeleton="full").weights
    fitted, head = weights(tmp_path / "fitted"), "stacks.0.heatmaps.weight"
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


def test_a_later_model_is_kept_unless_it_is_below_the_start_or_clearly_below_the_best():
    random = np.random.default_rng(0)
    people, luck = random.uniform(0.4, 0.9, 40), random.normal(0, 0.05, 40)
    first = Score(0, {"AP": 50}, list(people))
    lucky, luckier, better, worse = (
        Score(1, {"AP": ap}, list(people + sign * (luck - luck.mean()) + gain))
        for ap, sign, gain in ((51, 1, 0.002), (52, -1, 0.005), (56, 1, 0.04), (49, 1, 0))
    )
    assert is_worth_keeping(lucky, first, luckier)
    assert not is_worth_keeping(lucky, first, better)
    assert not is_worth_keeping(worse, first, first)
    start, tuned = Score(0, {"AP": 0}, [0.1, 0.092]), Score(400, {"AP": 0}, [0.58, 0.088])
    assert is_worth_keeping(tuned, start, start)


def test_twenty_photos_give_the_tuned_model_and_no_stale_part(make_dots, tmp_path):
    labels = make_dots("twenty", names=("left_wrist", "right_wrist", "nose"), photos=20)
    changes = {"input_size": "64x64", "steps": 12, "validations": 1, "own_detector": False, "batch_size": 8}
    plan = plan_run(Sources([labels]), None, changes, "tiny")
    assert len(plan.mixture.validation) == 2 and plan.source.parts
    state = train(plan, tmp_path / "run", CPU)
    assert state.kept.step == 12 and state.kept.metrics["OKS"] > state.first.metrics["OKS"]
    assert same(weights(tmp_path / "run", "model"), weights(tmp_path / "run"))
    assert not ModelFile.read(tmp_path / "run" / "model.safetensors").parts


def test_heads_start_from_whichever_shipped_skeleton_has_them(plan_for, make_dots):
    plan = plan_for(start_from="tiny", sources=Sources([make_dots("feet", names=("LHeel", "pelvis", "nose"))]))
    start = initial_model(plan.recipe, plan.mixture, plan.source, resuming=False)
    full, mpii = (open_model("tiny", skeleton=name).weights["stacks.0.heatmaps.weight"] for name in ("full", "mpii"))
    assert not start.fresh_joints
    np.testing.assert_array_equal(start.network.stacks[0].heatmaps.weight.detach(), [full[17], mpii[6], full[0]])


def test_deep_learns_on_the_fused_kernels_and_runs_on_the_engine(plan_for, tmp_path):
    losses = []
    train(plan_for(stacks="deep", steps=10), tmp_path, CPU, Callbacks(on_step=lambda _, loss: losses.append(loss)))
    assert losses[-1] < losses[0] - 0.1
    model = ModelFile.read(tmp_path / "last.safetensors")
    assert model.spec.architecture["extractor"] == "deep" and has_kernels(load_network(model), model.spec.blocks)
    assert len(PoseEstimator(model, threads=1, backend="fused").skeleton) == 3


def test_variants_are_tabulated_over_seeds(plan_for, tmp_path):
    table = compare(plan_for(steps=1), ["sms-net", "soft-gated"], ["tiny"], 2, tmp_path, CPU, Callbacks())
    rows = json.loads((tmp_path / "comparison.json").read_bytes())["rows"]
    assert [(row["variant"], len(row["runs"]["AP"])) for row in rows] == [("sms-net", 2), ("soft-gated", 2)]
    assert rows[1]["parameters"] > 3 * rows[0]["parameters"]
    assert table.count("+/-") == 8
    assert not same(*(weights(tmp_path / f"sms-net-1-stacks-seed-{seed}") for seed in (0, 1)))
