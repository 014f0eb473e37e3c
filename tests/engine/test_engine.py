import json
import os
import platform
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from smsnet import InputError, PoseEstimator, Skeleton
from smsnet.backends.fused.backend import FusedBackend
from smsnet.backends.fused.kernels.processor import HAS_VNNI, LANES
from smsnet.backends.fused.operations import NoKernelError
from smsnet.backends.pytorch import TorchBackend
from smsnet.models.catalogue import open_model
from smsnet.nn import SMSNet, load_network, to_model_file

AVX2 = "+avx,+avx2,+fma,+f16c"
PROCESSORS = {
    (4, False): {"NUMBA_CPU_NAME": "generic"},
    (8, False): {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": AVX2},
    (8, True): {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": f"{AVX2},+avx512f,+avx512vl,+avx512vnni"},
    (16, False): {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": f"{AVX2},+avx512f,+avx512bw,+avx512dq,+avx512vl"},
    (16, True): {},
}
"""By lanes, and by whether the processor multiplies bytes."""


@pytest.fixture(scope="module")
def tiny():
    return open_model("tiny")


def pose_model(stacks, joints, size):
    """The shipped trunk, with heads that are shuffled copies of the shipped ones."""
    shipped, network = load_network(open_model("huge")), SMSNet(stacks, joints)
    network.features = shipped.features
    for index, stack in enumerate(network.stacks):
        state = shipped.stacks[index].state_dict()
        rows = np.random.default_rng(index).integers(17, size=joints)
        stack.load_state_dict(state | {key: state[key][rows] for key in ("heatmaps.weight", "heatmaps.bias")})
    return to_model_file(network, size, Skeleton.from_names(f"joint{i}" for i in range(joints)))


def detector_model(size):
    model = open_model("detector")
    return replace(model, spec=replace(model.spec, input_size=size))


def pictures(astronaut, size):
    return cv2.resize(astronaut, size[::-1])[None]


@pytest.fixture(scope="module")
def recorded(tmp_path_factory, astronaut):
    folder = tmp_path_factory.mktemp("cases")
    poses = [(1, 1, (64, 64)), (2, 133, (128, 192)), (3, 16, (384, 320)), (4, 17, (256, 192)), (8, 13, (192, 64))]
    models = [pose_model(*case) for case in poses] + [
        detector_model(size) for size in ((32, 32), (224, 320), (256, 96))
    ]
    for index, model in enumerate(models):
        images = pictures(astronaut, model.spec.input_size)
        model.write(folder / f"{index}.safetensors")
        np.savez(folder / f"{index}.npz", images=images, maps=TorchBackend(model, "cpu").maps(images))
    return folder


@pytest.mark.skipif(os.name != "posix", reason="guards memory with mprotect")
@pytest.mark.parametrize(("lanes", "has_bytes"), PROCESSORS)
def test_the_engine_agrees_with_pytorch_and_stays_within_its_memory(recorded, lanes, has_bytes):
    if lanes > LANES or has_bytes > HAS_VNNI:
        pytest.skip(f"this {platform.machine()} processor cannot run that build")
    environment = os.environ | ({} if (lanes, has_bytes) == (LANES, HAS_VNNI) else PROCESSORS[lanes, has_bytes])
    modes = ["default"] if has_bytes else ["default", "exact"]
    command = [sys.executable, Path(__file__).with_name("guarded_run.py"), recorded, *modes]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    errors = json.loads(result.stdout)
    assert (errors["lanes"], errors["bytes"]) == (lanes, has_bytes)
    if has_bytes:
        assert errors["default"]["relative"] < 0.1
    else:
        assert errors["exact"]["largest"] < 1e-4
        assert errors["default"]["largest"] < 0.25


@settings(max_examples=12)
@given(st.sampled_from([0, 3, 128, 255]), st.sampled_from([0, 2, 60, 255]), st.integers(0, 99))
def test_flat_and_harsh_pictures_keep_the_shortcuts_within_their_range(level, noise, seed):
    crops = (level + np.random.default_rng(seed).normal(0, noise, (1, 64, 128, 3))).clip(0, 255).astype(np.uint8)
    default, exact = (FusedBackend(open_model("tiny"), exact=exact).maps(crops) for exact in (False, True))
    assert np.sqrt(np.square(default - exact).mean()) < 0.1 * exact.std()


@settings(max_examples=8)
@given(st.integers(1, 4), st.integers(1, 4), st.integers(0, 99))
def test_any_size_of_noise_gives_pytorchs_joints(rows, columns, seed):
    model, crops = open_model("tiny"), np.random.default_rng(seed).integers(256, size=(1, 64 * rows, 64 * columns, 3))
    fused, torch = FusedBackend(model, exact=True), TorchBackend(model, "cpu")
    np.testing.assert_allclose(fused.joints(crops.astype(np.uint8)), torch.joints(crops.astype(np.uint8)), atol=1e-4)


@pytest.mark.parametrize(
    "crops", [np.zeros((1, 64, 65, 3), np.uint8), np.zeros((1, 64, 64, 4), np.uint8), np.zeros((1, 64, 64, 3))]
)
def test_inputs_that_no_plan_fits_never_reach_a_kernel(crops):
    with pytest.raises(InputError):
        FusedBackend(open_model("tiny")).joints(crops)


def test_values_too_large_for_half_floats_are_computed_exactly(astronaut):
    tiny, crops = open_model("tiny"), pictures(astronaut, (64, 64))
    factors = {"features.blocks.0.0.bn2.weight": 1e6, "features.blocks.1.0.conv_pw.weight": 1e-6}
    model = replace(tiny, weights=tiny.weights | {key: tiny.weights[key] * each for key, each in factors.items()})
    np.testing.assert_allclose(FusedBackend(model).maps(crops), TorchBackend(model, "cpu").maps(crops), atol=0.1)


def test_a_model_without_kernels_runs_on_pytorch():
    tiny = open_model("tiny")
    untraced = replace(tiny, spec=replace(tiny.spec, blocks=()))
    assert isinstance(PoseEstimator(untraced).backend, TorchBackend)
    with pytest.raises(InputError, match="no kernel"):
        PoseEstimator(untraced, backend="fused")


@settings(max_examples=150)
@given(data=st.data())
def test_a_scrambled_list_of_blocks_is_refused_or_runs(tiny, data):
    blocks = list(tiny.spec.blocks)
    place, donor = (data.draw(st.integers(0, len(blocks) - 1)) for _ in range(2))
    field = data.draw(st.sampled_from(sorted(blocks[donor])))
    blocks[place] = blocks[place] | {field: blocks[donor][field]}
    with suppress(InputError, NoKernelError):
        backend = FusedBackend(replace(tiny, spec=replace(tiny.spec, input_size=(64, 64), blocks=tuple(blocks))))
        assert backend.joints(np.full((1, 64, 64, 3), 99, np.uint8)).shape == (1, 17, 4)
