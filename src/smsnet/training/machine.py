"""How a run uses the computer. Unlike its recipe, this may change when it resumes."""

import os
from dataclasses import dataclass

import torch

from smsnet.backends.pytorch import best_device
from smsnet.core.errors import InputError
from smsnet.estimator import usable_cores

MOST_DEFAULT_WORKERS = 16


@dataclass(frozen=True)
class Machine:
    """Each figure is for one process.

    Attributes:
        device: "cpu", "cuda", "cuda:N" or "mps"; by default the best there is.
        threads: CPU cores; by default as many as PyTorch would take, and under torchrun an equal share of them all.
        cache_gb: memory for decoded photos. The rest are read from disk each time.
        compile: whether to compile the network's blocks with PyTorch, which pays on a GPU in a long run.
        workers: processes that make samples; by default none for a CPU, and one a spare core for a GPU.
    """

    device: str | None = None
    threads: int | None = None
    cache_gb: float = 1.0
    compile: bool = False
    workers: int | None = None

    def chosen_device(self) -> torch.device:
        try:
            device = torch.device(self.device or best_device())
            if device.type not in ("cpu", "cuda", "mps"):
                raise RuntimeError("training runs on cpu, cuda or mps")
            if device.type == "cuda" and device.index is None:
                device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
            torch.empty(1, device=device)
        except (RuntimeError, AssertionError) as error:
            raise InputError(f"PyTorch cannot use the device {self.device!r}: {str(error).splitlines()[0]}") from None
        return device

    def chosen_threads(self) -> int:
        # torchrun sets OMP_NUM_THREADS to 1, so PyTorch's own count says nothing there.
        if not self.threads and "LOCAL_WORLD_SIZE" in os.environ:
            return max(usable_cores() // int(os.environ["LOCAL_WORLD_SIZE"]), 1)
        return self.threads or torch.get_num_threads()

    def chosen_workers(self, device: torch.device) -> int:
        if self.workers is not None:
            return self.workers
        return 0 if device.type == "cpu" else min(max(self.chosen_threads() - 1, 1), MOST_DEFAULT_WORKERS)
