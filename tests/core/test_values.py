import json
import pickle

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


def test_joints_are_picked_by_name_and_an_unknown_name_lists_the_known():
    poses = three_people()
    np.testing.assert_array_equal(poses.joint("LWrist"), poses.keypoints[:, 9])
    for pick in (poses.joint, poses.score, poses.skeleton.find):
        with pytest.raises(InputError, match=r"no joint 'left_heel'.*right_ankle"):
            pick("left_heel")


def test_arrays_can_be_changed_but_not_reshaped():
    poses = three_people()
    poses.keypoints += 10
    with pytest.raises(InputError, match="keypoints"):
        poses.keypoints = poses.keypoints[:2]
    np.testing.assert_array_equal(poses.keypoints, three_people().keypoints + 10)


def test_normalised_joints_measure_from_the_pictures_edges():
    corners = Skeleton.from_names(["first", "last"])
    poses = Poses([[[-0.5, -0.5], [199.5, 99.5]]], [[1, 1]], [[0, 0, 9, 9]], [1], corners, image_size=(100, 200))
    assert poses[0].normalised.tolist() == [[[0, 0], [1, 1]]]


def test_poses_survive_json_and_pickling():
    poses = three_people()[1:]
    plain = json.loads(json.dumps(poses.to_dict()))
    assert (plain["ids"], plain["names"][0], plain["keypoints"][0][0]) == ([2, 3], "nose", [34, 35])
    assert pickle.loads(pickle.dumps(poses)).to_dict() == plain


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
