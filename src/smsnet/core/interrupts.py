"""The one signal handler: Ctrl-C and SIGTERM both raise KeyboardInterrupt, at a moment when that loses nothing."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_RETRY_SECONDS = 0.05
_requests: list[threading.Event] = []
"""One for each `stop_requests` block that the main thread is in."""


@contextmanager
def stopping_gently() -> Iterator[None]:
    """Inside, either signal ends the block with KeyboardInterrupt, even if a library swallows or wraps the first."""
    if threading.current_thread() is not threading.main_thread() or isinstance(signal.getsignal(signal.SIGINT), _Stop):
        yield
        return
    stop, unraisable_hook = _Stop(), sys.unraisablehook

    def raise_again(unraisable: "sys.UnraisableHookArgs") -> None:
        # Python drops what is raised in a finaliser or a callback from C, and compiling runs many of both.
        if unraisable.exc_type is not KeyboardInterrupt:
            unraisable_hook(unraisable)
        else:
            stop.retry = threading.Timer(_RETRY_SECONDS, signal.raise_signal, [signal.SIGTERM])
            stop.retry.start()

    handlers = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    sys.unraisablehook = raise_again
    try:
        yield
    except Exception:
        if stop.raised:
            raise KeyboardInterrupt from None
        raise
    finally:
        if stop.retry:
            stop.retry.cancel()
        sys.unraisablehook = unraisable_hook
        for number, handler in handlers.items():
            signal.signal(number, handler)


@contextmanager
def stop_requests() -> Iterator[threading.Event]:
    """Inside, a signal only sets the event, so that a step can end and be saved. A second Ctrl-C does not wait."""
    with stopping_gently(), _deferred() as request:
        yield request


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Within `stopping_gently`, a signal takes effect after the block."""
    with _deferred() as request:
        yield
    if request.is_set() and request not in _requests:
        raise KeyboardInterrupt


@contextmanager
def _deferred() -> Iterator[threading.Event]:
    if threading.current_thread() is not threading.main_thread():
        yield threading.Event()
        return
    _requests.append(_requests[-1] if _requests else threading.Event())
    try:
        yield _requests[-1]
    finally:
        _requests.pop()


class _Stop:
    raised = False
    retry: threading.Timer | None = None

    def __call__(self, number: int, _frame: object) -> None:
        if _requests and not (_requests[-1].is_set() and number == signal.SIGINT):
            _requests[-1].set()
        else:
            self.raised = True
            raise KeyboardInterrupt
