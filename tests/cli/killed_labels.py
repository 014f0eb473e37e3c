"""Runs `smsnet label` unbroken, and then in other folders with kills at seeded moments before a last, whole run."""

import os
import random
import signal
import sys
import time
import traceback

import smsnet
from smsnet.cli.main import main
from smsnet.datasets import labelling  # noqa: F401


def label(folder, stop=None, after=0.0):
    """Whether the run finished. `stop` is the signal that it gets, `after` seconds."""
    if not (child := os.fork()):
        sys.argv = f"smsnet label photos -m tiny --threads 2 -o {folder}/labels.json --cvat {folder}/cvat.json".split()
        status = 1
        try:
            main()
        except SystemExit as end:
            status = end.code
        except KeyboardInterrupt:
            pass
        except Exception:
            traceback.print_exc()
        finally:
            os._exit(status or 0)
    if stop:
        time.sleep(after)
        os.kill(child, stop)
    return os.waitpid(child, 0)[1] == 0


smsnet.PoseEstimator("tiny", 1)("photos/0.jpg")
start = time.monotonic()
assert label("unbroken")
whole, chance = time.monotonic() - start, random.Random(0)
for number in range(4):
    for _ in range(3):
        label(f"killed{number}", chance.choice([signal.SIGKILL] * 2 + [signal.SIGTERM]), chance.uniform(0.2, 1) * whole)
    assert label(f"killed{number}")
