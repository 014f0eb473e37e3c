"""The two decoders and the two losses, against values worked out by hand."""

import math

import pytest
import torch

from smsnet.nn.decoding import decode_boxes, decode_heatmaps
from smsnet.training.augment import IGNORED, PERSON
from smsnet.training.losses import detection_loss, joint_losses

LOG2 = math.log(2)


def test_a_joint_is_the_mean_of_the_cells_near_the_peak_by_probability_squared():
    logits = torch.full((1, 1, 8, 16), -80.0)
    for (row, column), odds in {(2, 3): 64, (2, 6): 32, (2, 7): 32}.items():  # The last is past the radius of 3.
        logits[0, 0, row, column] = math.log(odds)
    assert decode_heatmaps(logits)[0, 0].tolist() == pytest.approx([(0.8 * 3.5 + 0.2 * 6.5) / 16, 2.5 / 8, 0.75, 0.5])


def test_of_equal_peaks_the_first_is_taken():
    logits = torch.full((1, 1, 16, 16), -80.0)
    logits[0, 0, [1, 1, 9], [8, 14, 2]] = 0
    assert decode_heatmaps(logits)[0, 0, :2].tolist() == pytest.approx([8.5 / 16, 1.5 / 16])


def test_a_box_reaches_from_its_cells_centre_and_no_further_than_the_pipelines():
    maps = torch.zeros(1, 5, 2, 3)
    maps[0, 1:, 1, 2] = torch.tensor([0, LOG2, math.log(3), 40])
    assert decode_boxes(maps)[0, 5].tolist() == pytest.approx([20 - 8, 12 - 16, 20 + 24, 12 + 8 * math.exp(5), 0.5])


@pytest.mark.parametrize(
    ("level", "place_weight", "presence", "presence_weight", "expected"),
    [
        (0, 0, 0, 0, 0),
        (0, 1, 1, 1, math.log(16 * 12) + LOG2 / 2),
        (0, 0.5, 1, 0.5, math.log(16 * 12) / 2 + LOG2 / 4),
        (math.log(3), 1, 1, 1, math.log(16 * 12) - math.log(0.75) / 2),
        (math.log(3), 0, 0, 1, -math.log(0.25) / 2),
    ],
    ids=["not in the set", "present", "half trusted", "likely present", "absent"],
)
def test_the_joint_loss_of_a_flat_heatmap(level, place_weight, presence, presence_weight, expected):
    target = torch.tensor([[[0.3, 0.6, place_weight, presence, presence_weight]]])
    assert joint_losses(torch.full((1, 1, 16, 12), float(level)), target).item() == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("cells_off", [0, 2])
def test_the_joint_loss_of_a_gaussian_is_its_entropy_plus_the_divergence(cells_off):
    rows, columns = torch.meshgrid(torch.arange(32) + 0.5, torch.arange(24) + 0.5, indexing="ij")
    logits = -((rows - 20.2) ** 2 + (columns - 9.7 - cells_off) ** 2) / (2 * 1.25**2)
    loss = joint_losses(logits[None, None], torch.tensor([[[9.7 / 24, 20.2 / 32, 1, 1, 0]]]))
    assert loss.item() == pytest.approx(math.log(2 * math.pi * math.e * 1.25**2) + cells_off**2 / 2 / 1.25**2, rel=1e-4)


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        # Each of the 16 cells scores 0.5, so one that should score 0 costs log(2) x 0.5 ** 2.
        ([0, 0, 0, 0, 0], 16 * LOG2 / 4),
        ([0, 0, 16, 32, IGNORED], 8 * LOG2 / 4),
        # Only the cell at (12, 12) is inside. Its box, 8 each way, is exact, so it should score 1.
        ([4, 4, 20, 20, PERSON], 16 * LOG2 / 4),
        # The same cell overlaps by 9/16, which is then its score's target and the weight of its GIoU loss.
        ([6, 6, 18, 18, PERSON], 15 * LOG2 / 4 + LOG2 / 16**2 + 2 * 7 / 16 * 9 / 16),
    ],
    ids=["nobody", "a crowd", "an exact box", "a loose box"],
)
def test_the_detection_loss(target, expected):
    loss = detection_loss(torch.zeros(1, 5, 4, 4), torch.tensor([[target]], dtype=torch.float32))
    assert loss.item() == pytest.approx(expected, rel=1e-5)
