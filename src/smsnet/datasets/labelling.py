"""A run of `smsnet label`, which loses nothing when it is stopped, and labels no photo twice."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from smsnet.core.errors import InputError
from smsnet.core.interrupts import uninterrupted
from smsnet.core.threads import map_in_order
from smsnet.datasets.model_labels import PhotoLabels, is_as_written, photo_labels, read_labels, write_labels
from smsnet.estimator import PoseEstimator
from smsnet.formats.claims import Claim, claim, fingerprint
from smsnet.media.photos import read_photo
from smsnet.models.catalogue import weight_paths


@contextmanager
def labelling(out: Path, options: dict[str, Any]) -> Iterator["Labelling"]:
    """Claims `out` before any work. `options` are those of `PoseEstimator`."""
    settings = fingerprint(options, *weight_paths(options))
    # The finished file is an input of the next run, which labels only what is new.
    job = fingerprint(settings, out)
    with claim(out.parent, [out.name], "labels", job=job, resumable=True, ours=is_as_written) as held:
        yield Labelling(held, PoseEstimator(threads=1, **options), Path(options["model"]).name, settings)


class Labelling:
    """Photos are known by their content, so that they may be added, replaced or renamed between runs.

    Attributes:
        photos: those that are labelled so far, in order.
        reused: how many of them an earlier run had labelled.
        problems: a message for each photo that could not be read.
    """

    def __init__(self, held: Claim, estimator: PoseEstimator, model: str, settings: str) -> None:
        self.estimator, self.draft = estimator, held.drafts[0]
        self.photos, self.reused, self.problems = dict[Path, PhotoLabels](), 0, list[str]()
        self._held, self._model, self._settings = held, model, settings
        self._journal = held.draft_folder / ".labelled.jsonl"
        made_with, self._published = read_labels(held.paths[0]) if is_as_written(held.paths[0]) else (None, [])
        self._known = {photo.digest: photo for photo in self._published if made_with == settings}
        for line in self._journal.read_bytes().splitlines() if self._journal.exists() else ():
            with suppress(ValueError, TypeError):  # A kill may cut a line short.
                photo = PhotoLabels(*json.loads(line))
                self._known[photo.digest] = photo

    def run(self, paths: Sequence[Path], workers: int, on_photo: Callable[[], object]) -> None:
        """After Ctrl-C, the draft holds what was labelled, as a label file that is marked as partial."""
        try:
            with self._journal.open("ab") as journal, closing(map_in_order(self._label, paths, workers)) as outcomes:
                for path, outcome in zip(paths, outcomes, strict=True):
                    if isinstance(outcome, str):
                        self.problems.append(outcome)
                    else:
                        self.photos[path] = outcome
                        self.reused += outcome.digest in self._known
                        if outcome.digest not in self._known:
                            journal.write(b"\n" + json.dumps(outcome).encode())
                            journal.flush()
                    on_photo()
        except KeyboardInterrupt:
            self._write_partial()
            raise

    def publish(self, complete: bool) -> bool:
        """Whether the labels took their name. A run that is not `complete` must lose no photo of the earlier file."""
        now = {photo.digest for photo in self.photos.values()}
        if not complete and any(photo.digest and photo.digest not in now for photo in self._published):
            self._write_partial()
            return False
        self._write(self._held.folder)
        self._held.publish()
        return True

    def _label(self, path: Path) -> PhotoLabels | str:
        try:
            with path.open("rb") as file:
                digest = hashlib.file_digest(file, lambda: hashlib.sha1(usedforsecurity=False)).hexdigest()
            if digest in self._known:
                return self._known[digest]
            rgb = read_photo(path)
        except InputError as error:
            return str(error)
        except OSError as error:
            return f"{path}: {error.strerror}."
        return photo_labels(digest, (rgb.shape[0], rgb.shape[1]), self.estimator(rgb))

    def _write_partial(self) -> None:
        if self.photos:
            with uninterrupted():
                self._write(self._held.draft_folder, partial=True)

    def _write(self, place: Path, **more: Any) -> None:
        skeleton = self.estimator.skeleton
        write_labels(self.draft, self.photos, skeleton, self._model, place, settings=self._settings, **more)
