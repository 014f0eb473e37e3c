"""Every threshold between a picture and its people."""

from dataclasses import dataclass

import numpy as np

from smsnet.core.errors import InputError
from smsnet.pipeline.observations import confidence


@dataclass(frozen=True)
class PipelineConfig:
    """The first group is what users set through `PoseEstimator`."""

    box_threshold: float = 0.3
    max_people: int = 100
    subjects: int | None = None
    """How many are known to be in view. Then the best that many are kept, however doubtful."""
    flip: bool = False
    fast: bool = False
    exact: bool = False

    fast_zoom: float = 0.77
    """The detector's input under `fast`, as a share of the usual side."""
    closest_look: float = 0.3
    least_zoom: float = 1.5
    most_zoom: float = 3
    """A large picture is seen again at up to this scale and zoom, unless that is hardly closer than the first look."""
    largest_in_closer_look: float = 192
    """Pixels of that look. The detector splits people who are larger than those it was trained on."""
    box_nms_iou: float = 0.6
    """Boxes that overlap by more than this vote for one."""
    weak_box_margin: float = 0.1
    weak_box_side: float = 44
    weak_box_iou: float = 0.5
    """A box that barely passes `box_threshold` gets no crop if it is this small or this much like a better one."""
    least_box_of_subject: float = 0.05
    spare_boxes: int = 2
    """With `subjects`, this many more boxes get a crop, so that the poses can choose among them."""
    small_person: float = 64
    """Pixels. A box with no longer side takes the model's smallest crop. That costs under 0.1 AP, and 110 costs 0.5."""
    small_crop_margin: float = 1.1
    """A small crop spends fewer of its pixels around the box: 1.9 AP better than the usual 1.25."""
    certain_box: float = 0.7
    """A box that scores this holds a person, however unclear the pose."""
    least_confidence: float = 0.4
    """Of a person whose box is not certain."""
    pose_nms_oks: float = 0.75
    """A pose that is more like a better one than this is a duplicate."""
    clear_person: float = 0.6
    """Above this confidence, nobody is looked at another way up."""
    prominent_side: float = 0.3
    explained_share: float = 0.3
    """Unless a box of this share of the picture's longer side has less than this share inside clear people."""
    rotated_zoom: float = 0.7
    """Three turned looks at this share of the usual side take about as long as one and a half usual ones."""
    least_rotated_box: float = 0.5
    least_rotated_confidence: float = 0.55
    """Both are above the bars for upright people, since three more looks are three more chances to be wrong."""
    rival_iou: float = 0.4
    piece_share: float = 0.6
    """A turned person and another are one if their boxes overlap this much, or an unclear one lies this far inside."""
    least_rotated_gain: float = 0.05
    """The confidence by which a turned pose must lead an upright rival."""

    def __post_init__(self) -> None:
        check_count("max_people", self.max_people)
        check_count("subjects", 1 if self.subjects is None else self.subjects)
        if not isinstance(self.box_threshold, int | float | np.floating) or not 0 <= self.box_threshold <= 1:
            raise InputError(f"threshold is {self.box_threshold!r}, but it must be a number from 0 to 1.")

    def is_person(self, box_scores: np.ndarray, pose_scores: np.ndarray) -> np.ndarray:
        """A mask of the detections that hold somebody. A low `box_threshold` lowers this bar too."""
        least = 0 if self.subjects else min(self.least_confidence, 0.75 * self.box_threshold**0.5)
        return (box_scores >= self.certain_box) | (confidence(box_scores, pose_scores) >= least)


def check_count(name: str, count: object) -> None:
    if not isinstance(count, int | np.integer) or count < 1:
        raise InputError(f"{name} is {count!r}, but it must be a whole number from 1 up.")
