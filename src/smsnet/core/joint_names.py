"""What joints' names tell: which side each is on, and which two change places in a mirror."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence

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
_HUMAN_PARTS = ("nose", "eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle")
_OPPOSITES = [
    tuple(pair.split("/"))
    for pair in [
        "l/r",
        "left/right",
        "link/recht",
        "gauche/droite",
        "gauche/droit",
        "izquierd/derech",
        "izq/der",
        "izq/dch",
        "esquerd/direit",
        "sinistr/destr",
        "sinister/dexter",
        "sin/dex",
        "sx/dx",
        "lewy/prawy",
        "lewa/prawa",
        "лев/прав",
        "左/右",
        "왼/오른",
        "port/starboard",
    ]
]
"""Left and right, in labels' languages. They count only where exchanging them turns one joint's name into another's."""
_SIDE_HINTS = frozenset(
    [
        "lf",
        "rf",
        "lh",
        "rh",
        "lb",
        "rb",
        "fl",
        "fr",
        "hl",
        "hr",
        "bl",
        "br",
        "lt",
        "rt",
        "near",
        "far",
        "ipsi",
        "contra",
        "side",
        "flank",
        "lateral",
    ]
)
_IN_TWOS = re.compile(
    r"(fore|front|hind|rear|back|near|far|ipsi|contra)?(paw|hoof|hoove|leg|limb|arm|hand|foot|feet|toe|heel|ankle|knee|hock|hip|thigh|elbow"
    r"|wrist|shoulder|finger|thumb|eye|ear|cheek|wing|antenna|whisker|horn|claw|flipper|pectoral|fetlock)(s|e|tip|base)?"
)
_BETWEEN = frozenset(["mid", "middle", "center", "centre", "central", "between", "midpoint"])
_ON_THE_MIDLINE = re.compile(
    r"nose|snout|muzzle|beak|bill|mouth|lip|chin|jaw|tongue|head|skull|crown|throat|neck|nape|withers|spin|vertebra|back"
    r"|dorsal|ventral|thora|chest|breast|stern|belly|abdom|torso|trunk|body(?! ?part)|waist|pelvi|root|rump"
    r"|tail|caudal|centroid"
)


def side_and_part(name: str) -> tuple[str, str]:
    """("left", "knee") for left_knee, LKnee, Knee.L, l-knee and the like. The side is "" for a central joint."""
    words = _words(name)
    side = next((word for word in words if word in _SIDES), "")
    if side:
        words.remove(side)
    part = "".join(words)
    if not side and (joined := re.fullmatch(r"(left|right)(.+)", part)):
        side, part = joined.groups()
    elif not side and part[:1] in _SIDES and _SYNONYMS.get(part[1:], part[1:]) in _HUMAN_PARTS and part != "rear":
        side, part = part[0], part[1:]
    return _SIDES.get(side, ""), _SYNONYMS.get(part, part)


def canonical_name(name: str) -> str:
    """The spelling under which the usual ways of writing a joint's name are equal."""
    return "_".join(filter(None, side_and_part(name)))


def mirror_order(names: Sequence[str]) -> list[int]:
    """Each joint's mirror image by its name, or itself."""
    parts = [side_and_part(name) for name in names]
    counts = Counter(parts)
    unique = {key: index for index, key in enumerate(parts) if counts[key] == 1}
    order = list(range(len(names)))
    for (side, part), left in unique.items():
        if side == "left" and (right := unique.get(("right", part))) is not None:
            order[left], order[right] = right, left
    for left, right in twins(names):
        order[left], order[right] = right, left
    return order


def twins(names: Sequence[str]) -> list[tuple[int, int]]:
    """Left and right among names with no plain side, which differ only by it: LF_paw and RF_paw, earl and earr."""
    plain = {"".join(_words(name)): index for index, name in enumerate(names) if not side_and_part(name)[0]}
    found = {
        (index, plain[other])
        for name, index in plain.items()
        for left, right in _OPPOSITES
        for match in re.finditer(left, name)
        if (other := name[: match.start()] + right + name[match.end() :]) in plain
    }
    uses = Counter(index for pair in found for index in pair)
    return sorted(pair for pair in found if uses[pair[0]] == uses[pair[1]] == 1)


def unpaired_sides(names: Sequence[str], mirror: Sequence[int]) -> list[int]:
    """The joints that `mirror` leaves in place though they are, or may be, on one side of the body."""
    by_name, words = mirror_order(names), [_words(name) for name in names]
    alone = [joint for joint, other in enumerate(mirror) if joint == other]
    sided = {joint for joint in alone if by_name[joint] != joint or side_and_part(names[joint])[0]}
    if any(other not in (joint, by_name[joint]) for joint, other in enumerate(mirror)):
        return sorted(sided)  # Someone chose this order, and knew the joints better than their names tell.
    # "hip" beside a left and a right hip is the point between them.
    paired_parts = {side_and_part(names[joint])[1] for joint, other in enumerate(mirror) if joint != other}
    siblings = defaultdict(list)
    for joint in alone:
        own = words[joint]
        if _BETWEEN & set(own) or side_and_part(names[joint])[1] in {*paired_parts, "pelvis"}:
            continue
        if _SIDE_HINTS & set(own) or any(map(_IN_TWOS.fullmatch, own)):
            sided.add(joint)
        elif not _ON_THE_MIDLINE.search(" ".join(own)):
            # Sided joints come in twos, so names that differ by one word may be a pair: pata_1 and pata_2.
            for place in range(len(own) if len(own) > 1 else 0):
                siblings[place, *own[:place], *own[place + 1 :]].append(joint)
    return sorted(sided.union(*(group for group in siblings.values() if len(group) > 1)))


def _words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|(?<=\D)(?=\d)", " ", name)
    return re.findall(r"[^\W_]+", unicodedata.normalize("NFC", spaced.casefold()))
