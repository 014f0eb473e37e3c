"""The joints that a model finds: one value that drives heads, flips, drawing and OKS."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from smsnet.core.errors import InputError
from smsnet.core.joint_names import canonical_name, mirror_order, side_and_part, twins, unpaired_sides

DEFAULT_SIGMA = 0.07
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
        if edges is None:
            index = {canonical_name(name): i for i, name in enumerate(names)}
            edges = [(index[a], index[b]) for a, b in _HUMAN_BONES if a in index and b in index]
        if mirror is None:
            mirror = mirror_order(names)
        if sigmas is None:
            sigmas = [_COCO_SIGMAS.get(side_and_part(name)[1], DEFAULT_SIGMA) for name in names]
        return cls(names, tuple((int(a), int(b)) for a, b in edges), tuple(map(int, mirror)), tuple(map(float, sigmas)))

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def sides(self) -> tuple[str, ...]:
        """For each joint: "left", "right" or ""."""
        sides = [side_and_part(name)[0] for name in self.names]
        for left, right in twins(self.names):
            sides[left], sides[right] = "left", "right"
        return tuple(sides)

    @cached_property
    def pairs(self) -> tuple[tuple[str, str], ...]:
        """The joints that change places in a mirror."""
        return tuple((self.names[i], self.names[j]) for i, j in enumerate(self.mirror) if i < j)

    @cached_property
    def can_mirror(self) -> bool:
        """Whether every joint that has a side has its pair. If not, a flipped picture would be labelled wrongly."""
        return bool(self.pairs) and not unpaired_sides(self.names, self.mirror)

    def describe_mirroring(self) -> str:
        """A line for the user to check."""
        if self.can_mirror:
            return f"Left and right pairs, swapped in mirrored photos: {', '.join(map('/'.join, self.pairs))}."
        if not self.pairs:
            return "The joints' names do not give left and right pairs, so photos are not mirrored."
        alone = [self.names[joint] for joint in unpaired_sides(self.names, self.mirror)]
        return (
            f"Photos are not mirrored: no opposite is known for {', '.join(alone[:8])}{'...' * (len(alone) > 8)}. "
            'Name sided joints with "left" and "right", and central ones with "mid".'
        )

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
