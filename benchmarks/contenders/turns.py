"""The workers' side of the timing protocol. It runs in every environment: no dependencies.

The harness writes `restart` or a number of calls on a line; the worker answers with a line of JSON.
"""

import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from itertools import islice

Calls = Iterator[int]
"""Each step handles one input and gives the number of people found in it."""


def serve(start_pass: Callable[[], Calls], version: str) -> None:
    """Answer until the harness closes the pipe. The work in `start_pass` itself is not timed."""
    with os.fdopen(int(os.environ["REPLY_PIPE"]), "w", buffering=1) as replies:
        calls: Calls = iter(())
        for request in sys.stdin:
            if request.strip() == "restart":
                calls = start_pass()
                print(json.dumps({"version": version}), file=replies)
                continue
            turn = islice(calls, int(request))
            started, cpu_started = time.perf_counter(), time.process_time()
            found = list(turn)
            seconds, cpu_seconds = time.perf_counter() - started, time.process_time() - cpu_started
            print(json.dumps({"seconds": seconds, "cpu_seconds": cpu_seconds, "found": found}), file=replies)
