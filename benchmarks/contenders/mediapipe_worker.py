"""Times MediaPipe Pose (full) following a person through clips: `mediapipe_worker.py FRAMES`."""

import json
import sys
from functools import partial
from pathlib import Path

import mediapipe
import numpy as np
from turns import Calls, serve


def main(frames_path: str) -> None:
    frames, times = list(np.load(frames_path).values()), json.loads(Path(frames_path).with_suffix(".json").read_text())
    pose = mediapipe.solutions.pose.Pose(model_complexity=1)

    def count(frame: np.ndarray) -> int:
        return int(pose.process(frame).pose_landmarks is not None)

    def start_pass() -> Calls:
        for frame, time in zip(frames, times, strict=True):
            if time == 0:
                pose.reset()
                count(np.zeros_like(frame))  # a reset reloads the models with the next frame
            yield partial(count, frame)

    serve(start_pass, mediapipe.__version__)


if __name__ == "__main__":
    main(*sys.argv[1:])
