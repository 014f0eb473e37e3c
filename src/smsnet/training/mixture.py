"""The data sets of a run, brought to one skeleton and weighted."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from smsnet.core.errors import InputError
from smsnet.core.skeleton import Skeleton
from smsnet.datasets import Dataset, LabelledPhoto, read_dataset, read_for_evaluation
from smsnet.datasets.records import match_joints
from smsnet.media.sources import find_photos
from smsnet.training.recipes import Recipe

HEAVIEST = 1000


@dataclass(frozen=True)
class Sources:
    """Where a run's labels are.

    Attributes:
        data: label files or folders. The first gives the skeleton, and the validation photos unless `validation` does.
        weights: for each, how many times an epoch draws each of its people; 1 by default.
        images: for each, the folder of its photos, where the labels do not lead to them.
        nobody: photos, or folders of them, with no subject in them, for a detector to learn from.
    """

    data: Sequence[Path]
    weights: Sequence[float] = ()
    images: Sequence[Path] = ()
    validation: Path | None = None
    validation_images: Path | None = None
    nobody: Sequence[Path] = ()


@dataclass(frozen=True)
class Mixture:
    """Weighted training sets and a validation set. For a pose network they all have `skeleton`."""

    sets: tuple[Dataset, ...]
    weights: tuple[float, ...]
    validation: Dataset
    skeleton: Skeleton | None
    notes: tuple[str, ...]
    nobody: tuple[LabelledPhoto, ...] = ()

    def for_detector(self) -> "Mixture":
        for dataset in (*self.sets, self.validation):
            if dataset.format == "mpii":
                raise InputError(f"{dataset.source}: MPII leaves people unboxed, so it cannot teach a detector.")
        for dataset in (self.sets[0], self.validation):
            if not any(len(photo) for photo in dataset.photos):
                raise InputError(f"{dataset.source} has no boxes in one of its splits.")
        return replace(self, skeleton=None)

    def describe(self) -> str:
        return "; ".join(
            f"{len(dataset):,} photos of {'/'.join(dataset.source.absolute().parts[-2:])}"
            + (", model-labelled" if dataset.model_labelled else "")
            + (f", weight {weight:g}" if weight != 1 else "")
            for dataset, weight in zip(self.sets, self.weights, strict=True)
        )

    def fingerprint(self) -> str:
        """Changes with the labels, their order and their weights, but not with the folder that they are in."""
        digest = hashlib.sha256(repr((self.skeleton, self.weights)).encode())
        for dataset in (*self.sets, self.validation):
            digest.update(str(len(dataset)).encode())
            for photo in dataset.photos:
                digest.update(ascii(photo.path.name).encode())
                for values in (
                    photo.boxes,
                    photo.keypoints,
                    photo.visibility,
                    photo.crowd,
                    photo.scores,
                    photo.weights,
                ):
                    digest.update(b"" if values is None else values.tobytes())
        digest.update("".join(ascii(photo.path.name) for photo in self.nobody).encode())
        return digest.hexdigest()[:16]


def read_mixture(sources: Sources, recipe: Recipe) -> Mixture:
    """Read and check every label before any training."""
    weights = _one_each("--weight", sources.weights, sources.data, 1.0)
    if not all(math.isfinite(weight) and 0 < weight <= HEAVIEST for weight in weights):
        raise InputError(f"The weights are {weights}, but each must be above 0 and at most {HEAVIEST}.")
    folders = _one_each("--images", sources.images, sources.data, None)
    parts = [read_dataset(path, images) for path, images in zip(sources.data, folders, strict=True)]
    sets, validation = [part.train for part in parts], parts[0].validation
    if sources.validation is not None:
        validation = read_for_evaluation(sources.validation, sources.validation_images)
    notes = [note for dataset in (*sets, validation) if dataset is not None for note in dataset.notes]
    if validation is None:
        split = sets[0].hold_out()
        sets[0], validation = split.train, split.validation
        assert validation is not None
        notes.append(f"{sets[0].source} has no validation split, so {len(validation):,} of its photos are held out.")
    sets = [_without(dataset, validation, notes) for dataset in sets]

    skeleton = None
    if recipe.kind == "pose":
        skeleton = _common_skeleton(sets, recipe.joints == "all")
        *sets, validation = (_in_skeleton(dataset, skeleton, notes) for dataset in (*sets, validation))
        if recipe.augment.mirror or recipe.augment.vertical_flip:
            notes.append(skeleton.describe_mirroring())
    nobody = tuple(map(_of_nobody, find_photos(sources.nobody))) if sources.nobody else ()
    mixture = Mixture(tuple(sets), tuple(weights), validation, skeleton, tuple(dict.fromkeys(notes)), nobody)
    return mixture if skeleton else mixture.for_detector()


def _of_nobody(path: Path) -> LabelledPhoto:
    none = np.empty((0, 4))
    return LabelledPhoto(path, path.name, None, none, none[..., None], none, none[:, 0], np.empty(0, bool))


def _one_each(option: str, values: Sequence, data: Sequence[Path], default: object) -> list:
    if values and len(values) != len(data):
        raise InputError(f"{option} is given {len(values)} times for {len(data)} data sets. Give it once for each.")
    return list(values) or [default] * len(data)


def _without(dataset: Dataset, validation: Dataset, notes: list[str]) -> Dataset:
    """A second data set, such as a model's labels for a whole folder, may hold the validation photos too."""
    held = {photo.path.name: photo.path.resolve() for photo in validation.photos}
    kept = [p for p in dataset.photos if p.path.name not in held or p.path.resolve() != held[p.path.name]]
    if not kept:
        raise InputError(f"{dataset.source}: all its photos are validation photos. Leave out --val to hold some out.")
    if len(kept) < len(dataset):
        notes.append(f"{dataset.source}: {len(dataset) - len(kept):,} photos are for validation, so not trained on.")
    return dataset.with_photos(kept)


def _common_skeleton(sets: list[Dataset], all_joints: bool) -> Skeleton:
    skeleton = sets[0].require_skeleton()
    for dataset in sets[1:] if all_joints else ():
        other = dataset.require_skeleton()
        place = {theirs: ours for ours, theirs in match_joints(skeleton, other).items()}
        added = [joint for joint in range(len(other)) if joint not in place]
        place |= {joint: len(skeleton) + order for order, joint in enumerate(added)}
        skeleton = Skeleton.from_names(
            [*skeleton.names, *(other.names[joint] for joint in added)],
            [*skeleton.edges, *((place[a], place[b]) for a, b in other.edges if a in added or b in added)],
            [*skeleton.mirror, *(place[other.mirror[j] if other.mirror[j] in added else j] for j in added)],
            [*skeleton.sigmas, *(other.sigmas[joint] for joint in added)],
        )
    return skeleton


def _in_skeleton(dataset: Dataset, skeleton: Skeleton, notes: list[str]) -> Dataset:
    own = dataset.require_skeleton()
    if unused := [name for name in own.names if skeleton.get(name) is None]:
        if len(unused) == len(own):
            raise InputError(
                f"{dataset.source} shares no joint name with the first data set: it has {', '.join(own.names[:4])}... "
                f"and the first has {', '.join(skeleton.names[:4])}... Rename its joints."
            )
        notes.append(f"{dataset.source}: {', '.join(unused)} are not in the first data set. joints=all would add them.")
    remapped = dataset.remapped(skeleton)
    if not remapped.people:
        raise InputError(f"{dataset.source} has nobody with a labelled joint in one of its splits.")
    return remapped
