from dataclasses import replace

import cv2
import numpy as np
import pytest

from smsnet import InputError
from smsnet.measurement.camera import CameraFollower, camera_of
from smsnet.measurement.settings import Settings


@pytest.fixture(scope="module")
def crowd(puppet):
    """1 is small and far left, 2 is large, 3 is on the right for the first half, and 4 is there for the second."""
    times = puppet.clock(4)
    footage = puppet.film(times, puppet.pose(times))
    one = footage.people[1]

    def copy(shift, zoom=1.0, rows=slice(None)):
        moved = {name: getattr(one, name)[rows] * zoom for name in ("keypoints", "boxes")}
        moved["keypoints"][..., 0] += shift
        moved["boxes"][:, ::2] += shift
        return replace(one, rows=one.rows[rows], scores=one.scores[rows], **moved)

    people = {1: copy(-300, 0.7), 2: copy(0), 3: copy(400, rows=slice(58)), 4: copy(400, rows=slice(62, None))}
    return replace(footage, people=people)


@pytest.mark.parametrize(
    ("choice", "ids"),
    [
        ({}, [2]),
        ({"person": 3}, [3]),
        ({"person": "left"}, [1]),
        ({"person": "middle"}, [2]),
        ({"at": (520, 700)}, [2]),
    ],
)
def test_who_is_measured(puppet, crowd, choice, ids):
    assert puppet.measure(crowd, **choice).person == ids


def test_a_track_in_two_pieces_is_pointed_out_and_can_be_joined(puppet, crowd):
    assert "choose both: 3,4" in " ".join(puppet.measure(crowd, person=3).notes)
    assert np.isfinite(puppet.measure(crowd, person=[3, 4]).keypoints).all()


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({"person": 9}, r"no person 9\. The clip has 2 \(0\.0 to 4\.0 s"),
        ({"at": (5, 5)}, "nobody is ever at"),
        ({"person": [1, 2]}, "together"),
    ],
)
def test_a_wrong_choice_says_who_is_there(puppet, crowd, choice, message):
    with pytest.raises(InputError, match=message):
        puppet.measure(crowd, **choice)


@pytest.mark.parametrize(("frames", "fps"), [(1, 30), (4, 5), (30, 240)])
def test_too_short_to_filter(puppet, frames, fps):
    times = np.arange(frames) / fps
    with pytest.raises(InputError, match="too short to filter"):
        puppet.measured(times, puppet.pose(times))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"height": 165}, r"centimetres, give 1\.65"),
        ({"height": 65}, r"inches, give 1\.65"),
        ({"height": 5.5}, r"feet, give 1\.68"),
        ({"height": float("nan")}, "number of metres"),
        ({"height": 1.7, "distance": [0, 0, 99, 0, 1]}, "not both"),
        ({"distance": [0.1, 0.5, 0.9, 0.5, 2]}, "in pixels"),
        ({"distance": [0, 0, 500, 0, 200]}, "in metres"),
        ({"cutoff": 0}, "cut-off"),
        ({"person": "tall"}, "an id"),
        ({"facing": "up"}, "left or right"),
    ],
)
def test_slips_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        Settings(**settings)


@pytest.mark.parametrize(("pixels_a_frame", "moves"), [(0, False), (0.4, False), (6, True)])
def test_the_camera_is_followed_by_the_background_and_not_by_the_person(astronaut, pixels_a_frame, moves):
    follower, views = CameraFollower(), []
    for frame in range(30):
        image = cv2.warpAffine(astronaut, np.array([[1.0, 0, -pixels_a_frame * frame], [0, 1, 0]]), (320, 400))
        image[100:300, 3 * frame : 3 * frame + 120] = astronaut[50:250, 150:270]
        views.append(follower.update(image, np.array([[3 * frame, 100, 3 * frame + 120, 300]])))
    views = np.array(views)
    camera = camera_of(views[:, :2], views[:, 2].real > 0, np.arange(30), (400, 320))
    assert camera.moves == moves
    middle = camera.steadied(np.full((30, 1), 160 + 200j))[:, 0]
    np.testing.assert_allclose(middle, 160 - 200j + pixels_a_frame * np.arange(30), atol=1.5)
