"""The workers' side of the timing protocol. It runs in every environment: no dependencies.

The harness writes `restart` or a number of calls on a line; the worker answers with a line of JSON.
"""

import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from itertools import islice

Calls = Iterator[Callable[[], int]]
"""Each handles one input and gives the number of people found in it. Only the calls themselves are timed."""


def serve(start_pass: Callable[[], Calls], version: str) -> None:
    """Answer until the harness closes the pipe."""
    with os.fdopen(int(os.environ["REPLY_PIPE"]), "w", buffering=1) as replies:
        calls: Calls = iter(())
        for request in sys.stdin:
            if request.strip() == "restart":
                calls = start_pass()
                print(json.dumps({"version": version}), file=replies)
                continue
            seconds, cpu_seconds, found = 0.0, 0.0, []
            for call in islice(calls, int(request)):
                started, cpu_started = time.perf_counter(), time.process_time()
                found.append(call())
                seconds += time.perf_counter() - started
                cpu_seconds += time.process_time() - cpu_started
            print(json.dumps({"seconds": seconds, "cpu_seconds": cpu_seconds, "found": found}), file=replies)
