import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from smsnet.core.geometry import crop_transforms, transform_points, turned_crop
from smsnet.core.skeleton import COCO, MPII
from smsnet.tracking.anatomy import anatomy_of
from smsnet.tracking.matching import cheapest_pairs

BOX = np.array([10.0, 20.0, 70.0, 200.0])


@pytest.mark.parametrize("skeleton", [COCO, MPII])
def test_arms_and_legs_are_separate_limbs(skeleton):
    limbs = [
        {skeleton.names[joint].split("_")[1] for joint in np.flatnonzero(limb)} for limb in anatomy_of(skeleton).limbs
    ]
    assert {"hip", "knee", "ankle"} in limbs and {"shoulder", "elbow", "wrist"} in limbs


def test_crop_turned_by_nothing_is_the_usual_crop():
    assert turned_crop(BOX, 0.0, (256, 192)) == pytest.approx(crop_transforms(BOX[None], (256, 192))[0])


@given(st.floats(-math.pi, math.pi))
def test_turned_crop_is_centred_and_its_top_points_along_the_lean(angle):
    centre, top = transform_points(np.array([[96.0, 128], [96, 0]]), turned_crop(BOX, angle, (256, 192)))
    assert centre == pytest.approx([40, 110])
    assert (top - centre) / math.dist(top, centre) == pytest.approx([math.sin(angle), -math.cos(angle)], abs=1e-9)


def test_a_sure_pair_is_not_given_up_for_two_doubtful_ones():
    assert cheapest_pairs(np.array([[0.1, 0.9], [0.8, np.inf]])) == [(0, 0)]
    assert cheapest_pairs(np.empty((0, 3))) == []
