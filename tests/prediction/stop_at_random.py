"""Runs a command unbroken, and then in rounds in which it is stopped at random and run again until it ends well.

    python stop_at_random.py ROUNDS predict SOURCE...

A moment is a count of file operations, so a seed gives much the same ones on any machine, and the narrow gaps between
two operations are hit as often as the wide ones. Each run is a fork, which spares it the start-up.
"""

import itertools
import os
import random
import signal
import sys

from smsnet.cli.main import main
from smsnet.prediction import progress

OPERATIONS = {"open", "os.mkdir", "os.remove", "os.rename", "os.rmdir", "os.truncate"}
progress._LEAST_INTERVAL, progress._MOST_SHARE = 0, 0.2
_, rounds, *arguments = sys.argv


def run(out, moment=None, stop=None):
    """The exit status, and the number of operations."""
    count = itertools.count()

    def on_event(event, details):
        if event in OPERATIONS and out in str(details[0]) and next(count) == moment:
            os.kill(os.getpid(), stop)

    sys.addaudithook(on_event)
    sys.argv[1:] = [*arguments, "--out", out]
    try:
        main()
    except SystemExit as ending:
        return ending.code, next(count)


status, operations = run("unbroken")
assert status == 0
for seed in range(int(rounds)):
    chance = random.Random(seed)
    for stops in itertools.count():
        # Later moments grow likelier, since each run writes the data files again before it goes on.
        moment = chance.randrange(operations * (stops + 1) // 8)
        stop = chance.choice([signal.SIGKILL] * 4 + [signal.SIGINT, signal.SIGTERM])
        if not (child := os.fork()):
            os._exit(run(f"round-{seed}", moment, stop)[0])
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if status == 0:
            break
        assert status == (-stop if stop == signal.SIGKILL else 130), (seed, moment, stop, status)
    print(stops)
    sys.stdout.flush()
