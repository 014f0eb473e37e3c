"""The people of each frame in turn, with as little work for the networks as keeps them right."""

import itertools
import math
from collections.abc import Generator
from typing import Any

import numpy as np

from smsnet.core.errors import InputError
from smsnet.core.frames import Frame
from smsnet.core.geometry import box_areas, box_iou, checked_boxes
from smsnet.core.poses import Poses
from smsnet.media.photos import read_photo
from smsnet.pipeline import Pipeline
from smsnet.tracking.anatomy import anatomy_of
from smsnet.tracking.crops import has_area, within
from smsnet.tracking.main_person import MainPerson
from smsnet.tracking.matching import cheapest_pairs, identify, mark_covered, without_repeats
from smsnet.tracking.person import MEMORY, Person, Sighting
from smsnet.tracking.presence import is_a_newcomer, is_amiss, is_still_there
from smsnet.tracking.scene import View
from smsnet.tracking.sightings import Spotter

DETECT_EVERY = 0.29
"""Seconds. With the frame that it waits for, a newcomer is found within a third of a second."""
SEARCH_EVERY = 0.09
"""Seconds between detections while nobody is in view, or somebody has just been lost."""
LONGEST_CARRY = 0.075
"""Seconds for which optical flow alone may carry a person who keeps their shape."""
_MOST_RESHAPING = 0.01
"""In person sizes. Up to this, carried joints were as near the next pose as the network's own noise allows."""


