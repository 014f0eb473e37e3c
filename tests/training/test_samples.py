"""Augmentation, mixing and the order of samples."""

import json
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from smsnet import InputError, Skeleton
from smsnet.datasets import LabelledPhoto, read_dataset
from smsnet.training.augment import (
    PADDING,
    PERSON,
    PLACE_WEIGHT,
    PRESENCE,
    PRESENCE_WEIGHT,
    detector_sample,
    pose_sample,
)
from smsnet.training.loader import batches
from smsnet.training.mixture import Sources
from smsnet.training.recipes import Augmentation
from smsnet.training.stream import Request, SampleStream

WILD = Augmentation(rotation=180, vertical_flip=0.5, quarter_turn=0.3, scale=(1, 1.3), colour=0, cutout=0)
seeds = st.integers(0, 2**32)


def turn_of(points):
    return np.sign(np.linalg.det(points[1:] - points[0]))


@given(seed=seeds, paired=st.booleans(), enlarged=st.sampled_from([1, 3]))
def test_targets_stay_on_their_joints_and_keep_left_and_right(dots, seed, paired, enlarged):
    photo = read_dataset(dots).train.photos[0]
    picture = photo.read(), np.full(2, 1 / enlarged)
    photo = replace(photo, boxes=photo.boxes * enlarged, keypoints=(photo.keypoints + 0.5) * enlarged - 0.5)
    skeleton = Skeleton.from_names(["left_paw", "right_paw", "snout"] if paired else "abc")
    crop, target = pose_sample(picture, photo, 0, skeleton, (128, 128), WILD, np.random.default_rng(seed))

    dots_found = np.array([np.argwhere(crop[..., colour] > 150).mean(0)[::-1] + 0.5 for colour in range(3)])
    was_reflected = turn_of(dots_found) != turn_of(photo.keypoints[0])
    assert paired or not was_reflected
    np.testing.assert_allclose(target[:, :2] * 128, dots_found[[1, 0, 2] if was_reflected else [0, 1, 2]], atol=0.5)


def test_what_each_kind_of_label_teaches(dots):
    photo = read_dataset(dots).train.photos[0]
    points = np.array([[[40, 40], [900, 40], [0, 0], [0, 0], [50, 50]]], float)
    visibility, scores = np.array([[2, 2, 0, -1, 2]]), np.array([[0.9, 0.9, 0, 0, 0.3]])
    photo = replace(photo, keypoints=points, visibility=visibility, scores=scores)
    skeleton = Skeleton.from_names(["sure", "outside", "unlabelled", "not_in_set", "doubted"])
    _, target = pose_sample((photo.read(), np.ones(2)), photo, 0, skeleton, (64, 64), WILD, np.random.default_rng(0))
    expected = [[1, 1, 1], [0, 0, 1], [0, 0, 1], [0, 0, 0], [0.5, 1, 0.5]]
    np.testing.assert_allclose(target[:, [PLACE_WEIGHT, PRESENCE, PRESENCE_WEIGHT]], expected)


def test_a_joints_weight_in_the_labels_scales_all_that_it_teaches(make_dots, plan_for):
    path = make_dots("weighted", photos=3) / "annotations.json"
    labels = json.loads(path.read_bytes())
    for annotation in labels["annotations"]:
        annotation["keypoint_weights"], annotation["keypoints"][6:] = [2, 0.25, 0], [0, 0, 0]
    path.write_text(json.dumps(labels))
    plan = plan_for(sources=Sources([path]), **{"augment.mirror": 0})
    _, targets = SampleStream(plan.mixture, plan.recipe, (64, 64), 0).batch(Request(range(1)))
    assert targets[0, :, [PLACE_WEIGHT, PRESENCE_WEIGHT]].tolist() == [[2, 2], [0.25, 0.25], [0, 0]]


