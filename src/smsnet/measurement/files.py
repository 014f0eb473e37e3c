"""A `Motion` as a folder of files."""

import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from smsnet.core.angles import SIDES
from smsnet.formats.biomechanics import write_c3d, write_mot
from smsnet.formats.claims import Claim, claim_free, identity_of, stems_for
from smsnet.formats.spreadsheets import text_cell
from smsnet.formats.trc import write_trc
from smsnet.measurement.drawing import people_sheet
from smsnet.measurement.motion import Motion
from smsnet.measurement.report import report_page
from smsnet.measurement.series import frame_rate, resampled, stretches

FOLDER_ENDING = "_measure"
REPORT = "report.html"
_COORDINATES = {
    "hip_flexion": "hip_flexion",
    "knee_flexion": "knee_angle",
    "ankle_dorsiflexion": "ankle_angle",
    "shoulder_flexion": "arm_flex",
    "elbow_flexion": "elbow_flex",
}
"""As in the models of Rajagopal and of Pose2Sim, whose knee bends with a positive angle."""
_PELVIS = (0.056, 0.078)
"""Metres by which those models' pelvis lies ahead of and above their hips."""
_LEGS = [f"{side}_{part}" for side in SIDES for part in ("hip", "knee", "ankle", "heel", "big_toe")]


def claim_folder(out: Path, clip: Path, note: str = "") -> Claim:
    """The folder for one clip's results. Each `note`, such as a person or a stretch of time, has its own."""
    return claim_free(
        out, [stem + note for stem in stems_for(clip)], [FOLDER_ENDING], f"measure{note} {identity_of(clip)}"
    )


def save(motion: Motion, out: str | os.PathLike[str] = "smsnet-results") -> Path:
    """Writes all that `smsnet measure` does but the video, and gives the folder."""
    with claim_folder(Path(out), Path(motion.source), f"-person{motion.person[0]}") as held:
        write_files(motion, held.drafts[0], held.stem)
        return held.publish()[0]


def write_files(motion: Motion, folder: Path, stem: str) -> None:
    """The report also lists a drawn video that is in the folder already."""
    folder.mkdir(exist_ok=True)
    files = {f"{stem}.mp4": "the clip with its angles drawn, in grey where filled"} if any(folder.glob("*.mp4")) else {}
    files[f"{stem}.csv"] = "every frame's angles, speeds and joints"
    _write_frames(motion, folder / f"{stem}.csv")
    strides = motion.gait.strides if motion.gait else []
    tables: dict[str, Sequence[Any]] = {"repetitions": motion.repetitions, "strides": strides, "jumps": motion.jumps}
    for name, events in tables.items():
        if events:
            files[f"{name}.csv"] = f"the table of {name}"
            _write_table(folder / f"{name}.csv", asdict(events[0]), (asdict(each).values() for each in events))
    files |= _write_for_opensim(motion, folder, stem)
    (folder / "summary.json").write_text(json.dumps(motion.summary(), indent=1), "utf-8")
    people_sheet(motion).save(folder / "people.png")
    files |= {"summary.json": "this report's numbers", "people.png": "who is who"}
    (folder / REPORT).write_text(report_page(motion, files), "utf-8", "backslashreplace")


def _write_frames(motion: Motion, path: Path) -> None:
    """`NAME_filled` is 1 where an angle or a joint rests on interpolation."""
    columns: dict[str, np.ndarray] = {"frame": motion.frames, "time": motion.times}
    columns |= {name: degrees.round(2) for name, degrees in (motion.angles | motion.heights).items()}
    columns |= {f"{name}_speed": speeds.round(1) for name, speeds in motion.speeds.items()}
    columns |= {f"{name}_filled": motion.filled_angle(name).astype(int) for name in motion.angles}
    for joint, name in enumerate(motion.skeleton.names):
        columns[f"{name}_x_px"], columns[f"{name}_y_px"] = motion.keypoints[:, joint].round(2).T
        if motion.metres is not None:
            columns[f"{name}_x_m"], columns[f"{name}_y_m"] = motion.metres[:, joint].round(4).T
        columns[f"{name}_joint_filled" if name in motion.angles else f"{name}_filled"] = motion.filled[:, joint].astype(
            int
        )
    rows = zip(*(column[motion.span] for column in columns.values()), strict=True)
    _write_table(path, ["person", *columns], ([motion.person[0], *row] for row in rows))