class Tracker:
    def __init__(
        self, pipeline: Pipeline, *, smooth: bool = True, roi: Any = None, ids: Any = None, most_prominent: Any = None
    ) -> None:
        main_person = most_prominent == 1
        self._roi, self._ids, self._most = roi, None if ids is None else list(ids), most_prominent
        self._given: np.ndarray | None = None
        self._pipeline, self._smooth = pipeline, smooth
        self._anatomy, self._spotter = anatomy_of(pipeline.skeleton), Spotter(pipeline)
        self._main = MainPerson() if main_person else None
        self._identities = itertools.count(1)
        self._people: list[Person] = []
        self._view: View | None = None
        self._covered: tuple[View, list[Person]] | None = None
        self._time = self._detected_at = -math.inf
        self._travel = 0.0

    def track(self, video: Any) -> Generator[Frame, None, None]:
        """Each frame of an open `Video`, with its people. The video is closed when the loop is left."""
        with video:
            for index, time, image in video:
                yield Frame(index, time, image, self.update(image, time))

    def update(self, image: Any, time: float, boxes: Any = None, *, bgr: bool = False) -> Poses:
        rgb = read_photo(image, bgr=bgr)
        if not self._time < time < math.inf:
            raise InputError(f"The time is {time}, but it must be later than the last frame's, {self._time}.")
        self._given = None if boxes is None else checked_boxes(boxes, (rgb.shape[0], rgb.shape[1]))
        poses = self.step(rgb, time)
        poses.image_size = rgb.shape[:2]
        if self._roi is not None:
            centres = (poses.boxes[:, :2] + poses.boxes[:, 2:]) / 2
            poses = poses[((centres >= self._roi[:2]) & (centres <= self._roi[2:])).all(1)]
        poses = poses if self._ids is None else poses[np.isin(poses.ids, self._ids)]
        return poses[np.sort(np.argsort(-box_areas(poses.boxes))[: self._most])]

    def step(self, image: np.ndarray, time: float) -> Poses:
        """The people in the next frame, which must be later than the last."""
        seconds, self._time = min(time - self._time, MEMORY), time
        self._people = [person for person in self._people if not person.forgotten(time)]
        if self._covered and all(person.forgotten(time) for person in self._covered[1]):
            self._covered = None
        self._follow(image, seconds)
        visible = [person for person in self._people if person.visible]
        if self._detection_is_due(visible):
            self._settle(image, self._search(image, visible, {}))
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
        if self._covered and self._view.shift_since(self._covered[0]) is not None:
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
        just_lost = any(not person.visible and self._time - person.seen_at < 1.2 for person in self._people)
        interval = SEARCH_EVERY if just_lost or not visible else DETECT_EVERY
        return (
            self._pipeline.config.exact
            or self._given is not None
            or self._time - self._detected_at >= interval
            or self._travel > 0.1
            or any(person.followed < 0.4 for person in visible)
        )

    def _can_be_carried(self, person: Person) -> bool:
        if self._pipeline.config.exact:
            return False
        unseen = self._time - person.seen_at
        if self._main and person.identity != self._main.identity:
            return unseen < DETECT_EVERY and person.followed > 0.5
        return self._smooth and unseen < LONGEST_CARRY and person.followed > 0.9 and person.reshaped < _MOST_RESHAPING

    def _sight(
        self, image: np.ndarray, people: list[Person], redrawn: dict[Person, np.ndarray]
    ) -> dict[Person, Sighting]:
        """A sighting of each person, from the pose network unless flow will do. Some have a box `redrawn` for them."""
        due = [person for person in people if person in redrawn or not self._can_be_carried(person)]
        boxes = [redrawn[person] if person in redrawn else within(person.box, image) for person in due]
        seen = dict(zip(due, self._spotter.known(image, due, boxes, self._time), strict=True))
        return {person: seen.get(person) or person.carried() for person in people}

    def _update(self, image: np.ndarray, visible: list[Person]) -> None:
        """Finds the known people where flow expects them, and calls on the detector only if one of them is amiss."""
        seen = self._sight(image, visible, {})
        sightings = list(seen.values())
        mark_covered(sightings)
        if any(is_amiss(person, sighting) for person, sighting in seen.items() if not sighting.carried):
            self._settle(image, self._search(image, visible, seen))
        elif len(visible) == 1 and visible[0].followed > 0.8:
            visible[0].accept(sightings[0], image, self._time)
            self._recognise()
        else:
            self._settle(image, sightings)

    def _search(self, image: np.ndarray, visible: list[Person], seen: dict[Person, Sighting]) -> list[Sighting]:
        """Everyone in the frame. Those already `seen` are looked at again only if their box was off."""
        given = self._given
        detections = self._pipeline.detect(image) if given is None else np.c_[given, np.ones(len(given))][:, :5]
        self._detected_at, self._travel = self._time, 0.0
        overlaps = box_iou(np.reshape([within(person.box, image) for person in visible], (-1, 4)), detections)
        pairs = cheapest_pairs(np.where(overlaps > 0.5, -overlaps, np.inf))
        redrawn = {visible[row]: detections[column, :4] for row, column in pairs if overlaps[row, column] < 0.8}
        seen = seen | self._sight(
            image, [person for person in visible if person in redrawn or person not in seen], redrawn
        )
        for row, column in pairs:
            seen[visible[row]].box_score = float(detections[column, 4])
        undetectable = [each for each in self._people if not each.visible and each.seen_at - each.detected_at > 0.5]
        others = np.delete(detections, [column for _, column in pairs], axis=0)
        sightings = [
            *(sighting for person, sighting in seen.items() if is_still_there(person, sighting, self._time)),
            *self._spotter.hidden(image, undetectable, self._time),
            *self._spotter.new(image, others, self._time),
        ]
        return self._spotter.with_turned(image, sightings, self._time)

    def _settle(self, image: np.ndarray, sightings: list[Sighting]) -> None:
        """Gives each sighting to a known or a new person. Whoever gets none is hidden."""
        sightings = without_repeats(sightings, self._anatomy)[: self._pipeline.config.max_people]
        mark_covered(sightings)
        owners = identify(self._people, sightings, self._time, self._anatomy, len(self._people))
        for person in set(self._people) - set(owners.values()):
            if person.visible:
                person.lose(image)
        for sighting in sightings:
            if sighting in owners:
                owners[sighting].accept(sighting, image, self._time)
            elif is_a_newcomer(sighting, self._people, self._time):
                self._people.append(Person(next(self._identities), sighting, image, self._time, self._anatomy))
                self._covered = None
        self._recognise()

    def _recognise(self) -> None:
        """Gives the old identity back to someone who was taken for new while still half hidden."""
        for young in [each for each in self._people if each.visible and 0 < self._time - each.born_at < 0.7]:
            lost = [each for each in self._people if not each.visible and each.seen_at < young.born_at]
            if not lost:
                continue
            for old in identify(lost, [young.sighting], self._time, self._anatomy, len(self._people) - 1).values():
                young.identity, young.born_at = old.identity, old.born_at
                self._people.remove(old)
                self._people.sort(key=lambda person: person.identity)

    def _poses(self, image: np.ndarray, seconds: float) -> Poses:
        people = [person for person in self._people if person.visible]
        if self._main and self._view:
            self._main.update(self._people, self._view.size, seconds)
            people = [person for person in people if person.identity == self._main.identity]
        raw = [not self._smooth and person.seen_at == self._time for person in people]
        return Poses(
            [p.sighting.joints if is_raw else p.smoother.joints for p, is_raw in zip(people, raw, strict=True)],
            [p.sighting.scores if is_raw else p.scores for p, is_raw in zip(people, raw, strict=True)],
            [within(person.box, image) for person in people],
            [person.confidence for person in people],
            self._pipeline.skeleton,
            [person.identity for person in people],
        )
