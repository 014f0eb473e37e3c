"""Every threshold of the tracker."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TrackerConfig:
    detect_seconds: float = 0.29
    search_seconds: float = 0.09
    search_for: float = 1.0
    carry_seconds: float = 0.075
    carry_reshaping: float = 0.005
    crowd: int = 2
    flow_holds: float = 0.8
    flow_fails: float = 0.3
    same_box_iou: float = 0.5
    box_gain: float = 0.5
    least_pose: float = 0.5
    clear_pose: float = 0.7
    undetected_seconds: float = 2.0
    covered_pose: float = 0.2
    new_track: float = 0.4
    covered_new: float = 0.2
    memory_seconds: float = 3.0
    memory_after_leaving: float = 0.6
    far_lean: float = 0.7
    position_noise: float = 0.05
    covered_noise: float = 2.0
    acceleration: float = 0.15
    first_speed: float = 0.7
    size_noise: float = 0.15
    appearance_weight: float = 12.0
    appearance_seconds: float = 1.5
    appearance_even: float = 0.4
    covered_appearance: float = 0.7
    flow_bonus: float = 4.0
    gate: float = 4.0
    tail: float = 3.0
    young: float = 1.0
    sudden: float = 0.6
    least_sudden: float = 0.3
    regain_seconds: float = 0.7
    longest_swap: float = 0.1
    limbs_apart: float = 0.08
    swap_ratio: float = 0.5
    joint_noise: float = 0.002
    drift: float = 0.002
    limb_flow_error: float = 0.5
    body_flow_error: float = 0.05
    unfound: float = 0.02
    prominence_seconds: float = 5.0
    takeover: float = 2.0
    look_hidden: float = 0.0
    outrun: float = 0.12
    x1: float = 0
    x2: float = 2
    x3: float = 4
    x4: float = 2
    x5: float = 0.3
    x6: float = 1
    x7: float = 0
    steady: float = 0.6
    side_earning: float = 0.5
    side_evidence: float = 0.2
