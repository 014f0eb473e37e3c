"""Times smsnet through its public API, on one thread."""

import argparse
import json
from importlib.metadata import version
from pathlib import Path

import numpy as np
from turns import Calls, serve

import smsnet


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=["boxes", "detect", "track"])
    parser.add_argument("pictures", type=Path, help="an .npz file of RGB arrays")
    parser.add_argument("model")
    parser.add_argument("--exact", action="store_true")
    parser.add_argument("--raw", action="store_true")
    options = parser.parse_args()

    pictures = list(np.load(options.pictures).values())
    estimator = smsnet.PoseEstimator(model=options.model, threads=1, exact=options.exact)

    def start_pass() -> Calls:
        if options.job == "track":
            return (len(frame.poses) for frame in estimator.track(pictures, smooth=not options.raw))
        if options.job == "detect":
            return (len(estimator(rgb)) for rgb in pictures)
        boxes = json.loads(options.pictures.with_suffix(".json").read_text())
        return (len(estimator(rgb, boxes=[box])) for rgb, box in zip(pictures, boxes, strict=True))

    serve(start_pass, version("smsnet"))


if __name__ == "__main__":
    main()
