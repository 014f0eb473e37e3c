"""The fused training step against PyTorch's autograd in double precision."""

import copy
from contextlib import closing

import pytest
import torch

from smsnet.nn.decoding import normalise
from smsnet.training.cpu.network import has_kernels
from smsnet.training.cpu.shards import ShardedBackward
from smsnet.training.initial_model import initial_model
from smsnet.training.losses import objective_of
from smsnet.training.optimiser import Optimiser
from smsnet.training.stream import Request, SampleStream

MOST_ERROR = 0.002


def prepared(plan, threads=1):
    start = initial_model(plan.recipe, plan.mixture, plan.source, resuming=False)
    reference = copy.deepcopy(start.network).double()
    optimiser, size = Optimiser(start.network, plan.recipe), plan.recipe.batch_size
    backward = ShardedBackward(start, objective_of(plan.recipe), optimiser, size, threads)
    batch = SampleStream(plan.mixture, plan.recipe, start.spec.input_size, 0).batch(Request(range(size)))
    return start, reference, optimiser, backward, batch


@pytest.mark.parametrize(
    "settings",
    [
        {"start_from": "tiny", "recipe": "fast", "input_size": "64x192"},
        {"start_from": "tiny"},
        {"start_from": "tiny", "stacks": 2, "freeze": "carried", "input_size": "128x64"},
        {"start_from": "tiny", "freeze": "backbone"},
        {"start_from": "detector", "recipe": "detector", "input_size": "96x64"},
    ],
    ids=["batch statistics", "frozen statistics", "added stack", "frozen backbone", "detector"],
)
def test_loss_gradients_and_statistics_match_autograd(plan_for, settings):
    plan = plan_for(**settings)
    start, reference, _, backward, (pixels, targets) = prepared(plan)
    assert has_kernels(start.network, start.spec.blocks)

    def errors_of_a_step():
        # Noise, because equal pixels tie in max pooling, and rounding then picks the winner.
        noise = torch.randint(0, 256, pixels.shape, dtype=torch.uint8)
        loss = backward(noise, targets)
        reference.zero_grad()
        outputs = reference(normalise(noise, start.spec).double())
        expected = objective_of(plan.recipe)(outputs if isinstance(outputs, list) else [outputs], targets)
        expected.backward()
        assert loss.item() == pytest.approx(expected.item(), rel=1e-4)
        pairs = [(a.grad, b.grad) for a, b in zip(start.network.parameters(), reference.parameters(), strict=True)]
        assert all((found is None) == (wanted is None) for found, wanted in pairs)
        misses, sizes = torch.tensor([[(a - b).norm(), b.norm()] for a, b in pairs if b is not None]).T
        return misses / (sizes + sizes.median() / 15)

    # In about half of all batches, rounding puts a value on the other side of a ReLU's corner, and gradients move by up
    # to a few percent, as PyTorch's do in float32. A fault shows in every batch, so each gradient's best counts.
    with closing(backward):
        errors_of_a_step()  # Later steps meet whatever this one left in the buffers.
        least = errors_of_a_step()
        for _ in range(8):
            if least.max() > MOST_ERROR:
                least = least.minimum(errors_of_a_step())
    assert least.max() <= MOST_ERROR
    for found, wanted in zip(start.network.buffers(), reference.buffers(), strict=True):
        assert not found.ndim or torch.allclose(found.double(), wanted, rtol=1e-3, atol=1e-4)


def test_the_number_of_threads_changes_nothing(plan_for):
    gradients = []
    for threads in (1, 3):
        _, _, optimiser, backward, batch = prepared(plan_for(batch_size=24), threads)
        with closing(backward):
            backward(*batch)
        gradients.append(optimiser.gradient)
    assert gradients[0].any()
    assert torch.equal(*gradients)


def test_a_step_that_is_not_finite_is_skipped(plan_for):
    start, _, optimiser, backward, (pixels, targets) = prepared(plan_for())
    before = start.network.stacks[0].heatmaps.weight.clone()
    with closing(backward):
        backward(pixels, targets * float("nan"))
        assert not optimiser.step(1)
        assert torch.equal(before, start.network.stacks[0].heatmaps.weight)
        backward(pixels, targets)
        assert optimiser.step(1)
