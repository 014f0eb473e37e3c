"""Long-lived workers on one core, taking short turns so that they share the machine's moods."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .rows import Contender

CALLS_A_TURN = 10
# Fewer calls keep their turns about as long as the others', and their time ignores the picture.
SHORTER_TURNS = {"YOLO11n-pose": 2, "Lite-HRNet-18": 5, "Lite-HRNet-30": 5}


@dataclass(frozen=True)
class Timing:
    milliseconds: float
    """Mean time a call, with each turn counted at its median over the passes."""
    passes: list[float]
    """The plain mean of each pass, which shows how steady the machine was."""
    calls: int
    people_a_call: float
    share_with_people: float
    share_of_core: float
    """Processor time over clock time: below 1 when something else was using the core."""
    version: str


class Worker:
    def __init__(self, command: list[str | Path], core: int, variables: dict[str, str]) -> None:
        # Runtimes print freely, so the replies get a pipe of their own.
        read_end, write_end = os.pipe()
        self.replies = os.fdopen(read_end)
        self.log = tempfile.TemporaryFile()  # noqa: SIM115 (closed in `close`)
        self.command = command
        self.process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=self.log,
            stderr=self.log,
            bufsize=0,
            env=os.environ | variables | {"REPLY_PIPE": str(write_end)},
            pass_fds=[write_end],
            # Before the program starts, so that every thread it makes inherits the core.
            preexec_fn=lambda: os.sched_setaffinity(0, {core}),
        )
        os.close(write_end)

    def ask(self, request: str | int) -> Any:
        assert self.process.stdin
        try:
            self.process.stdin.write(f"{request}\n".encode())
            return json.loads(self.replies.readline())
        except (BrokenPipeError, json.JSONDecodeError):
            status = self.process.wait()
            self.log.seek(0)
            output = self.log.read().decode(errors="replace")[-2000:]
            sys.exit(f"{' '.join(map(str, self.command))} ended with status {status}:\n{output}")

    def close(self) -> None:
        self.process.kill()
        self.process.communicate()
        self.replies.close()
        self.log.close()


@contextmanager
def warm_workers(
    commands: dict[Contender, list[str | Path]], core: int, variables: dict[str, str]
) -> Iterator[dict[Contender, Worker]]:
    workers: dict[Contender, Worker] = {}
    try:
        for contender, command in commands.items():
            workers[contender] = worker = Worker(command, core, variables)
            worker.ask("restart")
            worker.ask(SHORTER_TURNS.get(contender.model, CALLS_A_TURN))
        yield workers
    finally:
        for worker in workers.values():
            worker.close()


def take_turns(workers: dict[Contender, Worker], inputs: int, passes: int) -> dict[Contender, Timing]:
    """Go through the inputs `passes` times. Every pass repeats the same work in the same turns."""
    turns = [min(CALLS_A_TURN, inputs - start) for start in range(0, inputs, CALLS_A_TURN)]
    seconds = {contender: np.zeros((passes, len(turns))) for contender in workers}
    cpu_seconds = dict.fromkeys(workers, 0.0)
    order = list(workers)
    for pass_index in range(passes):
        versions = {contender: workers[contender].ask("restart")["version"] for contender in order}
        found: dict[Contender, list[int]] = {contender: [] for contender in order}
        for turn_index, calls in enumerate(turns):
            for contender in order:
                asked = SHORTER_TURNS.get(contender.model, calls)
                reply = workers[contender].ask(asked)
                if len(reply["found"]) != asked:
                    sys.exit(f"{contender} skipped some of its inputs, so its time cannot be compared.")
                seconds[contender][pass_index, turn_index] = reply["seconds"]
                cpu_seconds[contender] += reply["cpu_seconds"]
                found[contender] += reply["found"]
    return {c: summarise(seconds[c], cpu_seconds[c], found[c], versions[c]) for c in order}


def summarise(seconds: np.ndarray, cpu_seconds: float, found: list[int], version: str) -> Timing:
    """`seconds` has a row for each pass and a column for each turn; `found` covers one pass."""
    milliseconds_a_call = 1000 * seconds / len(found)
    return Timing(
        milliseconds=float(np.median(milliseconds_a_call, axis=0).sum()),
        passes=milliseconds_a_call.sum(axis=1).tolist(),
        calls=len(found),
        people_a_call=float(np.mean(found)),
        share_with_people=np.count_nonzero(found) / len(found),
        share_of_core=cpu_seconds / float(seconds.sum()),
        version=version,
    )
