"""CPU time a frame of each step of reading and writing a clip, on one thread: python benchmarks/media.py CLIP"""

import itertools
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import cv2

import smsnet
from smsnet.media.decoder import Decoder
from smsnet.media.photos import read_photo
from smsnet.media.recording import Recording
from smsnet.media.tone_mapping import BT2020, HLG, tone_map

FRAMES = 60


def main(clip: str) -> None:
    seconds = Counter[str]()

    def timed(step: str, work: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        began = time.process_time()
        result = work(*arguments, **options)
        seconds[step] += time.process_time() - began  # type: ignore[assignment]
        return result

    estimator, decoder = smsnet.PoseEstimator(threads=1), Decoder(clip, threads=1, start=0, fps=None)
    feed, poses, count = itertools.islice(decoder.feed(), FRAMES), None, 0
    with tempfile.TemporaryDirectory() as folder, closing(Recording(Path(folder, "a.mp4"), decoder.info)) as recording:
        while frame := timed("decode", next, feed, None):
            image, count = timed("to upright RGB", frame[2]), count + 1
            poses = estimator(image) if poses is None else poses
            timed("encode", recording.add, timed("draw", smsnet.draw_poses, image, poses, by_id=True), frame[1])
            timed("read it as a JPEG photo", read_photo, cv2.imencode(".jpg", image)[1].tobytes())
            timed("tone-map, were it HDR", tone_map, image, HLG, BT2020)
    print(f"{decoder.info.width}x{decoder.info.height}, {count} frames")
    for step, total in seconds.items():
        print(f"{step:26}{1000 * total / count:6.1f} ms")


if __name__ == "__main__":
    main(sys.argv[1])
