"""The figures in docs/measure.md.

python benchmarks/measure.py agreement POSE2SIM/Pose2Sim/Demo_SinglePerson
python benchmarks/measure.py response CLIP --person ID --frame N
python benchmarks/measure.py mirror CLIP --person ID
python benchmarks/measure.py speed CLIP
"""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import cv2
import numpy as np

import smsnet
from smsnet.core.skeleton import FULL
from smsnet.measurement import measuring_estimator
from smsnet.measurement.choice import centre
from smsnet.media.recording import Recording
from smsnet.media.video import Video

SIDES = ("left", "right")
AGREEING = 25
"""Pixels, of a person about 700 tall. A camera whose joint lies farther from the others' is not used for it."""


def rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.nanmean(np.square(values))))


def cameras_of(path: Path) -> Iterator[tuple[str, np.ndarray, np.ndarray, np.ndarray]]:
    """Name, intrinsics, distortion and pose. Qualisys's file has 64ths of a pixel, millimetres, and z backwards."""
    for camera in ElementTree.parse(path).getroot().iter("camera"):
        lens, place = ({k: float(v) for k, v in camera.find(tag).items()} for tag in ("intrinsic", "transform"))
        rows = [
            [lens["focalLengthU"], 0, lens["centerPointU"]],
            [0, lens["focalLengthV"], lens["centerPointV"]],
            [0, 0, 64],
        ]
        distortion = [lens[f"{kind}Distortion{order}"] for kind in ("radial", "tangental") for order in (1, 2)]
        rotation = np.array([[place[f"r{i}{j}"] for j in "123"] for i in "123"]) * [[1], [-1], [-1]]
        pose = np.c_[rotation, -rotation @ [place[axis] / 1000 for axis in "xyz"]]
        yield camera.get("serial"), np.array(rows) / 64, np.array(distortion), pose


def triangulated(points: np.ndarray, projections: np.ndarray) -> np.ndarray:
    """(N, 3) from (C, N, 2): by all the cameras, or if they disagree by the three that agree best.

    Two are not enough: those that face each other agree on any depth.
    """
    best, costs = np.full((points.shape[1], 3), np.nan), np.full(points.shape[1], np.inf)
    for count in range(3, len(points) + 1):
        for chosen in map(list, itertools.combinations(range(len(points)), count)):
            seen, matrices = points[chosen], projections[chosen]
            rows = np.nan_to_num(seen)[..., None] * matrices[:, None, None, 2] - matrices[:, None, :2]
            place = np.linalg.svd(rows.transpose(1, 0, 2, 3).reshape(len(best), -1, 4))[2][:, -1]
            back = np.einsum("cij,nj->cni", matrices, place)
            error = np.linalg.norm(back[..., :2] / back[..., 2:] - seen, axis=-1).max(0)
            cost = np.where((count > 3) & (error < AGREEING), 0, error)
            better = cost < costs
            best[better], costs[better] = place[better, :3] / place[better, 3:], cost[better]
    return best


def hips_and_knees(points: np.ndarray) -> np.ndarray:
    """(2, 2, T) signed degrees in the picture, as `measure` defines them."""
    z = dict(zip(FULL.names, (points[..., 0] + 1j * points[..., 1]).T, strict=True))
    trunk = z["left_hip"] + z["right_hip"] - z["left_shoulder"] - z["right_shoulder"]
    thighs, shanks = (
        np.array([z[f"{s}_{b}"] - z[f"{s}_{a}"] for s in SIDES]) for a, b in (("hip", "knee"), ("knee", "ankle"))
    )
    return np.angle([thighs * trunk.conj(), shanks * thighs.conj()], deg=True)


def agreement(demo: Path, estimator: smsnet.PoseEstimator) -> None:
    cameras = list(cameras_of(demo / "calibration/Calib.qca.txt"))
    flat, projections = [], np.array([intrinsics @ pose for _, intrinsics, _, pose in cameras])
    for name, intrinsics, distortion, _ in cameras:
        points = smsnet.measure(demo / f"videos/{name}.mp4", estimator=estimator).keypoints
        straight = cv2.undistortPoints(np.nan_to_num(points).reshape(-1, 1, 2), intrinsics, distortion, P=intrinsics)
        flat.append(np.where(np.isnan(points), np.nan, straight.reshape(points.shape)))
    seen, shape = np.reshape(flat, (len(cameras), -1, 2)), flat[0].shape[:2]
    for title, leave_out in (("all four cameras", False), ("the three other cameras", True)):
        differences = []
        for camera, projection in enumerate(projections):
            used = [each for each in range(len(cameras)) if not leave_out or each != camera]
            back = np.c_[triangulated(seen[used], projections[used]), np.ones(seen.shape[1])] @ projection.T
            turn = hips_and_knees(flat[camera]) - hips_and_knees((back[:, :2] / back[:, 2:]).reshape(*shape, 2))
            differences.append((turn + 180) % 360 - 180)
        hips, knees = np.swapaxes(differences, 0, 1)
        print(f"Against {title}: hip {rms(hips):.1f}, knee {rms(knees):.1f} degrees RMS", end=" ")
        print(f"(medians {np.nanmedian(abs(hips)):.1f} and {np.nanmedian(abs(knees)):.1f})", end=" ")
        print(
            f"in {np.isfinite(differences).mean():.0%} of frames; by camera",
            *(f"{rms(each):.1f}" for each in differences),
        )


