from pathlib import Path

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from smsnet.core.skeleton import Skeleton
from smsnet.datasets import NOT_IN_SET, Dataset, LabelledPhoto


def dataset_of(names):
    joints = np.array([[[1.0, 2], [0, 0]]]), np.array([[2, 0]], np.int8)
    person = np.array([[0.0, 0, 9, 9]]), *joints, np.ones(1), np.zeros(1, bool)
    photos = tuple(LabelledPhoto(Path(name), name, None, *person) for name in names)
    return Dataset(Skeleton.from_names(["LKnee", "tail"]), photos, Path("labels.json"))


def test_remapping_tells_a_joint_the_set_lacks_from_an_unlabelled_one():
    (photo,) = dataset_of(["a.jpg"]).remapped(Skeleton.from_names(["tail", "nose", "left_knee"])).photos
    assert photo.visibility.tolist() == [[0, NOT_IN_SET, 2]]
    assert photo.keypoints[0, 2].tolist() == [1, 2]


@given(st.integers(2, 40), st.randoms())
def test_holding_out_ignores_order_and_keeps_augmented_copies_together(scenes, random):
    names = [f"{scene}_jpg.rf.{copy}.jpg" for scene in range(scenes) for copy in "ab"]
    splits, shuffled = dataset_of(names).hold_out(), dataset_of(random.sample(names, len(names))).hold_out()
    train, held = ({photo.id for photo in part.photos} for part in (splits.train, splits.validation))
    assert train
    assert held
    assert train | held == set(names)
    assert not {name.split("_")[0] for name in train} & {name.split("_")[0] for name in held}
    assert held == {photo.id for photo in shuffled.validation.photos}
