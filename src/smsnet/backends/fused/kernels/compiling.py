"""Compiling an entry point once for each processor, and saying so."""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba import njit
from numba.core import event

from smsnet.backends.fused.kernels.vectors import JIT_OPTIONS


class _Notice(event.Listener):
    given = False

    def on_start(self, _: event.Event) -> None:
        if not self.given:
            self.given = True
            logging.getLogger("smsnet").warning("Compiling for this processor. This happens once and takes a moment.")

    def on_end(self, _: event.Event) -> None:
        pass


_notice = _Notice()


def compile_entry(function: Callable[..., Any], argument_types: tuple[Any, ...]) -> Callable[..., Any]:
    """The function for these types, from Numba's cache on disk or else compiled now. It runs without the GIL."""
    entry: Any = njit(nogil=True, **JIT_OPTIONS)(function)
    with suppress(RuntimeError):  # raised if no folder can be written to; each process then compiles
        entry.enable_caching()
    with event.install_listener("numba:compile", _notice):
        entry.compile(argument_types)
    entry.disable_compile()
    return entry
