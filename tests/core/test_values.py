import numpy as np
import pytest

from smsnet import InputError, Poses, Skeleton
from smsnet.core.skeleton import COCO, canonical_name


def three_people():
    return Poses(np.arange(102).reshape(3, 17, 2), np.ones((3, 17)), np.ones((3, 4)), [0.9, 0.2, 0.5], COCO)


def test_empty_poses_have_the_usual_shapes():
    poses = Poses.empty(COCO)
    shapes = [each.shape for each in (poses.keypoints, poses.scores, poses.boxes, poses.confidence, poses.ids)]
    assert (len(poses), shapes) == (0, [(0, 17, 2), (0, 17), (0, 4), (0,), (0,)])


@pytest.mark.parametrize(
    ("which", "ids"), [([], []), (1, [2]), (-1, [3]), (slice(1, 3), [2, 3]), ([True, False, True], [1, 3])]
)
def test_picking_people_keeps_their_ids(which, ids):
    assert three_people()[which].ids.tolist() == ids


def test_poses_check_their_shapes():
    with pytest.raises(InputError, match="scores"):
        Poses(np.zeros((1, 17, 2)), np.zeros((1, 13)), np.zeros((1, 4)), [1], COCO)


@pytest.mark.parametrize(
    "name", ["left_knee", "LKnee", "Left Knee", "l-knee", "knee.L", "leftKnee", "LEFTKNEE", "lkne"]
)
def test_usual_spellings_name_the_same_joint(name):
    assert canonical_name(name) == "left_knee"


def test_pairs_are_inferred_from_names():
    skeleton = Skeleton.from_names(["rear", "paw_front_L", "R_ear", "paw_front_R", "L_ear"])
    assert (skeleton.mirror, skeleton.can_mirror) == ((0, 3, 4, 1, 2), True)


@pytest.mark.parametrize("names", [["a", "b"], ["left_eye", "right_eye", "left_hand"]])
def test_a_skeleton_with_unknown_pairs_cannot_be_mirrored(names):
    assert not Skeleton.from_names(names).can_mirror


@pytest.mark.parametrize(
    "settings",
    [{"names": []}, {"names": "aa"}, {"edges": [(0, 3)]}, {"mirror": [1, 2, 0]}, {"sigmas": [0.1, 0.1, 0]}],
)
def test_impossible_skeletons_are_refused(settings):
    with pytest.raises(InputError):
        Skeleton.from_names(**{"names": "abc"} | settings)
