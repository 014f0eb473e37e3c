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
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from smsnet import InputError, PoseEstimator, Skeleton
from smsnet.backends.fused.backend import FusedBackend
from smsnet.backends.fused.kernels.processor import HAS_DOT_PRODUCTS, IS_ARM, LANES
from smsnet.backends.fused.layout import NoKernelError
from smsnet.backends.pytorch import TorchBackend
from smsnet.core.skeleton import COCO
from smsnet.models.catalogue import open_model
from smsnet.models.model_file import IMAGENET_MEAN, IMAGENET_STD
from smsnet.nn import SMSNet, load_network, to_model_file

AVX2 = "+avx,+avx2,+fma,+f16c"
PROCESSORS = {
    (4, False): {"NUMBA_CPU_NAME": "generic"},
    (8, False): {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": AVX2},
    (8, True): {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": f"{AVX2},+avx512f,+avx512vl,+avx512vnni"},
    (16, False): {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": f"{AVX2},+avx512f,+avx512bw,+avx512dq,+avx512vl"},
    (16, True): {},
}
"""By lanes, and by whether the processor has dot products of bytes."""
MOST_OVER_NOISE = 2
"""The engine's error as a multiple of `byte_noise`. A sum of two planes is given the sum of their ranges, which can
make its bytes twice as coarse as they need be. Fixed point itself is some 16 times finer than a byte."""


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


def normalised(images):
    return torch.from_numpy((images / 255 - IMAGENET_MEAN) / IMAGENET_STD).float().permute(0, 3, 1, 2)


def with_random_weights(network, size, astronaut):
    """Normalisation fitted to a photo, as a few steps of training leave it, and heads that are not flat."""
    norms = [module for module in network.modules() if isinstance(module, torch.nn.BatchNorm2d)]
    for norm in norms:
        norm.momentum, norm.eps = 1.0, 0.01  # four photos leave some channels with next to no variance
        torch.nn.init.uniform_(norm.weight, 0.2, 1)
        torch.nn.init.normal_(norm.bias, std=0.5)
    for stack in network.stacks:
        torch.nn.init.normal_(stack.heatmaps.weight, std=0.1)
    with torch.no_grad():
        network.train()(normalised(np.concatenate([pictures(np.rot90(astronaut, turn), size) for turn in range(4)])))
    for norm in norms:
        norm.running_var, norm.eps = norm.running_var + norm.eps, 1e-5
    return to_model_file(network.eval(), size, COCO)


def in_bytes(convolution, arguments, _):
    """A 1x1 convolution with a byte for each input, across its channel's range, and one for each weight."""
    (x,) = arguments
    steps = (x.amax((2, 3), keepdim=True).clamp(min=0) - x.amin((2, 3), keepdim=True).clamp(max=0)) / 255 + 1e-20
    weights = convolution.weight * steps
    units = weights.abs().amax(1, keepdim=True) / 127 + 1e-30
    return torch.conv2d((x / steps).round(), (weights / units).round() * units, convolution.bias)


def byte_noise(model, images):
    """PyTorch's maps, and the RMS by which bytes in every 1x1 convolution move them."""
    network = load_network(model).eval()

    def maps():
        output = network(normalised(images))
        return (output[-1] if isinstance(output, list) else output).numpy()

    with torch.no_grad():
        truth = maps()
        for name, module in network.named_modules():
            if isinstance(module, torch.nn.Conv2d) and module.kernel_size == (1, 1) and ".se." not in name:
                module.register_forward_hook(in_bytes)
        return truth, rms(maps() - truth)


def rms(values):
    return np.sqrt(np.square(values).mean())


@pytest.fixture(scope="module")
def recorded(tmp_path_factory, astronaut):
    folder = tmp_path_factory.mktemp("cases")
    poses = [(1, 1, (64, 64)), (2, 133, (128, 192)), (3, 16, (384, 320)), (4, 17, (256, 192)), (8, 13, (192, 64))]
    models = [pose_model(*case) for case in poses] + [
        detector_model(size) for size in ((32, 32), (224, 320), (256, 96))
    ]
    torch.manual_seed(0)
    networks = SMSNet(1, extractor="deep"), SMSNet(2)
    models += [with_random_weights(network, (128, 192), astronaut) for network in networks]
    for index, model in enumerate(models):
        images = pictures(astronaut, model.spec.input_size)
        model.write(folder / f"{index}.safetensors")
        maps, noise = byte_noise(model, images)
        np.savez(folder / f"{index}.npz", images=images, maps=maps, noise=noise)
    return folder


@pytest.mark.skipif(os.name != "posix", reason="guards memory with mprotect")
@pytest.mark.parametrize(("lanes", "has_dots"), PROCESSORS)
def test_the_engine_agrees_with_pytorch_and_stays_within_its_memory(recorded, lanes, has_dots):
    if lanes > LANES or has_dots > HAS_DOT_PRODUCTS:
        pytest.skip(f"this {platform.machine()} processor cannot run that build")
    environment = os.environ | ({} if (lanes, has_dots) == (LANES, HAS_DOT_PRODUCTS) else PROCESSORS[lanes, has_dots])
    # Dot products make no difference to the exact build, and x86 with four lanes has no other.
    modes = ["default"] * (lanes > 4 or IS_ARM) + ["exact"] * (has_dots == (HAS_DOT_PRODUCTS and lanes == LANES))
    command = [sys.executable, Path(__file__).with_name("guarded_run.py"), recorded, *modes]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    errors = json.loads(result.stdout)
    assert (errors["lanes"], errors["dots"]) == (lanes, has_dots)
    if "exact" in modes:
        assert errors["exact"]["largest"] < 1e-4
    if "default" in modes:
        assert errors["default"]["over_noise"] < MOST_OVER_NOISE


@settings(max_examples=12)
@given(st.sampled_from([0, 3, 128, 255]), st.sampled_from([0, 2, 60, 255]), st.integers(0, 99))
def test_flat_and_harsh_pictures_keep_the_shortcuts_within_their_range(tiny, level, grain, seed):
    crops = (level + np.random.default_rng(seed).normal(0, grain, (1, 64, 128, 3))).clip(0, 255).astype(np.uint8)
    truth, noise = byte_noise(tiny, crops)
    assert rms(FusedBackend(tiny).maps(crops) - truth) < MOST_OVER_NOISE * noise


@settings(max_examples=8)
@given(st.integers(1, 4), st.integers(1, 4), st.integers(0, 99))
def test_any_size_of_noise_gives_pytorchs_joints(rows, columns, seed):
    model, crops = open_model("tiny"), np.random.default_rng(seed).integers(256, size=(1, 64 * rows, 64 * columns, 3))
    fused, plain = FusedBackend(model, exact=True), TorchBackend(model, "cpu")
    np.testing.assert_allclose(fused.joints(crops.astype(np.uint8)), plain.joints(crops.astype(np.uint8)), atol=1e-4)


@pytest.mark.parametrize(
    "crops", [np.zeros((1, 64, 65, 3), np.uint8), np.zeros((1, 64, 64, 4), np.uint8), np.zeros((1, 64, 64, 3))]
)
def test_inputs_that_no_plan_fits_never_reach_a_kernel(crops):
    with pytest.raises(InputError):
        FusedBackend(open_model("tiny")).joints(crops)


@pytest.mark.parametrize("factor", [1e-6, 1e6])
def test_values_of_any_size_keep_their_precision(tiny, astronaut, factor):
    crops, block = pictures(astronaut, (64, 64)), "features.blocks"
    factors = {
        f"{block}.0.0.bn2.weight": factor,
        f"{block}.0.0.bn2.bias": factor,
        f"{block}.1.0.conv_pw.weight": 1 / factor,
    }
    model = replace(tiny, weights=tiny.weights | {key: tiny.weights[key] * each for key, each in factors.items()})
    truth, noise = byte_noise(model, crops)
    assert rms(FusedBackend(model).maps(crops) - truth) < MOST_OVER_NOISE * noise


def test_a_dead_channel_with_huge_weights_spoils_no_other(astronaut):
    """Training leaves such channels: their variance decays to nothing, and the normalisation divides by it."""
    model, block = detector_model((96, 128)), "blocks.1.1"
    weights = {key: value.copy() for key, value in model.weights.items()}
    weights[f"{block}.bn1.bias"][:8], weights[f"{block}.bn1.weight"][:8] = -1, 0
    weights[f"{block}.conv_dw.weight"][:8] *= 1e4
    model, images = replace(model, weights=weights), pictures(astronaut, (96, 128))
    truth, noise = byte_noise(model, images)
    assert rms(FusedBackend(model).maps(images) - truth) < MOST_OVER_NOISE * noise


def test_a_blocks_settings_come_from_the_trace(tiny, astronaut):
    network, crops = load_network(tiny).eval(), pictures(astronaut, (64, 64))
    for block in network.stacks[0].decoder:
        for branch, rate in zip(block.dilated, (3, 1, 1), strict=True):
            branch.conv.dilation = branch.conv.padding = (rate, rate)
    for module in network.stacks.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.eps = 1e-2
    model = to_model_file(network, (64, 64), COCO)
    with torch.no_grad():
        truth = network(normalised(crops))
    np.testing.assert_allclose(FusedBackend(model, exact=True).maps(crops), truth[-1], atol=1e-4)
    network.stacks[0].decoder[0].dilated[0].conv.dilation = (4, 4)
    with pytest.raises(NoKernelError, match="dilations"):
        FusedBackend(to_model_file(network, (64, 64), COCO))


def test_a_model_without_kernels_runs_on_pytorch():
    tiny = open_model("tiny")
    untraced = replace(tiny, spec=replace(tiny.spec, blocks=()), parts={})
    assert isinstance(PoseEstimator(untraced).pipeline.backend, TorchBackend)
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
