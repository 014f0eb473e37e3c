"""What tracking costs and gains: time, jitter, memory, and the worth of each rule. `smsnet eval-tracks` has the scores.

python benchmarks/tracking.py time CLIP...
python benchmarks/tracking.py jitter PHOTO_FOLDER
python benchmarks/tracking.py memory CLIP --minutes 60
python benchmarks/tracking.py rules LABELLED_CLIPS [--only RULE]
"""

import math
import resource
import tempfile
import time
from itertools import islice
from pathlib import Path

import av
import numpy as np
import typer

from smsnet import PoseEstimator
from smsnet.core.geometry import box_areas, box_iou
from smsnet.core.poses import KEYPOINT_THRESHOLD
from smsnet.evaluation.tracks import POOLED, read_mot, score_tracks
from smsnet.evaluation.tracks_joints import percent_correct, read_joint_track
from smsnet.evaluation.tracks_running import find_labelled_clips
from smsnet.media.photos import read_photo
from smsnet.media.video import Video, probe
from smsnet.tracking import Tracker, TrackerConfig

RULES = {
    "nothing": {},
    "carrying by flow": {"carry_seconds": 0},
    "saving in crowds": {"crowd": 1000, "small_crop_pixels": 0},
    "appearance": {"appearance_weight": 0},
    "flow in association": {"flow_weight": 0},
    "allowing for cover": {"covered_noise": 0, "covered_appearance": 0},
    "doubting covered newcomers": {"covered_newcomer": 0},
    "more reach among few": {"look_alikes": 1},
    "forgetting leavers": {"memory_after_leaving": TrackerConfig.memory_seconds},
    "keeping the undetected": {"undetected_seconds": 1e-6, "clear_pose": 1, "proven_pose": 1},
    "jump cuts": {"jump_change": math.inf},
    "left-right repair": {"side_evidence": 0},
    "turned crops": {"far_lean": math.inf},
}
"""The settings that switch each rule off."""

app = typer.Typer(help=__doc__, add_completion=False)


class Configured(PoseEstimator):
    config = TrackerConfig()

    def tracker(self, **options: object) -> Tracker:
        return Tracker(self.pipeline, self.config, **options)


@app.command("time")
def time_clips(clips: list[Path], frames: int = 200, threads: int = 1) -> None:
    """CPU milliseconds a frame, decoding left out: tracked, with smooth=False, and each frame alone, by turns."""
    estimator = PoseEstimator(threads=threads)
    for clip in clips:
        ways = {
            "tracked": estimator.tracker().update,
            "raw": estimator.tracker(smooth=False).update,
            "alone": lambda image, _: estimator(image),
        }
        costs = {name: [] for name in ways}
        with Video(clip) as video:
            for index, seconds, image in islice(video, frames):
                if index == 0:
                    estimator(image)
                for name, run in ways.items():
                    began = time.process_time()
                    people = len(run(image, seconds))
                    costs[name].append((1000 * (time.process_time() - began), people))
        figures = ("{} {:.1f} ms ({:.1f} people)".format(name, *np.mean(each, 0)) for name, each in costs.items())
        print(f"{clip}: {', '.join(figures)}", flush=True)


@app.command()
def rules(data: Path, only: list[str] | None = None) -> None:
    """Pooled IDF1 and joint accuracy with each of the tracker's rules switched off in turn."""
    estimator, (sequences, clips) = Configured(threads=1), find_labelled_clips(data)
    truths = [(each, read_mot(each.labels, truth=True)) for each in sequences]
    for name in only or RULES:
        estimator.config, figures = TrackerConfig(**RULES[name]), []
        if truths:
            scores = score_tracks({each.name: (truth, each.boxes(estimator, truth)) for each, truth in truths})[POOLED]
            figures.append(f"IDF1 {scores.idf1:.1f}, HOTA {scores.hota:.1f}, {scores.id_switches} switches")
        if clips:
            errors = np.hstack([each.joint_errors(estimator, read_joint_track(each.labels))[0] for each in clips])
            figures.append(f"joints {percent_correct(errors):.1f}%")
        print(f"without {name}: {', '.join(figures)}", flush=True)


@app.command()
def jitter(folder: Path, photos: int = 30, noise: float = 5.0, fps: float = 30.0) -> None:
    """How much the largest person's sure joints shake in still photos with new noise in every frame."""
    estimator, random = PoseEstimator(threads=1), np.random.default_rng(0)
    steps, spreads = [], []
    for path in sorted(folder.rglob("*.jpg"))[:photos]:
        rgb = read_photo(path)
        people = estimator(rgb)
        if not len(people):
            continue
        person = people[box_areas(people.boxes).argmax()]
        frames = [
            (rgb + noise * random.standard_normal(rgb.shape, np.float32)).clip(0, 255).astype(np.uint8)
            for _ in range(45)
        ]
        runs = (
            [frame.poses for frame in estimator.track(frames, fps=fps)][15:],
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
def memory(clip: Path, minutes: int = 60) -> None:
    """Peak memory after a minute and at the end, on a file made by repeating the clip."""
    with tempfile.TemporaryDirectory() as folder:
        long_clip = Path(folder, "long.mp4")
        repeat(clip, long_clip, 60 * minutes)
        peaks = {}
        for frame in PoseEstimator(threads=1).track(long_clip, end=60 * minutes):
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


if __name__ == "__main__":
    app()
