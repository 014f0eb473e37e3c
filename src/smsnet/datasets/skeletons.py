"""A skeleton from what a label file says of its joints."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from smsnet.core.errors import InputError
from smsnet.core.joint_names import mirror_order
from smsnet.core.skeleton import COCO, DEFAULT_SIGMA, Skeleton
from smsnet.datasets.reading import shortened

MOST_JOINTS = 1000
PERSON_NAMES = frozenset({"person", "persons", "people", "human", "pedestrian"})


def named_skeleton(source: Path, names: Any, bones: Any = None, mirror: Any = None, sigmas: Any = None) -> Skeleton:
    """Whatever is not given is inferred from the names. So is a mirror order that swaps nothing, a common default."""
    if not isinstance(names, list) or len(names) > MOST_JOINTS:
        raise InputError(f"{source}: the joint names must be a list of up to {MOST_JOINTS}, not {shortened(names)}.")
    names = tuple(str(name).strip() for name in names)
    if mirror == list(range(len(names))):
        mirror = None
    try:
        edges = None if names == COCO.names else _edges(bones or [], names)
        return Skeleton.from_names(names, edges or None, mirror or None, sigmas or None)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{source}: its bones, mirror order and sigmas must be lists of numbers ({error}).") from None


def animal_skeleton(source: Path, names: list[str], bones: list[Any], symmetries: Sequence[Any] = ()) -> Skeleton:
    """For tools that state no OKS tolerances. A mouse's ear is not held to COCO's for a person's."""
    mirror = mirror_order(names)
    for a, b in ([names.index(end) for end in pair] for pair in symmetries if set(pair) <= set(names)):
        for partner in (mirror[a], mirror[b]):
            mirror[partner] = partner
        mirror[a], mirror[b] = b, a
    skeleton = named_skeleton(source, names, [bone for bone in bones if all(end in names for end in bone)], mirror)
    is_human = sum(skeleton.get(name) is not None for name in COCO.names[5:]) * 2 > len(COCO.names[5:])
    return skeleton if is_human else replace(skeleton, sigmas=(DEFAULT_SIGMA,) * len(skeleton))


def guessed_names(source: Path, count: int, kind: str, mirror: Any = None) -> tuple[list[str], str]:
    """Names for joints that a file only counts, and a note that says so. `kind` is the class, such as "person"."""
    swaps = mirror and mirror != list(range(count))
    if count == len(COCO) and (mirror == list(COCO.mirror) if swaps else kind.strip().lower() in PERSON_NAMES):
        return list(COCO.names), f"{source} does not name its 17 joints; they are taken to be COCO's, in COCO's order."
    names = [f"joint_{index}" for index in range(count)]
    return names, f"{source} does not name its joints; they are called {names[0]} to {names[-1]}."


def _edges(bones: list[Any], names: tuple[str, ...]) -> list[tuple[int, int]]:
    """COCO counts joints from 1, but some tools count from 0. Bones are only drawn, so a stray one is skipped."""
    if all(isinstance(end, str) and end in names for bone in bones for end in bone):
        return [(names.index(a), names.index(b)) for a, b in bones]
    first = 0 if any(int(end) == 0 for bone in bones for end in bone) else 1
    edges = [(int(a) - first, int(b) - first) for a, b in bones]
    return [edge for edge in edges if min(edge) >= 0 and max(edge) < len(names)]