def _write_table(path: Path, names: Iterable[str], rows: Iterable[Iterable[Any]]) -> None:
    def cell(value: Any) -> str:
        return (
            text_cell(value) if isinstance(value, str) else "" if value != value else f"{round(float(value), 6):.10g}"
        )

    header = ",".join(map(text_cell, names))
    with path.open("w", encoding="utf-8" if header.isascii() else "utf-8-sig", newline="") as file:
        file.write(header + "\n")
        file.writelines(",".join(map(cell, row)) + "\n" for row in rows)


def _write_for_opensim(motion: Motion, folder: Path, stem: str) -> dict[str, str]:
    """These formats need a constant rate."""
    times, files = motion.times, {}
    fps = frame_rate(times)
    first, last = times[motion.span][[0, -1]] * fps
    ticks = np.arange(np.ceil(first - 0.01), last + 0.01).astype(int)

    def steady(values: np.ndarray) -> np.ndarray:
        return np.apply_along_axis(lambda each: resampled(times, each, ticks / fps), 0, values)

    if motion.metres is not None:
        metres = steady(motion.metres)
        write_c3d(folder / f"{stem}.c3d", metres, motion.skeleton, fps, int(ticks[0]))
        files[f"{stem}.c3d"] = "markers in millimetres"
        legs = [joint for name in _LEGS if (joint := motion.skeleton.get(name)) is not None]
        for name, rows in _trc_rows(metres[:, legs or slice(None), 0], stem).items():
            write_trc(folder / f"{name}.trc", metres[rows], motion.skeleton, fps, int(ticks[rows.start]))
            files[f"{name}.trc"] = f"markers in metres, {ticks[rows][0] / fps:.2f} to {ticks[rows][-1] / fps:.2f} s"
    if coordinates := {name: steady(values) for name, values in _coordinates(motion).items()}:
        write_mot(folder / f"{stem}.mot", ticks / fps, coordinates)
        files[f"{stem}.mot"] = "angles as OpenSim's coordinates"
    return files


def _trc_rows(places: np.ndarray, stem: str) -> dict[str, slice]:
    """Pose2Sim's gait events fail at any gap in these (T, K) joints. So the main file is the longest stretch without
    one, if that is half of the whole, and the whole comes beside it. Joints that are seldom seen do not count."""
    seen = np.isfinite(places)
    runs = stretches(seen[:, seen.sum(0) >= seen.sum(0).max() / 2].all(1))
    longest, whole = max(runs, key=lambda run: run.stop - run.start, default=slice(0, 0)), slice(0, len(seen))
    if longest == whole or longest.stop - longest.start < len(seen) / 2:
        return {stem: whole}
    return {stem: longest, f"{stem}_with_gaps": whole}


def _coordinates(motion: Motion) -> dict[str, np.ndarray]:
    """The pelvis is not seen apart from the trunk, so it takes the trunk's lean."""
    angles = {name: degrees for name, degrees in motion.angles.items() if name not in motion.left_out}
    coordinates = {
        f"{name}_{side[0]}": angles[f"{side}_{kind}"]
        for side in ("right", "left")
        for kind, name in _COORDINATES.items()
        if f"{side}_{kind}" in angles
    }
    if not coordinates:
        return {}
    pelvis = {"pelvis_rotation": 90 - 90 * motion.facing}
    if "trunk_inclination" in angles:  # OpenSim tilts about the ground's z, before it turns the pelvis round.
        pelvis["pelvis_tilt"] = -motion.facing * angles["trunk_inclination"]
    hips = [joint for side in SIDES if (joint := motion.skeleton.get(f"{side}_hip")) is not None]
    if motion.metres is not None and hips:
        x, y = motion.metres[:, hips].mean(1).T
        pelvis["pelvis_tx"], pelvis["pelvis_ty"] = x + _PELVIS[0] * motion.facing, y + _PELVIS[1]
    # Pose2Sim's model holds its arms out unless it is told otherwise.
    arms = {name.replace("flex", "add"): 0 * motion.times for name in coordinates if name.startswith("arm")}
    return pelvis | coordinates | arms
