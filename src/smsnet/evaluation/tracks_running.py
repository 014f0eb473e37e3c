"""Finding labelled clips in a folder, and running a model on them."""

import configparser
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from smsnet.core.errors import InputError
from smsnet.core.frames import Frame
from smsnet.estimator import PoseEstimator
from smsnet.evaluation.tracks import mot_rows
from smsnet.evaluation.tracks_joints import JointTrack, limb_errors
from smsnet.media.folders import files_under
from smsnet.media.photos import PHOTO_SUFFIXES
from smsnet.media.sources import CLIP_SUFFIXES


@dataclass(frozen=True)
class LabelledClip:
    """`labels` is a MOT file or a joint track. `source` is a clip, a folder of frames, or None if there is neither."""

    name: str
    labels: Path
    source: Path | None

    def tracked(self, estimator: PoseEstimator, labelled_frames: int) -> Iterator[Frame]:
        if self.source is None:
            raise InputError(f"{self.labels}: expected one clip beside it, or an img1 folder. Or give --predictions.")
        source, fps = _frames_and_rate(self.source) if self.source.is_dir() else (self.source, None)
        count = 0
        for frame in estimator.track(source, fps=fps):
            count = frame.index + 1
            yield frame
        if count < labelled_frames:
            raise InputError(f"{self.labels} labels {labelled_frames} frames, but {self.source} has {count}.")

    def boxes(self, estimator: PoseEstimator, truth: np.ndarray) -> np.ndarray:
        """MOT rows, for the frames from the first labelled one to the last."""
        rows = mot_rows(self.tracked(estimator, int(truth[:, 0].max())))
        return rows[(truth[:, 0].min() <= rows[:, 0]) & (rows[:, 0] <= truth[:, 0].max())]

    def joint_errors(self, estimator: PoseEstimator, truth: JointTrack) -> tuple[np.ndarray, np.ndarray]:
        """The errors of all labelled joints when tracked, and when each frame is run alone."""
        count = len(truth.visible)
        runs = [(each.poses, estimator(each.image)) for each in self.tracked(estimator, count) if each.index < count]
        tracked, alone = (limb_errors(truth, run).ravel() for run in zip(*runs, strict=True))
        return tracked, alone


def find_labelled_clips(data: Path) -> tuple[list[LabelledClip], list[LabelledClip]]:
    """The MOT sequences and the joint tracks in or below a folder."""
    if not data.is_dir():
        raise InputError(f"{data}: expected a folder of labelled clips.")
    files = [data / name for name in files_under(data, skip=lambda _, name: name == "img1")]
    clips = [path for path in files if path.suffix.lower() in CLIP_SUFFIXES]
    sequences = []
    for truth in (path for path in files if path.name == "gt.txt"):
        home = truth.parents[truth.parent.name == "gt" and truth.parent != data]
        sources = [home / "img1"] if (home / "img1").is_dir() else [clip for clip in clips if clip.parent == home]
        name = "-".join(home.relative_to(data).parts) or data.resolve().name
        sequences.append(LabelledClip(name, truth, sources[0] if len(sources) == 1 else None))
    joints = [LabelledClip(clip.stem, path, clip) for clip in clips if (path := clip.with_suffix(".json")).is_file()]
    if not sequences and not joints:
        raise InputError(f"{data}: found no gt.txt in MOT format, and no clip with joints in a JSON file of its name.")
    return sequences, joints


def _frames_and_rate(folder: Path) -> tuple[list[Path], float]:
    info, path = configparser.ConfigParser(), folder.with_name("seqinfo.ini")
    try:
        info.read(path, "utf-8-sig")
        fps = info.getfloat("Sequence", "frameRate")
    except (configparser.Error, ValueError):
        raise InputError(f"{path}: a folder of frames needs this file, with frameRate under [Sequence].") from None
    return [folder / name for name in files_under(folder, 0) if Path(name).suffix.lower() in PHOTO_SUFFIXES], fps
