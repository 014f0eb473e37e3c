"""Training speed and memory through the real loop, beside a plain PyTorch loop on the same network.

    python benchmarks/training.py DATA [--stacks 2] [--device cuda --batch-size 128 --steps 300 --compile]

Our figure includes reading, augmenting and checkpoints. The plain loop is given one ready batch and a trivial loss.
"""

import argparse
import resource
import runpy
import statistics
import tempfile
import time
from itertools import pairwise
from pathlib import Path

import torch

from smsnet.nn import SMSNet
from smsnet.training import Callbacks, Machine, Sources, plan_run, train
from smsnet.training.folder import RunState

WARM_UP_STEPS = 2


def peak_memory() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3


def rate(ends: list[float], batch_size: int) -> float:
    return batch_size / statistics.median(later - earlier for earlier, later in pairwise(ends[WARM_UP_STEPS - 1 :]))


def time_trainer(options: argparse.Namespace, machine: Machine) -> float:
    began, ends, memory = time.perf_counter(), [], []

    def on_step(state: RunState, loss: float) -> None:
        ends.append(time.perf_counter())
        memory.append(peak_memory())

    settings = {"stacks": options.stacks, "steps": options.steps, "batch_size": options.batch_size}
    plan = plan_run(Sources([options.data]), "fast", settings | {"pretrained": False, "validations": 1}, None, machine)
    with tempfile.TemporaryDirectory() as out:
        train(plan, Path(out), machine, Callbacks(on_step=on_step))
    crops = rate(ends[:-1], options.batch_size)
    print(f"smsnet train: {crops:.1f} crops/s; first step done after {ends[0] - began:.0f} s")
    print(f"  peak memory: {memory[len(memory) // 4]:.0f} MB a quarter of the way, {memory[-2]:.0f} MB at the end")
    return crops


def time_plain_loop(network: torch.nn.Module, batch_size: int, device: torch.device, steps: int) -> float:
    network.to(device, memory_format=torch.channels_last)
    images = torch.randn(batch_size, 256, 192, 3, device=device).permute(0, 3, 1, 2)
    optimiser, ends = torch.optim.AdamW(network.parameters(), fused=True), []
    for _ in range(WARM_UP_STEPS + steps):
        optimiser.zero_grad()
        loss = sum(maps.logsumexp((2, 3)).mean() for maps in network(images))
        loss.backward()
        optimiser.step()
        loss.item()
        ends.append(time.perf_counter())
    return rate(ends, batch_size)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--stacks", type=int, default=2)
    parser.add_argument("--steps", type=int, default=24)
    parser.add_argument("--batch-size", type=int, default=16)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--cache-gb", type=float, default=0, help="by default every photo is read from disk")
    parser.add_argument("--compile", action="store_true")
    parser.add_argument("--reference", help="a Python file whose SMSNet(stacks) the plain loop trains instead")
    options = parser.parse_args()
    machine = Machine(options.device, options.threads, options.cache_gb, options.compile)
    ours = time_trainer(options, machine)
    torch.set_num_threads(options.threads)
    family = runpy.run_path(options.reference)["SMSNet"] if options.reference else SMSNet
    plain = time_plain_loop(family(options.stacks), options.batch_size, machine.chosen_device(), steps=5)
    print(f"plain PyTorch: {plain:.1f} crops/s; smsnet train is {ours / plain:.2f} times as fast")


if __name__ == "__main__":
    main()
