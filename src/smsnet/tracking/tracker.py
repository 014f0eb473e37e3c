"""The people of each frame in turn, with as little work for the networks as keeps them right."""

import itertools
import math
from typing import TYPE_CHECKING

import numpy as np

from smsnet.geometry import box_iou
from smsnet.poses import Poses
from smsnet.suppression import SURE_BOX, SURE_POSE
from smsnet.tracking.anatomy import anatomy_of
from smsnet.tracking.crops import has_area, within
from smsnet.tracking.main_person import MainPerson
from smsnet.tracking.matching import cheapest_pairs, identify, mark_covered, strangeness, without_repeats
from smsnet.tracking.person import MEMORY, Person, Sighting
from smsnet.tracking.scene import View
from smsnet.tracking.sightings import CLEAR_POSE, Spotter

if TYPE_CHECKING:
    from smsnet.estimator import PoseEstimator

DETECT_EVERY = 0.29
"""Seconds. With the frame that it waits for, a newcomer is found within a third of a second."""
SEARCH_EVERY = 0.09
"""Seconds between detections while nobody is in view, or somebody has just been lost."""
LONGEST_CARRY = 0.075
"""Seconds for which optical flow alone may carry a person who keeps their shape."""
_MOST_RESHAPING = 0.006


class Tracker:
    def __init__(self, estimator: "PoseEstimator", *, smooth: bool = True, main_person: bool = False) -> None:
        self._estimator, self._smooth = estimator, smooth
        self._anatomy, self._spotter = anatomy_of(estimator.skeleton), Spotter(estimator)
        self._main = MainPerson() if main_person else None
        self._identities = itertools.count(1)
        self._people: list[Person] = []
        self._view: View | None = None
        self._covered: tuple[View, list[Person]] | None = None
        self._time = self._detected_at = -math.inf
        self._travel = 0.0

    def step(self, image: np.ndarray, time: float) -> Poses:
        """The people in the next frame, which must be later than the last."""
        seconds, self._time = min(time - self._time, MEMORY), time
        self._people = [person for person in self._people if not person.forgotten(time)]
        self._follow(image, seconds)
        visible = [person for person in self._people if person.visible]
        if self._detection_is_due(visible):
            self._settle(image, self._search(image, visible))
        elif not all(map(self._can_be_carried, visible)):
            self._update(image, visible)
        return self._poses(image, seconds)

    def _follow(self, image: np.ndarray, seconds: float) -> None:
        earlier, self._view = self._view, View(image)
        jump = None if earlier is None else self._view.shift_since(earlier)
        if earlier is None or jump is None:
            self._cut(image, earlier)
            return
        gain = self._view.gain_since(earlier)
        for person in self._people:
            if gain != 1:
                person.expose(gain)
            if person.visible:
                person.follow(image, seconds, jump)
                if not has_area(within(person.box, image)):
                    person.lose(image)
            elif jump.any():
                person.shift(jump)
        self._travel += float(np.abs(jump / self._view.size).max())
        if self._covered and (jump := self._view.shift_since(self._covered[0])) is not None:
            self._uncover()

    def _cut(self, image: np.ndarray, earlier: View | None) -> None:
        """Nobody outlives a cut, unless it was only something before the lens and the same scene is soon back."""
        assert self._view is not None
        for person in self._people:
            if person.visible:
                person.lose(image)
        if earlier is not None and self._people:
            self._covered = earlier, self._people
        self._people, self._detected_at = [], -math.inf
        self._spotter.forget()
        if self._covered and self._view.shift_since(self._covered[0]) is not None:
            self._uncover()

    def _uncover(self) -> None:
        assert self._covered is not None
        self._people = [person for person in self._covered[1] if not person.forgotten(self._time)]
        self._covered, self._detected_at = None, -math.inf

    def _detection_is_due(self, visible: list[Person]) -> bool:
        just_lost = any(not person.visible and self._time - person.seen_at < 0.3 for person in self._people)
        interval = SEARCH_EVERY if just_lost or not visible else DETECT_EVERY
        return (
            self._estimator.exact
            or self._time - self._detected_at >= interval
            or self._travel > 0.1
            or any(person.followed < 0.4 for person in visible)
        )

    def _can_be_carried(self, person: Person) -> bool:
        if self._main and person.identity != self._main.identity:
            return True
        recent = self._time - person.seen_at < LONGEST_CARRY
        return self._smooth and recent and person.followed > 0.9 and person.reshaped < _MOST_RESHAPING

    def _update(self, image: np.ndarray, visible: list[Person]) -> None:
        """Finds the known people where flow expects them, and calls on the detector only if one of them is amiss."""
        due = [person for person in visible if not self._can_be_carried(person)]
        sightings = self._spotter.known(image, due, [within(person.box, image) for person in due])
        mark_covered(sightings)
        if any(map(self._is_amiss, due, sightings)):
            sightings = self._search(image, visible, dict(zip(due, sightings, strict=True)))
            self._settle(image, sightings)
        else:
            self._settle(image, sightings, carried=[person for person in visible if person not in due])

    def _is_amiss(self, person: Person, sighting: Sighting) -> bool:
        faded = sighting.quality < min(0.8 * person.detection.quality, SURE_POSE + 0.05)
        return faded or strangeness(person, sighting) > 0.9

    def _search(
        self, image: np.ndarray, visible: list[Person], done: dict[Person, Sighting] | None = None
    ) -> list[Sighting]:
        """Everyone in the frame. The pose network sees each once, and those `done` again only if their box was off."""
        detections = self._estimator.detect(image)
        self._detected_at, self._travel = self._time, 0.0
        done = done or {}
        boxes = {person: within(person.box, image) for person in visible}
        overlaps = box_iou(np.reshape(list(boxes.values()), (-1, 4)), detections)
        pairs = cheapest_pairs(np.where(overlaps > 0.5, -overlaps, np.inf))
        for row, column in pairs:
            if overlaps[row, column] < 0.85:
                boxes[visible[row]] = detections[column, :4]
                done.pop(visible[row], None)
        due = [person for person in visible if person not in done]
        done |= zip(due, self._spotter.known(image, due, [boxes[person] for person in due]), strict=True)
        for row, column in pairs:
            done[visible[row]].box_score = float(detections[column, 4])
        known = {person: self._spotter.turned(image, person, sighting) for person, sighting in done.items()}
        undetectable = [each for each in self._people if not each.visible and each.seen_at - each.detected_at > 0.5]
        others = np.delete(detections, [column for _, column in pairs], axis=0)
        return [
            *(sighting for person, sighting in known.items() if self._is_still_there(person, sighting)),
            *self._spotter.hidden(image, undetectable),
            *self._spotter.new(image, others, self._time),
        ]

    def _is_still_there(self, person: Person, sighting: Sighting) -> bool:
        """Without the detector's word, a pose must be clear, and clearer the longer that word is missing."""
        if sighting.box_score is not None:
            return sighting.box_score >= SURE_BOX or sighting.quality >= min(SURE_POSE, 0.75 * person.detection.quality)
        proven = (person.detection.box_score or 0) >= SURE_BOX
        if proven and math.hypot(*person.course.velocity) > 0.4 * person.size and strangeness(person, sighting) < 0.6:
            return sighting.quality >= 0.45  # An empty spot does not move, but a person in mid-air is hard to read.
        return sighting.quality >= min(
            0.5 + 0.1 * (self._time - person.detected_at), SURE_POSE if proven else CLEAR_POSE
        )

    def _settle(self, image: np.ndarray, sightings: list[Sighting], carried: list[Person] | None = None) -> None:
        """Gives each sighting to a known or a new person. Whoever gets none is hidden."""
        carried = carried or []
        standing_in = [
            Sighting(p.joints, p.scores, p.sighting.quality, p.box, p.sighting.looks, cropped_for=p.identity)
            for p in carried
        ]
        sightings = without_repeats(sightings + standing_in, self._anatomy)[: self._estimator.max_people]
        mark_covered(sightings)
        owners = identify(self._people, sightings, self._time, self._anatomy)
        for person in self._people:
            if person.visible and person not in owners.values():
                person.lose(image)
        for sighting in sightings:
            if sighting in owners:
                if sighting not in standing_in or owners[sighting].identity != sighting.cropped_for:
                    owners[sighting].accept(sighting, image, self._time)
            elif sighting.box_score is not None:
                self._people.append(Person(next(self._identities), sighting, image, self._time, self._anatomy))
                self._covered = None
        self._recognise()

    def _recognise(self) -> None:
        """Gives the old identity back to someone who was taken for new while still half hidden."""
        for young in [each for each in self._people if each.visible and 0 < self._time - each.born_at < 0.7]:
            lost = [each for each in self._people if not each.visible and each.seen_at < young.born_at]
            for old in identify(lost, [young.sighting], self._time, self._anatomy).values() if lost else ():
                young.identity, young.born_at = old.identity, old.born_at
                self._people.remove(old)
                self._people.sort(key=lambda person: person.identity)

    def _poses(self, image: np.ndarray, seconds: float) -> Poses:
        people = [person for person in self._people if person.visible]
        if self._main and self._view:
            self._main.update(self._people, self._view.size, seconds)
            people = [person for person in people if person.identity == self._main.identity]
        return Poses(
            [person.smoother.joints if self._smooth else person.sighting.joints for person in people],
            [person.scores if self._smooth else person.sighting.scores for person in people],
            [within(person.box, image) for person in people],
            [person.confidence for person in people],
            self._estimator.skeleton,
            [person.identity for person in people],
        )
