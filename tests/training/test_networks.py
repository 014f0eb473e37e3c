"""The variants, their model files, their costs and smsnet info."""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import timm
import torch
from typer.testing import CliRunner

from smsnet import InputError, PoseEstimator
from smsnet.backends import open_backend, pytorch
from smsnet.backends.fused.backend import FusedBackend
from smsnet.cli.main import app
from smsnet.core.skeleton import COCO
from smsnet.models.catalogue import open_model
from smsnet.models.costs import count_multiply_adds, count_parameters
from smsnet.models.paper import VARIANTS, published
from smsnet.nn import blocks, load_network, to_model_file
from smsnet.nn.decoding import normalise
from smsnet.nn.storage import build_network
from smsnet.nn.tracing import trace_blocks

ARCHITECTURES = {name: {"stacks": 1, **parts} for name, parts in VARIANTS.items()} | {
    "deep": {"stacks": 1, "extractor": "deep"},
    "resnet": {"stacks": 1, "backbone": "resnet10t"},
    "teacher": {"network": "teacher", "joints": 17, "backbone": "vit_small_patch14_dinov2"},
}


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_every_variant_runs_from_its_file(name, tmp_path, astronaut):
    network = build_network("pose", ARCHITECTURES[name]).eval()
    to_model_file(network, (64, 64), COCO).write(tmp_path / "model.safetensors")
    backend = PoseEstimator(tmp_path / "model.safetensors", threads=1, exact=True).pipeline.backend
    assert isinstance(backend, FusedBackend) == (name in ("sms-net", "mobilenetv2", "deep"))
    crops = np.array(astronaut[None, ::8, ::8])
    with torch.no_grad():
        expected = network(normalise(torch.from_numpy(crops), backend.spec))[-1].numpy()
    assert expected.shape == (1, 17, 16, 16)
    np.testing.assert_allclose(backend.maps(crops), expected, atol=1e-3 * np.abs(expected).max())


@pytest.mark.parametrize("backbone", ["hf-hub:timm/resnet18.a1_in1k", "local-dir:.", "timm/resnet18", "nothing", 7])
def test_a_model_file_cannot_send_timm_anywhere(backbone, monkeypatch):
    monkeypatch.setattr(timm, "create_model", lambda *_, **__: pytest.fail("timm was asked"))
    model = open_model("tiny")
    for extra in ({"backbone": backbone}, {"pretrained": True}, {"backbone": backbone, "network": "teacher"}):
        with pytest.raises(InputError):
            load_network(replace(model, spec=replace(model.spec, architecture=model.spec.architecture | extra)))


@pytest.mark.parametrize("name", ["small", "detector"])
def test_costs_from_the_file_equal_pytorchs(name):
    model = open_model(name)
    untraced = replace(model, spec=replace(model.spec, blocks=()))
    assert count_multiply_adds(model, (256, 192)) == count_multiply_adds(untraced, (256, 192))
    assert count_parameters(model) == sum(parameter.numel() for parameter in load_network(model).parameters())


def test_published_rows_are_found_by_architecture_and_crop():
    assert published({"stacks": 4, "joints": 17}, (256, 192)).accuracy == 66.0
    assert published({"stacks": 2, "encoder": "soft-gated"}, (256, 256)).accuracy == 87.7
    assert published({"stacks": 3}, (256, 192)) is None
    assert published({"stacks": 2, "backbone": "resnet18"}, (256, 192)) is None


def test_info_needs_no_pytorch_and_counts_huge():
    code = "import sys; sys.modules['torch'] = None; from smsnet.cli.main import main; main()"
    result = subprocess.run([sys.executable, "-c", code, "info", "--json"], capture_output=True, check=True)
    huge = json.loads(result.stdout)["huge"]
    assert huge["parameters"] == sum(p.numel() for p in build_network("pose", {"stacks": 8}).parameters())
    assert huge["paper"]["parameters"] == 1_140_000


def test_deep_is_described_and_says_how_to_train_it():
    with pytest.raises(InputError, match="smsnet train DATA --size deep"):
        PoseEstimator("deep")
    facts = json.loads(CliRunner().invoke(app, ["info", "deep", "--json"]).stdout)
    assert round(facts["parameters"] / 1e6, 1) == 3.1
    assert facts["paper"] is None


def test_the_engine_leaves_blocks_of_other_dilations_to_pytorch(monkeypatch):
    monkeypatch.setattr(blocks, "DILATIONS", (1, 2, 4))
    model = to_model_file(build_network("pose", {"stacks": 1}), (64, 64), COCO)
    assert [1, 2, 4] in [block.get("dilations") for block in model.spec.blocks]
    with pytest.raises(InputError, match="no kernel"):
        open_backend(model, "pose", backend="fused")


@pytest.mark.parametrize("name", ["tiny", "detector"])
def test_a_stored_trace_reads_as_its_module_traces_today(name):
    model = open_model(name)
    assert model.spec.blocks == trace_blocks(load_network(model))


def test_a_device_that_must_take_turns_is_never_entered_twice(monkeypatch):
    monkeypatch.setitem(pytorch._TURNS, "cpu", pytorch._TURNS["mps"])
    inside, seen = [], []

    def forward(self, batch):
        inside.append(self)
        time.sleep(0.01)
        seen.append(len(inside))
        inside.pop()
        return torch.zeros(len(batch), 17, 16, 16)

    monkeypatch.setattr(pytorch.TorchBackend, "_forward", forward)
    pose, other = (open_backend("tiny", "pose", backend="torch", device="cpu") for _ in range(2))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda run: run(np.zeros((1, 64, 64, 3), np.uint8)), [pose.joints, other.maps] * 4))
    assert seen == [1] * 8


def test_pytorch_runs_each_crop_size_with_its_own_weights(astronaut):
    model, backend = open_model("tiny"), open_backend("tiny", "pose", backend="torch", device="cpu")
    assert len(backend.input_sizes) > 1
    for (height, width), network in model.by_size.items():
        crops = np.array(astronaut[None, :height, :width])
        expected = load_network(network)(normalise(torch.from_numpy(crops), network.spec))[-1].detach()
        np.testing.assert_allclose(backend.maps(crops), expected, atol=1e-3)


def test_info_shows_provenance(run_smsnet):
    assert "efficientnet_b0" in run_smsnet("info", "large").stdout
    assert "no such model" in run_smsnet("info", "enormous").stderr
