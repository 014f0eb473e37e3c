import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from smsnet import InputError
from smsnet.core.geometry import box_iou, checked_boxes, crop_transforms, oks, transform_points, warp
from smsnet.pipeline.detection import detector_scale

corner, side = st.floats(0, 100), st.floats(8, 150)
boxes = st.builds(lambda x, y, w, h: np.array([[x, y, x + w, y + h]]), corner, corner, side, side)


@given(boxes)
def test_a_crop_is_centred_on_its_box_and_holds_it_with_a_margin(box):
    corners = transform_points(np.array([[0.0, 0.0], [192, 256]]), crop_transforms(box, (256, 192))[0])
    np.testing.assert_allclose(corners.mean(0), box.reshape(2, 2).mean(0), atol=1e-9)
    assert ((corners[1] - corners[0]) / (box[0, 2:] - box[0, :2])).min() == pytest.approx(1.25)


@given(boxes)
def test_a_crops_pixels_come_from_where_its_transform_says(box):
    places = np.stack(np.meshgrid(np.arange(400), np.arange(400)), -1).astype(np.float32) + 0.5
    transform = crop_transforms(box + 60, (64, 48))[0]
    expected = transform_points(np.array([[20.5, 30.5]]), transform)[0]
    np.testing.assert_allclose(warp(places, transform, (64, 48))[30, 20], expected, atol=0.04)


@given(boxes, boxes)
def test_overlap_is_symmetric_and_whole_only_with_itself(first, second):
    assert 0 <= box_iou(first, second) == box_iou(second, first) <= 1
    assert box_iou(first, first) == pytest.approx(1)
    assert box_iou(first, first + 200) == 0


def test_oks_follows_cocos_formula_and_ignores_joints_without_weight():
    moved = np.array([[3.0, 4.0], [90.0, 0.0]])
    assert oks(np.zeros((2, 2)), moved, 100, [0.1, 0.1], [1, 0]) == pytest.approx(np.exp(-25 / (2 * 100 * 0.2**2)))


@pytest.mark.parametrize(
    ("given_boxes", "cause"),
    [
        ([[0, 0, np.nan, 5]], "finite"),
        ([[0, 0, np.inf, 5]], "finite"),
        ([[0, 0, 5, 5], [9, 0, 5, 5]], "Box 1.*inverted"),
        ([[3, 0, 3, 5]], "empty"),
        ([[100, 0, 120, 5]], "outside"),
        ([[-9, -9, 0, 5]], "outside"),
        ([0, 0, 5, 5], "rows of four"),
        ([[0, 0, 5, 5, 0.9, 0]], "rows of four"),
        ([[0, 0, 5, 5, 90]], "score 90"),
        ([[0.2, 0.1, 0.7, 0.8]], "in pixels"),
        ([[-0.02, 0.1, 1.03, 1.01, 0.9]], "in pixels"),
        ([[0, 0, 5, 5], [1]], "rows of four"),
        ("box", "rows of four"),
    ],
)
def test_bad_boxes_are_refused_with_their_cause(given_boxes, cause):
    with pytest.raises(InputError, match=cause):
        checked_boxes(given_boxes, (50, 100))


@given(st.integers(1, 9000), st.integers(1, 9000), st.sampled_from([128, 320, 416, 2048]))
def test_the_detectors_input_is_bounded_whatever_the_pictures_shape(height, width, side):
    scaled = np.multiply((height, width), detector_scale((side, side), (height, width)))
    assert scaled.max() <= min(2 * side + 16, 2048) + 1e-6
    # Rounding adds at most half a tile to a side.
    assert (scaled - 16).clip(min=0).prod() <= 0.75 * side**2 + 1e-6


@pytest.mark.parametrize(
    ("picture", "seen"), [((480, 640), (312, 416)), ((1080, 1920), (256, 455)), ((1920, 1080), (455, 256))]
)
def test_wide_and_tall_pictures_get_about_the_area_of_a_usual_one(picture, seen):
    assert np.multiply(picture, detector_scale((416, 416), picture)).round().tolist() == list(seen)
