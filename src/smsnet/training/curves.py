"""TensorBoard's curves. Its own writer has a thread, which meets a full disk with a traceback."""

import os
import time
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter


class Curves:
    """Each attempt at a run adds a file of its own to the folder."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / f"events.out.tfevents.{time.time_ns()}.{os.getpid()}"

    def add(self, group: str, figures: Mapping[str, float | None], step: int) -> None:
        events, records = [], BytesIO()
        if not self._path.exists():
            self._path.parent.mkdir(exist_ok=True)
            # TensorBoard then drops the points that a killed attempt wrote from this step on.
            events += [Event(file_version="brain.Event:2"), Event(session_log=SessionLog(status=SessionLog.START))]
        values = [Summary.Value(tag=f"{group}/{k}", simple_value=v) for k, v in figures.items() if v is not None]
        for event in (*events, Event(summary=Summary(value=values))):
            event.wall_time, event.step = time.time(), step
            RecordWriter(records).write(event.SerializeToString())
        with self._path.open("ab") as file:
            file.write(records.getvalue())
