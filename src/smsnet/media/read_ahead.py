"""Reading on a second thread, while the first is busy with the last frame."""

import threading
from collections import deque
from collections.abc import Generator
from contextlib import closing
from typing import TypeVar

T = TypeVar("T")
DEPTH = 3
LONGEST_GOODBYE = 1.0
"""Seconds to wait for a reader that is stuck on a silent stream. It closes the stream itself when that times out."""


def read_ahead(items: Generator[T, None, None], *, drop_late: bool) -> Generator[T, None, None]:
    """The items, then any error that ended them. With `drop_late`, an item not taken yet gives way to the next."""
    waiting: deque[T] = deque(maxlen=1 if drop_late else None)
    changed = threading.Condition()
    failures: list[BaseException] = []
    ended = abandoned = False

    def read() -> None:
        nonlocal ended
        try:
            with closing(items):
                for item in items:
                    with changed:
                        waiting.append(item)
                        changed.notify()
                        changed.wait_for(lambda: abandoned or len(waiting) < DEPTH)
                        if abandoned:
                            return
        except BaseException as error:
            failures.append(error)
        finally:
            with changed:
                ended = True
                changed.notify()

    reader = threading.Thread(target=read, name="smsnet-video", daemon=True)
    reader.start()
    try:
        while True:
            with changed:
                changed.wait_for(lambda: waiting or ended)
                if not waiting:
                    break
                item = waiting.popleft()
                changed.notify()
            yield item
        if failures:
            raise failures.pop()
    finally:
        with changed:
            abandoned = True
            changed.notify()
        reader.join(LONGEST_GOODBYE)
