"""Your own camera loop: OpenCV reads the frames, and a tracker follows the people in them.

python examples/own_camera_loop.py [CAMERA_NUMBER or CLIP]

smsnet installs OpenCV without windows, so `cv2.imshow` fails, and this shows the picture in a browser. For a window:
pip uninstall opencv-python-headless && pip install --force-reinstall --no-deps opencv-python
"""

import sys
import time
from contextlib import closing

import cv2

import smsnet
from smsnet.media.live_view import LiveView

source = sys.argv[1] if len(sys.argv) > 1 else "0"
capture = cv2.VideoCapture(int(source) if source.isdigit() else source)
if not capture.isOpened():
    sys.exit(f"Cannot open {source}.")
tracker = smsnet.PoseEstimator().tracker()

with closing(LiveView()) as view:
    print(f"Watch at {view.url} (Ctrl-C stops it).", flush=True)
    while (image := capture.read()[1]) is not None:
        seconds = time.perf_counter() if source.isdigit() else capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
        poses = tracker.update(image, seconds, bgr=True)
        for identity, (x, y) in zip(poses.ids, poses.joint("nose"), strict=True):
            print(f"person {identity}: nose at {x:.0f}, {y:.0f}")
        view.show(smsnet.draw_poses(image[..., ::-1], poses, by_id=True))
capture.release()
