"""What tracking costs and gains: accuracy, jitter, identities, memory and time.

python benchmarks/tracking.py accuracy COCO_FOLDER
python benchmarks/tracking.py jitter COCO_FOLDER
python benchmarks/tracking.py visits CLIP
python benchmarks/tracking.py memory CLIP --minutes 60
python benchmarks/tracking.py time CLIP...
"""

import resource
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import av
import cv2
import numpy as np
import typer

from smsnet import PoseEstimator, Poses
from smsnet.core.geometry import box_areas, box_iou
from smsnet.core.poses import KEYPOINT_THRESHOLD
from smsnet.datasets import Dataset, LabelledPhoto, read_for_evaluation
from smsnet.evaluation.coco_ap import keypoint_ap
from smsnet.media.video import Video, probe
from smsnet.tracking import track

WINDOW = 0.8
"""The share of a photo's width and height that the moving window shows."""
MOVEMENTS = {"slow": (30, 120), "fast": (30, 14), "fast, 5 fps": (5, 7)}
"""Frames a second, and frames for one swing of the window from side to side and back."""
CLIP_FRAMES, SCORED_FRAMES = 21, (5, 8, 11, 14, 17, 20)

app = typer.Typer(help=__doc__, add_completion=False)


def some_photos(folder: Path, most: int) -> Dataset:
    dataset = read_for_evaluation(folder)
    posed = [photo for photo in dataset.photos if photo.posed.any()]
    return dataset.with_photos(posed[:: max(len(posed) // most, 1)][:most])


def moving_window(rgb: np.ndarray, period: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each frame, and the place of its corner in the photo."""
    full = np.array(rgb.shape[1::-1])
    width, height = size = (full * WINDOW).astype(int)
    for phase in 2 * np.pi * np.arange(CLIP_FRAMES) / period:
        left, top = corner = np.rint((full - size) * (1 + np.sin([phase, 0.7 * phase])) / 2).astype(int)
        yield np.ascontiguousarray(rgb[top : top + height, left : left + width]), corner


def labels_in_window(photo: LabelledPhoto, frame: np.ndarray, corner: np.ndarray, identity: int) -> LabelledPhoto:
    size, keypoints = frame.shape[1::-1], photo.keypoints - corner
    visibility = photo.visibility * ((keypoints >= 0) & (keypoints < size)).all(-1)
    return replace(
        photo, id=identity, keypoints=keypoints, visibility=visibility, boxes=photo.boxes - np.tile(corner, 2)
    )


@app.command()
def accuracy(folder: Path, photos: int = 400) -> None:
    """AP of tracked frames beside the same frames run alone, on clips made by moving a window over labelled photos."""
    estimator, dataset = PoseEstimator(threads=1), some_photos(folder, photos)
    for name, (fps, period) in MOVEMENTS.items():
        labels: list[LabelledPhoto] = []
        found: dict[str, list[Poses]] = defaultdict(list)
        for photo in dataset.photos:
            frames, corners = zip(*moving_window(photo.read(), period), strict=True)
            tracked = [frame.poses for frame in track(estimator, frames, fps=fps)]
            for index in SCORED_FRAMES:
                labels.append(labels_in_window(photo, frames[index], corners[index], len(labels)))
                found["tracked"].append(tracked[index])
                found["alone"].append(estimator(frames[index]))
        ap = {way: keypoint_ap(dataset.with_photos(labels), poses)[0]["AP"] for way, poses in found.items()}
        print(f"{name}: AP {ap['tracked']:.1f} tracked, {ap['alone']:.1f} alone, on {len(labels)} frames", flush=True)


@app.command()
def jitter(folder: Path, photos: int = 30, noise: float = 5.0, fps: float = 30.0) -> None:
    """How much the largest person's sure joints shake in still photos with new noise in every frame."""
    estimator, random = PoseEstimator(threads=1), np.random.default_rng(0)
    steps, spreads = [], []
    for photo in some_photos(folder, photos).photos:
        rgb = photo.read()
        people = estimator(rgb)
        if not len(people):
            continue
        person = people[box_areas(people.boxes).argmax()]
        frames = [
            (rgb + noise * random.standard_normal(rgb.shape, np.float32)).clip(0, 255).astype(np.uint8)
            for _ in range(45)
        ]
        runs = (
            [frame.poses for frame in track(estimator, frames, fps=fps)][15:],
            [estimator(each) for each in frames[15:]],
        )
        if (person.scores > KEYPOINT_THRESHOLD).any() and all(len(poses) for run in runs for poses in run):
            paths = np.array(
                [[poses.keypoints[box_iou(person.boxes, poses.boxes).argmax()] for poses in run] for run in runs]
            )
            paths = paths[:, :, person.scores[0] > KEYPOINT_THRESHOLD]
            steps.append(np.linalg.norm(np.diff(paths, axis=1), axis=-1).mean((1, 2)))
            spreads.append(np.linalg.norm(paths.std(1), axis=-1).mean(1))
    for name, pixels in ("step between frames", np.array(steps)), ("spread about the mean", np.array(spreads)):
        (tracked, alone), ratios = pixels.mean(0), pixels[:, 0] / pixels[:, 1]
        print(
            f"{name}: {tracked:.2f} px tracked, {alone:.2f} px alone, ratio {tracked / alone:.2f} "
            f"(median {np.median(ratios):.2f} and worst {ratios.max():.2f} of {len(ratios)} people)"
        )


@app.command()
def visits(clip: Path) -> None:
    """When each identity was in view."""
    times = defaultdict(list)
    for frame in track(PoseEstimator(threads=1), clip):
        for identity in frame.poses.ids.tolist():
            times[identity].append(frame.time)
    for identity, seen in times.items():
        print(f"id {identity}: {seen[0]:.1f} to {seen[-1]:.1f} s, in {len(seen)} frames")


@app.command()
def memory(clip: Path, minutes: int = 60) -> None:
    """Peak memory after a minute and at the end, on a file made by repeating the clip."""
    with tempfile.TemporaryDirectory() as folder:
        long_clip = Path(folder, "long.mp4")
        repeat(clip, long_clip, 60 * minutes)
        peaks = {}
        for frame in track(PoseEstimator(threads=1), long_clip, end=60 * minutes):
            peaks[int(frame.time // 60) + 1] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    first, last = peaks[1], peaks[minutes]
    print(f"{first:.0f} MB after 1 minute, {last:.0f} MB after {minutes}: {last / first - 1:+.1%}")


def repeat(clip: Path, path: Path, seconds: float) -> None:
    duration = probe(clip).duration
    with av.open(path, "w") as output:
        stream = None
        for offset in np.arange(0, seconds, duration):
            with av.open(clip) as source:
                stream = stream or output.add_stream_from_template(source.streams.video[0])
                for packet in source.demux(video=0):
                    if packet.size:
                        ticks = round(offset / packet.time_base)
                        packet.pts, packet.dts, packet.stream = packet.pts + ticks, packet.dts + ticks, stream
                        output.mux(packet)


@app.command("time")
def time_clips(clips: list[Path], frames: int = 200, threads: int = 1) -> None:
    """Mean time a frame, decoding left out, beside the same frames run alone."""
    cv2.setNumThreads(threads)
    estimator = PoseEstimator(threads=threads)
    for clip in clips:
        with Video(clip) as video:
            images = [picture.image for picture in islice(video, frames)]
        estimator(images[-1])
        began = time.perf_counter()
        people = np.mean([len(frame.poses) for frame in track(estimator, images, fps=video.info.fps)])
        halfway = time.perf_counter()
        people_alone = np.mean([len(estimator(image)) for image in images])
        tracked, alone = np.diff([began, halfway, time.perf_counter()]) * 1000 / len(images)
        print(f"{clip.name}: {tracked:.1f} ms tracked ({people:.1f} people), {alone:.1f} ms alone ({people_alone:.1f})")


if __name__ == "__main__":
    app()
