"""Compiling an entry point once for each processor, saying so, and keeping it in Numba's cache."""

import logging
import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba import njit
from numba.core import caching, event

from smsnet.backends.fused.kernels.vectors import JIT_OPTIONS

_log = logging.getLogger("smsnet")


class _Notice(event.Listener):
    given = False

    def on_start(self, _: event.Event) -> None:
        if not self.given:
            self.given = True
            _log.warning("Compiling for this processor. This happens once and takes a moment.")

    def on_end(self, _: event.Event) -> None:
        pass


_notice = _Notice()


class _CheckedFiles(caching.IndexDataCacheFile):
    """Whatever is damaged counts as missing. So does another build's code, which a write cut short leaves listed."""

    _version: str
    _source_stamp: Any

    def save(self, key: Any, data: Any) -> None:
        entry = self._dump(((self._version, self._source_stamp, key), data))
        super().save(key, (zlib.crc32(entry), entry))

    def load(self, key: Any) -> Any:
        with suppress(Exception):  # unpickling damaged bytes may raise anything
            checksum, entry = super().load(key)
            if checksum == zlib.crc32(entry):
                made_for, data = pickle.loads(entry)
                return data if made_for == (self._version, self._source_stamp, key) else None
        return None

    def _load_index(self) -> dict[Any, str]:
        with suppress(Exception):
            return dict(super()._load_index())
        return {}


class _Cache(caching.FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CheckedFiles(self.cache_path, self._impl.filename_base, stamp)

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except OSError as error:
            _log.warning(
                f"The compiled code could not be kept in {self.cache_path} ({error.strerror}), so the next run will"
                " compile it again. Make room there, or set NUMBA_CACHE_DIR to another folder."
            )


def compile_entry(function: Callable[..., Any], argument_types: tuple[Any, ...]) -> Callable[..., Any]:
    """The function for these types, from Numba's cache on disk or else compiled now. It runs without the GIL."""
    entry: Any = njit(nogil=True, **JIT_OPTIONS)(function)
    with suppress(RuntimeError):  # raised if no folder can be written to; each process then compiles
        entry._cache = _Cache(function)
    with event.install_listener("numba:compile", _notice):
        entry.compile(argument_types)
    entry.disable_compile()
    return entry
