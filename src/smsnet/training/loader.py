"""Batches from the stream of samples, made by threads or by worker processes."""

import signal
import sys
from collections.abc import Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType

import cv2
import torch
from torch.utils.data import DataLoader

from smsnet.core.errors import InputError
from smsnet.training.stream import Batch, Request, SampleStream


def batches(samples: SampleStream, requests: Iterable[Request], threads: int, workers: int) -> Generator[Batch]:
    """Made by `workers` processes ahead of need, to feed a GPU; with none, by threads when asked for."""
    if not workers:
        with ThreadPoolExecutor(threads) as pool:
            yield from (samples.batch(request, pool.map) for request in requests)
        return
    loader: DataLoader = DataLoader(
        samples,  # type: ignore[arg-type]
        batch_size=None,
        sampler=requests,
        num_workers=workers,
        pin_memory=torch.cuda.is_available(),
        worker_init_fn=_start_worker,
    )
    # A spawned worker first runs the caller's script again, and would begin to train. It needs nothing from there.
    script, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    try:
        started = iter(loader)
    finally:
        sys.modules["__main__"] = script
    try:
        for batch in started:
            if isinstance(batch, InputError):
                raise batch
            yield batch
    finally:
        # Not left to the collector: at exit Python would send SIGTERM, which the workers ignore, and wait for ever.
        started._shutdown_workers()  # type: ignore[attr-defined]


def _start_worker(_: int) -> None:
    # A terminal and torchrun signal the whole process group, but it is the trainer that decides when to stop.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    cv2.setNumThreads(0)
