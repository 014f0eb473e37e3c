"""The joints that a model finds: one value that drives heads, flips, drawing and OKS."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from smsnet.core.errors import InputError

DEFAULT_SIGMA = 0.07
_SIDES = {"l": "left", "left": "left", "lft": "left", "r": "right", "right": "right", "rgt": "right"}
_SYNONYMS = {
    "sho": "shoulder",
    "shldr": "shoulder",
    "elb": "elbow",
    "wri": "wrist",
    "kne": "knee",
    "ank": "ankle",
    "tophead": "headtop",
    "topofhead": "headtop",
    "midhip": "pelvis",
}
_COCO_SIGMAS = {
    "nose": 0.026,
    "eye": 0.025,
    "ear": 0.035,
    "shoulder": 0.079,
    "elbow": 0.072,
    "wrist": 0.062,
    "hip": 0.107,
    "knee": 0.087,
    "ankle": 0.089,
}
_COCO_NAMES = ("nose", *(f"{side}_{part}" for part in list(_COCO_SIGMAS)[1:] for side in ("left", "right")))
_FULL_NAMES = (*_COCO_NAMES, "left_heel", "right_heel", "left_big_toe", "right_big_toe", "head_top", "neck")
_LIMBS = [("shoulder", "elbow"), ("elbow", "wrist"), ("shoulder", "hip"), ("hip", "knee"), ("knee", "ankle")]
_HUMAN_BONES = [
    ("left_shoulder", "right_shoulder"),
    ("left_hip", "right_hip"),
    *((f"{side}_{a}", f"{side}_{b}") for side in ("left", "right") for a, b in [*_LIMBS, ("eye", "ear")]),
    ("nose", "left_eye"),
    ("nose", "right_eye"),
    ("pelvis", "thorax"),
    ("thorax", "upperneck"),
    ("upperneck", "headtop"),
]


def side_and_part(name: str) -> tuple[str, str]:
    """("left", "knee") for left_knee, LKnee, Knee.L, l-knee and the like. The side is "" for a central joint."""
    spaced = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|(?<=\D)(?=\d)", " ", name)
    words = re.findall(r"[^\W_]+", spaced.casefold())
    side = next((word for word in words if word in _SIDES), "")
    if side:
        words.remove(side)
    part = "".join(words)
    if not side and (joined := re.fullmatch(r"(left|right)(.+)", part)):
        side, part = joined.groups()
    elif not side and part[:1] in _SIDES and _SYNONYMS.get(part[1:], part[1:]) in _COCO_SIGMAS and part != "rear":
        side, part = part[0], part[1:]
    return _SIDES.get(side, ""), _SYNONYMS.get(part, part)


def canonical_name(name: str) -> str:
    """The spelling under which the usual ways of writing a joint's name are equal."""
    return "_".join(filter(None, side_and_part(name)))


@dataclass(frozen=True)
class Skeleton:
    """Joint names, the bones to draw, each joint's mirror image (an index) and each joint's OKS tolerance."""

    names: tuple[str, ...]
    edges: tuple[tuple[int, int], ...]
    mirror: tuple[int, ...]
    sigmas: tuple[float, ...]

    def __post_init__(self) -> None:
        count = len(self.names)
        if not count or not all(isinstance(name, str) and name for name in self.names):
            raise InputError("A skeleton needs at least one joint, and a name for each.")
        if repeated := [name for name, times in Counter(self.names).items() if times > 1]:
            raise InputError(f"The joint name {repeated[0]!r} is used twice. Give each joint its own name.")
        for edge in self.edges:
            if len(edge) != 2 or not all(isinstance(end, int) and 0 <= end < count for end in edge):
                raise InputError(f"The bone {edge} must join two of the joints 0 to {count - 1}.")
        if sorted(self.mirror) != list(range(count)) or any(self.mirror[j] != i for i, j in enumerate(self.mirror)):
            raise InputError(f"The left-right order {list(self.mirror)} must swap pairs among the {count} joints.")
        if len(self.sigmas) != count or not all(0 < sigma < float("inf") for sigma in self.sigmas):
            raise InputError(f"The skeleton needs one positive OKS sigma for each of its {count} joints.")

    @classmethod
    def from_names(
        cls,
        names: Iterable[str],
        edges: Iterable[Sequence[int]] | None = None,
        mirror: Iterable[int] | None = None,
        sigmas: Iterable[float] | None = None,
    ) -> "Skeleton":
        """A skeleton with whatever is not given inferred from the names."""
        names = tuple(names)
        if names == _FULL_NAMES and edges is mirror is sigmas is None:
            return FULL
        parts = [side_and_part(name) for name in names]
        if edges is None:
            index = {canonical_name(name): i for i, name in enumerate(names)}
            edges = [(index[a], index[b]) for a, b in _HUMAN_BONES if a in index and b in index]
        if mirror is None:
            unique = {key: i for i, key in enumerate(parts) if parts.count(key) == 1}
            opposite = {"left": "right", "right": "left", "": ""}
            mirror = [
                unique.get((opposite[side], part), i) if (side, part) in unique else i
                for i, (side, part) in enumerate(parts)
            ]
        if sigmas is None:
            sigmas = [_COCO_SIGMAS.get(part, DEFAULT_SIGMA) for _, part in parts]
        return cls(names, tuple((int(a), int(b)) for a, b in edges), tuple(map(int, mirror)), tuple(map(float, sigmas)))

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def sides(self) -> tuple[str, ...]:
        """For each joint: "left", "right" or ""."""
        return tuple(side_and_part(name)[0] for name in self.names)

    @cached_property
    def can_mirror(self) -> bool:
        """Whether left and right pairs are known. Without them a flipped picture would be labelled wrongly."""
        paired = [i != j for i, j in enumerate(self.mirror)]
        return any(paired) and all(is_paired for is_paired, side in zip(paired, self.sides, strict=True) if side)

    def find(self, name: str) -> int:
        """The index of the joint with this name, in any usual spelling."""
        if (index := self.get(name)) is None:
            raise InputError(f"There is no joint {name!r}. This skeleton has {', '.join(self.names)}.")
        return index

    def get(self, name: str) -> int | None:
        """As `find`, with None for a joint that the skeleton lacks."""
        if name in self.names:
            return self.names.index(name)
        return self._by_canonical_name.get(canonical_name(name))

    @cached_property
    def _by_canonical_name(self) -> dict[str, int]:
        return {canonical_name(name): i for i, name in enumerate(self.names)}


COCO = Skeleton.from_names(_COCO_NAMES)
FULL = Skeleton.from_names(
    _FULL_NAMES,
    edges=[*COCO.edges, (15, 17), (17, 19), (15, 19), (16, 18), (18, 20), (16, 20), (5, 22), (6, 22), (22, 21)],
    # COCO-WholeBody's for the feet, and CrowdPose's for the head and neck.
    sigmas=[*COCO.sigmas, 0.066, 0.066, 0.068, 0.068, 0.079, 0.079],
)
MPII = Skeleton.from_names(
    [
        *("right_ankle", "right_knee", "right_hip", "left_hip", "left_knee", "left_ankle"),
        *("pelvis", "thorax", "upper_neck", "head_top"),
        *("right_wrist", "right_elbow", "right_shoulder", "left_shoulder", "left_elbow", "left_wrist"),
    ]
)
