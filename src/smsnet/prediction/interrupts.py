"""Ctrl-C that waits for a record to be written."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_held = _pending = False


@contextmanager
def stopping_gently() -> Iterator[None]:
    """Inside, a request to end the process counts as Ctrl-C, and `uninterrupted` takes effect."""
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    handlers = {number: signal.signal(number, _interrupt) for number in numbers}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Ctrl-C takes effect after the block. A second one does not wait."""
    global _held, _pending
    _held = True
    try:
        yield
    finally:
        interrupted, _held, _pending = _pending, False, False
    if interrupted:
        raise KeyboardInterrupt


def _interrupt(*_: object) -> None:
    global _pending
    if _pending or not _held:
        raise KeyboardInterrupt
    _pending = True
