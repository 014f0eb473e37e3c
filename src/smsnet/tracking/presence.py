"""Whether a tracked person is still there. The pose network finds some pose in any crop, so it cannot say alone."""

import math

import numpy as np

from smsnet.core.geometry import box_iou
from smsnet.tracking.matching import strangeness
from smsnet.tracking.person import Person, Sighting

SURE_BOX, SURE_POSE = 0.5, 0.6
CLEAR_POSE = 0.72
"""A quality that an empty crop hardly ever reaches."""
_FAINT_POSE = 0.45


def is_amiss(person: Person, sighting: Sighting) -> bool:
    """Whether the sighting has changed so much since the detector vouched for the person that it should be asked."""
    faded = sighting.quality < min(0.8 * person.detection.quality, SURE_POSE + 0.05)
    return faded or strangeness(person, sighting) > 0.9


def is_still_there(person: Person, sighting: Sighting, time: float) -> bool:
    """The verdict once the detector has run. The longer it has missed someone, the clearer their pose must be."""
    if sighting.box_score is not None:
        # Less than a newcomer needs, so that people at the limit do not blink.
        return sighting.box_score >= SURE_BOX or sighting.quality >= SURE_POSE - 0.07
    proven = person.best_box_score >= SURE_BOX
    # An empty spot does not move, and a person in mid-air is hard to read.
    if proven and math.hypot(*person.course.velocity) > 0.4 * person.size and strangeness(person, sighting) < 0.6:
        return sighting.quality >= _FAINT_POSE
    rising = _FAINT_POSE + 0.05 + (0.1 if proven else 0.3) * (time - person.detected_at)
    return sighting.quality >= min(rising, SURE_POSE if proven else CLEAR_POSE)


def is_a_newcomer(sighting: Sighting, people: list[Person], time: float) -> bool:
    """For a sighting that matched nobody. A faint one where somebody has just been lost is likely a piece of them."""
    if sighting.box_score is None:
        return False
    just_lost = [person.box for person in people if not person.visible and time - person.seen_at < 0.4]
    if sighting.box_score * sighting.quality > 0.35 or not just_lost:
        return True
    return bool(box_iou(sighting.box[None], np.array(just_lost)).max() < 0.2)
