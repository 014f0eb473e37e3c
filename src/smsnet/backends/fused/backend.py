"""The engine behind the backends' interface."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from smsnet.backends.fused.engine import Engine, Pass
from smsnet.models.model_file import ModelFile


class FusedBackend:
    """Raises NoKernelError for a model that it cannot run."""

    def __init__(self, model: ModelFile, threads: int = 1, *, exact: bool = False) -> None:
        self.spec = model.spec
        self.input_sizes = [self.spec.input_size]
        self._engine = Engine(model, exact=exact)
        self._threads = threads
        self._pools: dict[int, ThreadPoolExecutor] = {}
        self._engine.plan(self.spec.input_size)

    def maps(self, images: np.ndarray) -> np.ndarray:
        return self._each(images, lambda image: self._engine.read(image, _last_maps))

    def joints(self, crops: np.ndarray, mirror: Sequence[int] | None = None) -> np.ndarray:
        if mirror is None:
            return self._each(crops, lambda crop: self._engine.read(crop, self._joints))
        return self._each(crops, lambda crop: self._joints_of_both_sides(crop, list(mirror)))

    def _joints(self, run: Pass) -> np.ndarray:
        return run.joints(run.advance(len(run.plan.outputs) - 1))

    def _joints_of_both_sides(self, crop: np.ndarray, mirror: list[int]) -> np.ndarray:
        mirrored = self._engine.read(crop[:, ::-1], _last_maps)[mirror, :, ::-1]

        def averaged(run: Pass) -> np.ndarray:
            output = run.advance(len(run.plan.outputs) - 1)
            heatmaps = run.maps(output)
            heatmaps[...] = (heatmaps + mirrored) / 2
            run.run_steps(output.end - 1, output.end)
            return run.joints(output)

        return self._engine.read(crop, averaged)

    def _each(self, images: np.ndarray, work: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        if self._threads == 1 or len(images) == 1:
            return np.array([work(image) for image in images])
        # A pool for each process, because one that was copied by a fork waits for threads that it no longer has.
        pool = self._pools.setdefault(os.getpid(), ThreadPoolExecutor(self._threads, "smsnet"))
        return np.array(list(pool.map(work, images)))


def _last_maps(run: Pass) -> np.ndarray:
    return run.maps(run.advance(len(run.plan.outputs) - 1)).copy()
