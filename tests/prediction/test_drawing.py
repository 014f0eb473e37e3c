import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from smsnet.core.poses import Poses
from smsnet.core.skeleton import COCO, FULL, MPII, Skeleton
from smsnet.media.drawing import PERSON_COLOURS, SIDE_COLOURS, WHITE, draw_poses

GREY = np.full((900, 900, 3), 128, np.uint8)
GREY.flags.writeable = False


def scaled(poses, factor):
    return Poses(poses.keypoints * factor, poses.scores, poses.boxes * factor, poses.confidence, COCO, poses.ids)


def test_nobody_gives_a_copy(people):
    drawing = draw_poses(GREY, people())
    assert (drawing == GREY).all()
    assert not np.shares_memory(drawing, GREY)


def test_left_and_right_differ(people):
    drawing = draw_poses(GREY, people(1))
    assert tuple(drawing[225, 120]) == SIDE_COLOURS["left"]
    assert tuple(drawing[225, 80]) == SIDE_COLOURS["right"]


def test_by_id_each_person_has_a_colour_and_a_striped_left(people):
    drawing = draw_poses(GREY, scaled(people(1, 2), 2), by_id=True)
    assert [tuple(drawing[450, x]) for x in (160, 560)] == list(PERSON_COLOURS[:2])
    assert np.abs(drawing[450, 240].astype(int) - WHITE).max() < 40
    assert tuple(drawing[450, 243]) == PERSON_COLOURS[0]


def test_an_unsure_joint_and_its_bones_are_left_out(people):
    drawing = draw_poses(GREY, people(1, unsure=["left_ankle"]))
    assert (drawing[210:, 100:] == 128).all()
    assert (drawing[210:, :100] != 128).any()


def test_lines_widen_with_the_person(people):
    def shin_width(factor):
        return (draw_poses(GREY, scaled(people(1), factor))[225 * factor, : 100 * factor] != 128).any(-1).sum()

    assert shin_width(3) >= 1.7 * shin_width(1)


@pytest.mark.parametrize("by_id", [False, True])
def test_a_skeleton_without_sides_or_bones(by_id):
    poses = Poses([[(50, 60)]], [[1]], [(0, 0, 300, 300)], [1], Skeleton.from_names(["tail"]))
    assert (draw_poses(GREY, poses, by_id=by_id)[60, 50] != 128).any()


@pytest.mark.parametrize("by_id", [False, True])
def test_a_small_mouses_snout_and_tail_differ_and_show_on_white(by_id):
    mouse = Skeleton.from_names(["snout", "leftear", "rightear", "tailbase"], edges=[])
    poses = Poses([[(50, 60), (60, 70), (60, 50), (90, 60)]], [[1] * 4], [(45, 45, 95, 75)], [1], mouse)
    drawing = draw_poses(np.full((99, 99, 3), 255, np.uint8), poses, by_id=by_id)
    colours = [tuple(drawing[y, x]) for x, y in poses.keypoints[0].astype(int)]
    assert colours[1:3] == [SIDE_COLOURS["left"], SIDE_COLOURS["right"]]
    assert len({WHITE, *colours}) == 5


@pytest.mark.parametrize("skeleton", [COCO, FULL, MPII], ids=len)
def test_every_joint_and_bone_of_a_skeleton_is_drawn(skeleton):
    turns = np.exp(2j * np.pi * np.arange(len(skeleton)) / len(skeleton))
    points = np.rint(450 + 400 * np.column_stack([turns.real, turns.imag])).astype(int)
    drawing = draw_poses(GREY, Poses([points], np.ones((1, len(skeleton))), [(50, 50, 850, 850)], [1], skeleton))
    assert [tuple(drawing[y, x]) for x, y in points] == [SIDE_COLOURS[side] for side in skeleton.sides]
    assert all((drawing[y, x] != 128).any() for x, y in points[np.array(skeleton.edges)].sum(1) // 2)


@given(arrays(np.float32, (1, 17, 2)), arrays(np.float32, (1, 4)), st.integers(1, 40), st.booleans())
def test_any_numbers_can_be_drawn_on_any_size(keypoints, boxes, side, by_id):
    poses = Poses(keypoints, np.ones((1, 17)), boxes, [1], COCO)
    with np.errstate(all="ignore"):
        assert draw_poses(GREY[:side, :9], poses, by_id=by_id).shape == (side, 9, 3)
