"""Times smsnet through its public API, on one thread."""

import argparse
import json
from collections.abc import Callable, Sized
from functools import partial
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
    for flag in ("--exact", "--fast", "--raw"):
        parser.add_argument(flag, action="store_true")
    options = parser.parse_args()

    pictures = list(np.load(options.pictures).values())
    estimator = smsnet.PoseEstimator(model=options.model, threads=1, exact=options.exact, fast=options.fast)
    beside = json.loads(options.pictures.with_suffix(".json").read_text())

    def count(work: Callable[..., Sized], *arguments: object) -> int:
        return len(work(*arguments))

    def start_pass() -> Calls:
        for index, rgb in enumerate(pictures):
            if options.job != "track":
                yield partial(count, estimator, rgb, [beside[index]] if beside else None)
                continue
            if beside[index] == 0:
                tracker = estimator.tracker(smooth=not options.raw)
            yield partial(count, tracker.update, rgb, beside[index])

    serve(start_pass, version("smsnet"))


if __name__ == "__main__":
    main()