@given(seed=seeds, count=st.integers(1, 2))
def test_a_mosaics_boxes_hold_their_people(seed, count):
    picture = np.zeros((200, 300, 3), np.uint8)
    picture[50:150, 120:200] = 255
    nothing = np.zeros((1, 0))
    photo = LabelledPhoto(None, 0, None, np.array([[120.0, 50, 200, 150]]), nothing, nothing, None, np.array([False]))
    settings = WILD.model_copy(update={"rotation": 0})
    canvas, target = detector_sample(
        [((picture, np.ones(2)), photo)] * count, (160, 160), settings, np.random.default_rng(seed)
    )
    covered = np.zeros((160, 160), bool)
    for x1, y1, x2, y2 in target[:, :4].round().astype(int):
        covered[y1:y2, x1:x2] = True
    assert (target[:, 4] == PERSON).any()
    assert (covered != (canvas[..., 0] > 127)).sum() < 0.06 * covered.sum()


def test_a_detector_is_shown_photos_of_nobody_at_all_scales(dots, plan_for, tmp_path):
    Image.new("RGB", (96, 96), "white").save(tmp_path / "empty.png")
    plan = plan_for("detector", sources=Sources([dots], nobody=[tmp_path]), **{"augment.colour": 0})
    pixels, targets = SampleStream(plan.mixture, plan.recipe, (96, 96), 1e9).batch(Request(range(300)))
    has_white = (pixels == 255).all(3).flatten(1).any(1)
    assert 25 < has_white.sum() < 75  # a tenth of 1.6 tiles a sample
    assert (has_white & (targets[:, 0, 4] == PADDING)).any()
    sides = (targets[..., 2:4] - targets[..., :2]).amax(2)[targets[..., 4] == PERSON]
    assert sides.min() < 72 / 2 and sides.max() == 96
    with pytest.raises(InputError, match="this run trains none"):
        plan_for(sources=Sources([dots], nobody=[tmp_path]))


def test_sets_mix_by_name_and_weight(dots, make_dots, plan_for):
    other = make_dots("other", names=("RPaw", "LPaw", "tail"), photos=4)
    plan = plan_for(sources=Sources([dots, other], weights=[1, 3]), joints="all")
    assert plan.mixture.skeleton.names == ("left_paw", "right_paw", "snout", "tail")
    assert plan.mixture.sets[1].photos[0].visibility.tolist() == [[2, 2, -1, 2]]
    samples, first = SampleStream(plan.mixture, plan.recipe, (64, 64), 0), len(plan.mixture.sets[0])
    epochs = [[samples._subject(epoch * samples.an_epoch + n) for n in range(samples.an_epoch)] for epoch in (0, 1)]
    assert epochs[0] != epochs[1]
    assert Counter(epochs[1]) == {subject: 1 if subject < first else 3 for subject in range(first + 4)}


def test_validation_photos_are_kept_out_of_every_set(dots, plan_for):
    mixture = plan_for(sources=Sources([dots, dots])).mixture
    held = {photo.path for photo in mixture.validation.photos}
    assert held
    assert not held & {photo.path for dataset in mixture.sets for photo in dataset.photos}


def test_sets_that_cannot_mix_are_refused(dots, make_dots, plan_for):
    with pytest.raises(InputError, match="shares no joint name"):
        plan_for(sources=Sources([dots, make_dots("other", names="abc", photos=2)]))
    with pytest.raises(InputError, match="once for each"):
        plan_for(sources=Sources([dots], weights=[1, 2]))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_batches_are_the_same_from_memory_disk_and_worker_processes(plan_for):
    plan, requests = plan_for(), [Request(range(0, 30)), Request(range(30, 60), mild=True)]
    cached, streamed = (SampleStream(plan.mixture, plan.recipe, (64, 64), room) for room in (1e9, 0))
    for first, second in zip(batches(cached, requests, 2, 0), batches(streamed, requests, 1, 1), strict=True):
        assert all(map(torch.equal, first, second))
    assert cached._cache
    assert not streamed._cache
