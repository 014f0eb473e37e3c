"""Times MediaPipe Pose (full) following a person through a clip: `mediapipe_worker.py FRAMES`."""

import sys

import mediapipe
import numpy as np
from turns import Calls, serve


def main(frames_path: str) -> None:
    frames = list(np.load(frames_path).values())
    pose = mediapipe.solutions.pose.Pose(model_complexity=1)

    def start_pass() -> Calls:
        pose.reset()
        # A reset reloads the models with the next frame, which must not be a timed one.
        pose.process(np.zeros_like(frames[0]))
        return (int(pose.process(frame).pose_landmarks is not None) for frame in frames)

    serve(start_pass, mediapipe.__version__)


if __name__ == "__main__":
    main(*sys.argv[1:])
