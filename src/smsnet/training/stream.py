"""The stream of training samples. Sample n depends only on the seed and n, so a run resumes without replaying."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from smsnet.core.errors import InputError
from smsnet.core.geometry import Size, crop_transforms
from smsnet.core.threads import map_in_order
from smsnet.training.augment import Sample, ShrunkPhoto, detector_sample, milder, pose_sample
from smsnet.training.mixture import Mixture
from smsnet.training.recipes import Recipe

Batch = tuple[Tensor, Tensor]
"""(N, H, W, 3) uint8 pixels and their targets."""

CHECKED_PHOTOS = 1000
MOSAIC_CHANCE = 0.6
_ORDER, _VIEW = 0, 1


class Request(NamedTuple):
    """Which samples of the stream, and whether with the milder augmentation."""

    numbers: range
    mild: bool = False


class SampleStream:
    """Photos are read from disk as they are needed, and kept in memory until `cache_bytes` are used."""

    def __init__(self, mixture: Mixture, recipe: Recipe, size: Size, cache_bytes: float) -> None:
        self._photos = [photo for dataset in mixture.sets for photo in dataset.photos]
        self._skeleton, self._size, self._seed = mixture.skeleton, size, recipe.seed
        self._settings = {False: recipe.augment, True: milder(recipe.augment)}
        # A subject is a photo's index and a person in it; the detector takes whole photos.
        people = [np.flatnonzero(photo.posed) if self._skeleton else [0] for photo in self._photos]
        counts = list(map(len, people))
        self._subjects = np.column_stack([np.repeat(np.arange(len(counts)), counts), np.concatenate(people)])
        weights = np.repeat(mixture.weights, [len(dataset) for dataset in mixture.sets])
        self._cumulative_weights = weights[self._subjects[:, 0]].cumsum()
        self._photos += mixture.nobody
        self._of_nobody = [index for index, photo in enumerate(self._photos) if not len(photo)]
        self.an_epoch = max(round(self._cumulative_weights[-1]), 1)
        self._order: tuple[int, np.ndarray] = (-1, np.empty(0))
        self._cache: dict[int, ShrunkPhoto] = {}
        self._cache_room = cache_bytes

    def check_photos(self, threads: int) -> None:
        """Decode a small data set's photos, so that a broken one stops the run before it starts."""
        used = np.unique(self._subjects[:, 0]).tolist() + ([] if self._skeleton else self._of_nobody)
        if len(used) <= CHECKED_PHOTOS:
            list(map_in_order(lambda index: self._picture(index)[1], used, threads))

    def batch(self, request: Request, spread: Callable = map) -> Batch:
        samples = spread(lambda number: self._sample(number, request.mild), request.numbers)
        pixels, targets = (torch.from_numpy(np.stack(part)) for part in zip(*samples, strict=True))
        return pixels, targets

    def __getitem__(self, request: Request) -> Batch | InputError:
        """`batch` for a loader's worker, which would wrap a raised error in its traceback."""
        try:
            return self.batch(request)
        except InputError as error:
            return error

    def _sample(self, number: int, mild: bool) -> Sample:
        index, person = self._subjects[self._subject(number)]
        random, settings = np.random.default_rng([self._seed, _VIEW, number]), self._settings[mild]
        if self._skeleton:
            photo = self._photos[index]
            return pose_sample(self._picture(index), photo, person, self._skeleton, self._size, settings, random)
        indices = [index]
        if random.random() < MOSAIC_CHANCE:
            indices.append(self._cumulative_weights.searchsorted(random.random() * self._cumulative_weights[-1]))
        if self._of_nobody:
            indices = [random.choice(self._of_nobody) if random.random() < settings.nobody else i for i in indices]
        return detector_sample([(self._picture(i), self._photos[i]) for i in indices], self._size, settings, random)

    def _subject(self, number: int) -> int:
        epoch, place = divmod(number, self.an_epoch)
        known_epoch, order = self._order
        if epoch != known_epoch:
            # Evenly spaced draws: a subject of weight 3 comes exactly three times, and one of 0.5 every other epoch.
            random = np.random.default_rng([self._seed, _ORDER, epoch])
            draws = (np.arange(self.an_epoch) + random.random()) * (self._cumulative_weights[-1] / self.an_epoch)
            order = random.permutation(self._cumulative_weights.searchsorted(draws))
            self._order = epoch, order
        return order[place]

    def _picture(self, index: int) -> ShrunkPhoto:
        if index in self._cache:
            return self._cache[index]
        photo = self._photos[index]
        pixels = photo.read()
        labelled_size = np.array(pixels.shape[1::-1])
        if self._skeleton:
            pixels_a_sample = crop_transforms(photo.boxes[photo.posed], self._size)[:, 0, 0].min()
        else:
            pixels_a_sample = (labelled_size / self._size[::-1]).max() * min(self._settings[False].scale)
        if pixels_a_sample > 2:  # A phone's photo has far more detail than any view of it can show.
            smaller = np.ceil(labelled_size * 1.5 / pixels_a_sample).astype(int)
            pixels = cv2.resize(pixels, smaller.tolist(), interpolation=cv2.INTER_AREA)
        picture = pixels, pixels.shape[1::-1] / labelled_size
        if pixels.nbytes <= self._cache_room:
            self._cache_room -= pixels.nbytes
            self._cache[index] = picture
        return picture