def response(clip: Path, person: int, frame: int, estimator: smsnet.PoseEstimator) -> None:
    """One frame of the clip, with the picture round a knee moved to and fro."""
    motion = smsnet.measure(clip, person=person, estimator=estimator)
    joints, knee = motion.keypoints[frame], FULL.find("left_knee")
    size = np.nanmax(joints[:, 1]) - np.nanmin(joints[:, 1])
    (x1, y1), (x2, y2) = (
        np.maximum(way(joints, 0) + sign * size / 3, 0).astype(int) for way, sign in ((np.nanmin, -1), (np.nanmax, 1))
    )
    with Video(clip, start=motion.times[frame]) as video:
        photo = next(iter(video)).image[y1:y2, x1:x2]
    y, x = np.indices(photo.shape[:2], np.float32)
    # Flat near the knee, so that it does not matter exactly where the network takes the knee to be.
    away = np.hypot(x + x1 - joints[knee, 0], y + y1 - joints[knee, 1]) / size
    bump = ((1 + np.cos(np.pi * np.clip((away - 0.08) / 0.12, 0, 1))) / 2).astype(np.float32)
    times = np.arange(60) / 30
    print(f"A knee of someone {size:.0f} pixels tall:")
    for pixels, hertz in itertools.product((2, 8), (0.5, 2, 5)):
        shifts = pixels * np.sin(2 * np.pi * hertz * times)
        images = (cv2.remap(photo, x - float(shift) * bump, y, cv2.INTER_CUBIC) for shift in shifts)
        found = smsnet.measure(images, estimator=estimator).keypoints[:, knee, 0]
        waves = np.column_stack([np.sin(2 * np.pi * hertz * times), np.cos(2 * np.pi * hertz * times), times**0])
        gain = complex(*np.linalg.lstsq(waves, found, rcond=None)[0][:2]) / pixels
        print(
            f"  {pixels} pixels at {hertz} Hz: {abs(gain):.0%}, {-1000 * np.angle(gain) / (2 * np.pi * hertz):.0f} ms"
        )


def mirror(clip: Path, person: int, estimator: smsnet.PoseEstimator) -> None:
    motion = smsnet.measure(clip, person=person, estimator=estimator)
    x, y = centre(motion.footage.people[person])
    with Video(clip) as video:
        images = (each.image[:, ::-1] for each in video)
        mirrored = smsnet.measure(images, at=(video.info.width - x, y), fps=video.info.fps, estimator=estimator)
    differences = []
    for name, degrees in motion.angles.items():
        side, _, kind = name.partition("_")
        differences.append(degrees - mirrored.angles[f"{dict(left='right', right='left').get(side, side)}_{kind}"])
        rise, fall = degrees[1:-1] - degrees[:-2], degrees[1:-1] - degrees[2:]
        spike = np.where(rise * fall > 0, np.minimum(abs(rise), abs(fall)), 0).max()
        print(
            f"{name:26}{rms(differences[-1]):5.1f} degrees RMS in {np.isfinite(differences[-1]).sum():4} frames; "
            f"largest one-frame peak {spike:.1f}"
        )
    print(f"{'all':26}{rms(np.array(differences)):5.1f}")


def speed(clip: Path, threads: int) -> None:
    """The clip's first seconds, to and fro for 10 s, at 1080p and 30 frames a second."""
    with tempfile.TemporaryDirectory() as folder, Video(clip) as video:
        path, images = Path(folder, "clip.mp4"), [each.image for each in itertools.islice(video, 76)]
        size = (1920, 1080) if video.info.width > video.info.height else (1080, 1920)
        with closing(Recording(path, replace(video.info, width=size[0], height=size[1], fps=30))) as recording:
            for frame, image in zip(range(300), itertools.cycle([*images, *images[-2:0:-1]]), strict=False):
                recording.add(cv2.resize(image, size), frame / 30)
        command = [
            sys.executable,
            "-m",
            "smsnet",
            "measure",
            path,
            "--height",
            "1.7",
            "--threads",
            str(threads),
            "-o",
            folder,
        ]
        for option in ("--no-draw", "--draw"):
            began, before = time.perf_counter(), os.times()
            subprocess.run([*command, option], check=True, capture_output=True)
            busy = sum(os.times()[2:4]) - sum(before[2:4])
            print(f"{option}: {time.perf_counter() - began:.1f} s, {busy:.1f} s of processor time")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["agreement", "response", "mirror", "speed"])
    parser.add_argument("path", type=Path)
    for option, default in (("--person", 1), ("--frame", 0), ("--threads", 2)):
        parser.add_argument(option, type=int, default=default)
    given = parser.parse_args()
    match given.what:
        case "agreement":
            agreement(given.path, measuring_estimator(threads=given.threads))
        case "response":
            response(given.path, given.person, given.frame, measuring_estimator(threads=given.threads))
        case "mirror":
            mirror(given.path, given.person, measuring_estimator(threads=given.threads))
        case "speed":
            speed(given.path, given.threads)
