"""The tracker's thresholds. `benchmarks/tracking.py rules` scores it with each rule switched off."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TrackerConfig:
    """Times are in seconds, and lengths in person sizes: the longer side of a person's box."""

    # When the networks run
    detect_seconds: float = 0.29
    """Between detections. With the frame that it waits for, a newcomer is found within a third of a second."""
    search_seconds: float = 0.09
    """The same while nobody is in view, a pose has faded, or one of a few people or of the `subjects` is hidden."""
    rotated_seconds: float = 1.0
    """Between searches for more people who lie or are upside down, once somebody is in view."""
    carry_seconds: float = 0.075
    carry_reshaping: float = 0.002
    """Flow alone may carry someone for this long, until a joint has moved against the body by this much."""
    crowd: int = 2
    longest_carry: float = 0.14
    """With more people in view, the time grows with their number, up to this, and the movement with its square."""
    small_crop_pixels: float = 20
    """For each person in view. Smaller people take the small crop: among 15, all under 300 pixels."""
    flow_holds: float = 0.8
    flow_fails: float = 0.3
    """Shares of a person that flow found again: enough to be carried, and so little that the joints start afresh."""
    same_box_iou: float = 0.5
    steady_box_iou: float = 0.7
    """A detection that overlaps a track's box by the first is theirs. Below the second, the crop moves towards it."""
    far_lean: float = 0.7
    """Radians. Someone who leans further is also tried in a turned crop whenever the detector runs."""

    # Who is there
    least_pose: float = 0.5
    clear_pose: float = 0.75
    undetected_seconds: float = 2.0
    """The pose score that keeps a track rises from the first to the second, while the detector misses it this long."""
    proven_box: float = 0.5
    proven_pose: float = 0.6
    """It rises only to the second for someone whose box once scored the first: back-lit, perhaps, but no statue."""
    covered_newcomer: float = 0.4
    """A newcomer's pose score counts this much less if their box is all covered: it is often a piece of someone."""
    memory_seconds: float = 3.0
    memory_after_leaving: float = 0.6
    """How long a hidden track is kept; less at the picture's edge, where the next one in is likely somebody else."""

    # The motion model, as standard deviations
    position_noise: float = 0.05
    covered_noise: float = 2.0
    """Of a box's centre; and how many times as much is added when the box is all covered."""
    first_speed: float = 0.7
    """A second: a walk."""
    acceleration: float = 0.15
    """The change of that speed in a second."""
    size_noise: float = 0.15
    """Of the logarithm of a box's size."""

    # Association. Costs are negative log odds of being the same person
    gate: float = 2.0
    """A dearer pair is two people."""
    even_distance: float = 0.4
    """The appearance distance that says nothing. On the MOT clips the median is 0.2 for one person and 0.7 for two."""
    appearance_weight: float = 18.0
    covered_appearance: float = 0.9
    """The cost of a unit of that distance, and the share of it that is ignored when the box is all covered."""
    appearance_seconds: float = 1.5
    """A track's colours are a mean over about this long."""
    flow_weight: float = 4.0
    """The gain for a pose that is just where flow expected it."""
    look_alikes: int = 6
    """Among fewer tracks than this a look-alike is unlikely, and the wrong place counts for less at the gate."""

    # Jump cuts, where the scene stays and the people change
    jump_change: float = 4.0
    jump_suddenness: float = 10.0
    jump_distance: float = 0.3
    """A patch's histogram moves by this many grey levels and this many times the usual, and the colours by this much.
    Between two people in black it moved by 6 to 8; in a golf swing or a catch, by 1 to 2."""

    # Joints, as standard deviations
    joint_noise: float = 0.002
    """Of the network's joint that scores 1. It grows with the inverse square of the score."""
    drift: float = 0.001
    """How far a joint may creep unseen in a second."""
    limb_flow_error: float = 0.7
    body_flow_error: float = 0.05
    """The share of a movement that flow may get wrong. The window about a limb also holds background."""
    unfound_error: float = 0.02
    """Of a joint that flow lost."""

    # Left and right
    limbs_apart: float = 0.08
    """Twin joints that are nearer than this cannot be told apart."""
    swap_ratio: float = 0.5
    """A joint is on the wrong side if it is this much nearer to its twin's place than to its own."""
    side_earning: float = 0.5
    side_evidence: float = 0.2
    """Agreement counts this much against disagreement, up to a limit: 0.2 s of joints scoring 0.64, 0.06 s at 0.97."""

    # The most prominent people
    prominence_seconds: float = 5.0
    takeover: float = 2.0
    """Prominence is a mean over this long, and a chosen person gives way only to this many times their own."""
