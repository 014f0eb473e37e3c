"""Time and peak memory of `smsnet predict`, start-up included. Linux only.

python benchmarks/predict.py PHOTOS [--clips CLIP...] [--jobs photo folder clips large-photo 4k hour]
"""

import argparse
import itertools
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageOps

from smsnet.media.example import EXAMPLE_PHOTO

EVERY_OUTPUT = ("--format", "json,jsonl,csv,coco,trc", "--angles")


@dataclass(frozen=True)
class Case:
    title: str
    name: str
    make: Callable[[Path], object]
    cores: tuple[int, ...] = (1, 2)
    options: tuple[str, ...] = ()


def make_folder(photos: Path, count: int, path: Path) -> None:
    path.mkdir()
    originals = sorted(photos.resolve().glob("*.jpg"))
    for number, original in zip(range(count), itertools.cycle(originals), strict=False):
        (path / f"{number}.jpg").symlink_to(original)


def make_photo(size: tuple[int, int], path: Path) -> None:
    """The example, enlarged, with a sensor's noise so that it is as slow to decode as a camera's file."""
    rgb = np.array(ImageOps.pad(Image.open(EXAMPLE_PHOTO), size, color="grey")).clip(0, 247)
    Image.fromarray(rgb + np.random.default_rng(0).integers(0, 8, rgb.shape, np.uint8)).save(path, quality=92)


def make_clip(size: tuple[int, int], frames: int, path: Path) -> None:
    """The example, swaying, at 30 frames a second."""
    rgb = np.asarray(ImageOps.pad(Image.open(EXAMPLE_PHOTO), size, color="grey"))
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 30, {"preset": "superfast"}, width=size[0], height=size[1])
        for number in range(frames):
            shifted = np.roll(rgb, round(size[0] / 20 * np.sin(number / 10)), axis=1)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(shifted)))
        container.mux(stream.encode())


def jobs(photos: Path, clips: Sequence[Path] = ()) -> dict[str, list[Case]]:
    clip_4k, small_clip = partial(make_clip, (3840, 2160), 90), partial(make_clip, (320, 240))
    long_options = (*EVERY_OUTPUT, "--model", "tiny")
    return {
        "photo": [Case("one photo, 512x512", "photo.jpg", partial(shutil.copy, EXAMPLE_PHOTO))],
        "folder": [Case(f"{n:,} photos", f"{n}-photos", partial(make_folder, photos, n)) for n in (100, 1000)],
        "clips": [
            Case(" ".join([clip.name, *options]), clip.name, partial(shutil.copy, clip), options=options)
            for clip in clips
            for options in ((), ("--no-draw",))
        ],
        "large-photo": [Case("one photo, 48 megapixels", "large.jpg", partial(make_photo, (8000, 6000)))],
        "4k": [
            Case("4K clip, 90 frames", "4k.mp4", clip_4k),
            Case("4K clip, 90 frames, --no-draw", "4k.mp4", clip_4k, options=("--no-draw",)),
        ],
        "hour": [
            Case(f"320x240 clip, {n} min, tiny", f"{n}-minutes.mp4", partial(small_clip, 1800 * n), (2,), long_options)
            for n in (1, 60)
        ],
    }


def measure(source: Path, options: tuple[str, ...], cores: int) -> tuple[float, float, float]:
    """Seconds on the clock, seconds of processor time, and peak megabytes."""
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "smsnet", "predict", str(source), "--out", out, *options]
        began = time.perf_counter()
        pin = partial(os.sched_setaffinity, 0, allowed)
        process = subprocess.Popen(command, stderr=subprocess.DEVNULL, preexec_fn=pin)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"Failed: {' '.join(command)}")
        return time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a folder of JPEG photos, repeated to make up the numbers")
    parser.add_argument("--clips", nargs="+", type=Path, default=[], help="real clips of people moving")
    parser.add_argument("--jobs", nargs="+", choices=jobs(Path()), default=[*jobs(Path())][:-1])
    parser.add_argument("--cores", nargs="+", type=int, help="in place of each job's own numbers of cores")
    parser.add_argument("--inputs", type=Path, help="a folder in which to keep the made inputs for another run")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        inputs = arguments.inputs or Path(scratch)
        inputs.mkdir(exist_ok=True)
        measure(EXAMPLE_PHOTO, (), 1)  # The first run compiles.
        print("| Input | Cores | Seconds | Processor seconds | Peak MB |\n|---|---|---|---|---|")
        for case in (case for job in arguments.jobs for case in jobs(arguments.photos, arguments.clips)[job]):
            if not (inputs / case.name).exists():
                # Made elsewhere, because a child's peak memory starts from its parent's.
                with ProcessPoolExecutor(1) as maker:
                    maker.submit(case.make, inputs / case.name).result()
            for cores in arguments.cores or case.cores:
                seconds, processor, megabytes = measure(inputs / case.name, case.options, cores)
                print(f"| {case.title} | {cores} | {seconds:.2f} | {processor:.2f} | {megabytes:.0f} |", flush=True)


if __name__ == "__main__":
    main()
