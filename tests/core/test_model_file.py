import json
from dataclasses import replace

import numpy as np
import pytest
from safetensors.numpy import save_file

from smsnet import InputError, PoseEstimator
from smsnet.models.catalogue import SHIPPED, open_model
from smsnet.models.model_file import METADATA_KEY, ModelFile


@pytest.fixture(scope="module")
def tiny():
    return open_model("tiny")


def test_a_model_comes_back_as_it_was_written(tiny, tmp_path):
    tiny.write(tmp_path / "model.safetensors")
    back = ModelFile.read(tmp_path / "model.safetensors")
    assert back.spec == tiny.spec
    np.testing.assert_equal(back.weights, tiny.weights)


def test_a_file_carries_its_detector_and_weights_for_other_crops(tiny, tmp_path, astronaut):
    blind = open_model("detector")
    blind.weights["output.bias"][0] = -100
    small = replace(tiny, spec=replace(tiny.spec, input_size=(128, 128)), parts={})
    replace(tiny, parts={"detector": blind, "128x128": small}).write(tmp_path / "model.safetensors")
    estimator = PoseEstimator(tmp_path / "model.safetensors")
    assert estimator.pipeline.backend.input_sizes == [(256, 192), (128, 128)]
    assert len(estimator(astronaut)) == 0
    assert len(PoseEstimator(tmp_path / "model.safetensors", detector="detector")(astronaut)) == 1


def test_a_part_with_other_joints_is_refused(tiny, tmp_path):
    other = replace(open_model("tiny", skeleton="full"), parts={})
    replace(tiny, parts={"192x128": other}).write(tmp_path / "model.safetensors")
    with pytest.raises(InputError, match=r"192x128.*does not fit"):
        PoseEstimator(tmp_path / "model.safetensors")


def test_a_skeleton_that_a_model_cannot_give_is_refused(tiny):
    with pytest.raises(InputError, match="no joint 'left_heel'"):
        PoseEstimator(tiny, skeleton="full")


def test_the_shipped_weights_are_under_12_megabytes():
    assert sum(path.stat().st_size for path in SHIPPED.iterdir()) < 12e6


@pytest.mark.parametrize("name", ["large", "detector"])
def test_shipped_blocks_are_those_of_the_pytorch_module(name):
    from smsnet.nn import load_network
    from smsnet.nn.tracing import trace_blocks

    model = open_model(name)
    assert trace_blocks(load_network(model)) == model.spec.blocks


@pytest.mark.parametrize(("model", "cause"), [("medium", "no such model"), ("detector", "a pose model")])
def test_models_that_cannot_be_had_say_why(model, cause):
    with pytest.raises(InputError, match=cause):
        PoseEstimator(model)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format_version": 3}, "Upgrade smsnet"),
        ({"input_size": [256, 200]}, "multiples of 64"),
        ({"input_size": [64_000, 64_000]}, "up to 2048"),
        ({"std": [0, 1, 1]}, "deviations"),
        ({"skeleton": None}, "skeleton"),
        ({"skeleton": {"names": ["a", "b"]}}, "damaged"),
        ({"midpoints": [[0, 1, 17]]}, "midpoint"),
        ({"architecture": 3}, "damaged"),
        ({"blocks": [{"kind": "add", "inputs": [5, 6]}]}, "damaged"),
    ],
)
def test_a_wrong_description_is_refused(tiny, tmp_path, change, cause):
    path = tmp_path / "model.safetensors"
    save_file(tiny.weights, path, {METADATA_KEY: json.dumps(json.loads(tiny.spec.to_json()) | change)})
    with pytest.raises(InputError, match=f"model.safetensors.*{cause}"):
        PoseEstimator(path)


@pytest.mark.parametrize("backend", ["fused", "torch"])
@pytest.mark.parametrize("value", [None, np.ones(3, np.float32), np.full(72, np.nan, np.float32)])
def test_wrong_weights_are_refused(tiny, tmp_path, value, backend):
    weights = tiny.weights | {"stacks.0.head.gate": value}
    replace(tiny, weights={key: each for key, each in weights.items() if each is not None}).write(tmp_path / "m")
    with pytest.raises(InputError, match="damaged"):
        PoseEstimator(tmp_path / "m", backend=backend)


@pytest.mark.parametrize("length", [0, 4, 1000, -10])
def test_a_truncated_file_is_refused(tiny, tmp_path, length):
    path = tmp_path / "model.safetensors"
    tiny.write(path)
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(InputError, match="damaged"):
        PoseEstimator(path)
