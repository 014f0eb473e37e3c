import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from smsnet.backends import onnx_runtime
from smsnet.backends.pytorch import TorchBackend
from smsnet.export.cross_layer_equalisation import equalise
from smsnet.export.gptq import round_weights
from smsnet.export.graph import ExportGraph
from smsnet.models.catalogue import open_model
from smsnet.nn.decoding import decode_heatmaps


@given(
    seed=st.integers(0, 999), height=st.integers(1, 20), width=st.integers(1, 20), step=st.sampled_from([1e-4, 4, 99])
)
def test_the_flip_test_decodes_as_the_graph_does_even_among_tied_peaks(seed, height, width, step):
    logits = torch.randn(2, 3, height, width, generator=torch.Generator().manual_seed(seed)) * 5
    logits = (logits / step).round() * step
    torch.testing.assert_close(
        torch.tensor(onnx_runtime._decode(logits.numpy())), decode_heatmaps(logits), atol=1e-5, rtol=0
    )


def test_the_channels_last_graph_computes_the_same(astronaut):
    model, crop = open_model("tiny"), astronaut[None, ::2, :384:2]
    _, maps = ExportGraph(model, channels_last=True)(torch.tensor(crop).float())
    np.testing.assert_allclose(maps, TorchBackend(model, "cpu").maps(crop), atol=5e-3)


class Lopsided(nn.Module):
    """Channels of very different ranges that are split, added, joined, and read by something unknown."""

    def __init__(self):
        super().__init__()
        self.first, self.grouped, self.last = (
            nn.Conv2d(3, 12, 1),
            nn.Conv2d(4, 4, 3, padding=1, groups=2),
            nn.Conv2d(12, 2, 1),
        )
        self.first.weight.data *= torch.tensor([1000, 1, 30, 1] * 3).view(-1, 1, 1, 1)
        self.requires_grad_(False)

    def forward(self, x):
        free, added, pinned = self.first(x).relu().split(4, 1)
        return self.last(torch.cat([free, added + self.grouped(added), pinned.tanh()], 1))


def test_equalising_narrows_the_ranges_and_keeps_the_function():
    torch.manual_seed(0)
    network, seen, unseen = Lopsided(), torch.randn(4, 3, 8, 8), torch.randn(4, 3, 8, 8)
    before = network(unseen)
    equalise(network, seen.split(2))
    torch.testing.assert_close(network(unseen), before, atol=1e-2, rtol=1e-4)
    ranges = network.first(seen).abs().amax((0, 2, 3))
    assert ranges[:8].max() <= 1.001
    assert ranges[8] > 100


def test_rounding_lands_on_the_converters_steps_and_beats_the_nearest_step():
    torch.manual_seed(0)
    conv = nn.Conv2d(8, 8, 3, padding=1, groups=2).requires_grad_(False)
    inputs = 3 + torch.randn(16, 1, 8, 8) + 0.2 * torch.randn(16, 8, 8, 8)
    expected, step = conv(inputs), conv.weight.abs().amax((1, 2, 3), keepdim=True) / 7
    nearest = nn.functional.conv2d(inputs, (conv.weight / step).round() * step, conv.bias, padding=1, groups=2)
    round_weights(conv, conv, [inputs], steps=7)
    in_steps = conv.weight / step
    torch.testing.assert_close(in_steps, in_steps.round(), atol=1e-4, rtol=0)
    assert in_steps.abs().amax((1, 2, 3)).tolist() == pytest.approx([7] * 8)
    assert (conv(inputs) - expected).square().mean() < (nearest - expected).square().mean() / 4
