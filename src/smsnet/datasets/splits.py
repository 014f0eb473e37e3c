"""Which of a data set's parts to train on, and which to score."""

from dataclasses import replace
from pathlib import Path

from smsnet.core.errors import InputError
from smsnet.datasets.discovery import Location, Part, find_parts
from smsnet.datasets.reading import AbsentSplitError, collector_paused, counted, listed
from smsnet.datasets.records import Dataset, Splits


@collector_paused()
def read_dataset(path: Location, images: Location | None = None) -> Splits:
    """The training labels in a folder or file, and the validation labels if it has any."""
    parts = find_parts(Path(path), images, need_photos=True)
    first = _pick(parts, "train", "", "val", "test")
    train = first.read()
    if unread := [part.path for part in parts if not part.split and part is not first]:
        train = train.with_note(f"Not read, since {first.path} is the training split: {listed(unread)}.")
    if first.split not in ("train", "") or not any(part.split == "val" for part in parts):
        return Splits(train)
    try:
        validation = _pick(parts, "val").read()
    except AbsentSplitError as error:
        return Splits(train.with_note(f"{error.finding}. Some training photos are held out in its place."))
    if not any(map(len, validation.photos)):
        return Splits(train.with_note(f"{validation.source}: its validation split is empty."))
    if train.skeleton is not None and validation.skeleton is not None:
        if strangers := [name for name in validation.skeleton.names if train.skeleton.get(name) is None]:
            raise InputError(
                f"{validation.source} has the joints {listed(strangers)}, which {train.source} does not. "
                "Export both with one skeleton."
            )
        validation = validation.remapped(train.skeleton)
    return _kept_apart(train, validation)


@collector_paused()
def read_for_evaluation(path: Location, images: Location | None = None, need_photos: bool = True) -> Dataset:
    """The labels to score on: a file's own, or a folder's validation split. Scoring a results file needs no photos."""
    parts, notes = find_parts(Path(path), images, need_photos), list[str]()
    while True:
        part = _pick(parts, "val", "", "test", "train")
        parts.remove(part)
        try:
            dataset = part.read()
            if part.split in ("train", "") or not parts or any(map(len, dataset.photos)):
                break
            notes.append(f"{dataset.source}: its {part.split} split is empty.")
        except AbsentSplitError as error:
            if not parts:
                raise
            notes.append(f"{error.finding}.")
    dataset = replace(dataset, notes=(*notes, *dataset.notes))
    if part.is_project or (part.split == "train" and notes):
        return _held_out(dataset)
    if part.split in ("val", "") or (Path(path).is_file() and part.path.suffix.lower() in (".json", ".slp")):
        return dataset
    portion = f"{path} has no validation split, so its {part.split} split is scored."
    return replace(dataset.with_note(portion), portion=portion)


def _held_out(project: Dataset) -> Dataset:
    """Where there is no validation split, a model made from the labels has seen all but these photos."""
    try:
        held = project.hold_out().validation
    except InputError:  # Too few to train on, so no model was.
        return project
    assert held is not None
    portion = f"Scored on the {len(held):,} of {len(project):,} photos that smsnet train holds out."
    return replace(project.with_note(portion), photos=held.photos, portion=portion)


def _kept_apart(train: Dataset, validation: Dataset) -> Splits:
    """A photo in both splits would flatter the validation score."""
    held = {photo.path for photo in validation.photos}
    own = [photo for photo in train.photos if photo.path not in held]
    if len(own) == len(train):
        return Splits(train, validation)
    if not any(map(len, own)):
        note = f"{validation.source}: its validation photos are its training photos, so they are no validation split."
        return Splits(train.with_note(note))
    note = f"{train.source}: {counted(len(train) - len(own), 'photo')} also in the validation split left out."
    return Splits(train.with_photos(own).with_note(note), validation)


def _pick(parts: list[Part], *splits: str) -> Part:
    candidates = next(filter(None, ([part for part in parts if part.split == split] for split in splits)))
    if len(candidates) > 1:
        raise InputError(f"Several label files could be meant: {listed([p.path for p in candidates], 6)}. Name one.")
    return candidates[0]
