import importlib
import logging
import sys

import pytest
from numba import types
from numba.core import config

from smsnet.backends.fused.kernels.compiling import compile_entry

DAMAGE = {
    "empty": lambda data: b"",
    "cut short": lambda data: data[: len(data) // 2],
    "zeros at the end": lambda data: data[: len(data) // 2].ljust(len(data), b"\0"),
    "zeros in the middle": lambda data: data[: len(data) // 3] + bytes(64) + data[len(data) // 3 + 64 :],
}


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Loads a small kernel as a new process would, and gives its result for 3 and whether it came from the cache."""
    monkeypatch.setattr(config, "CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "small_kernel.py").write_text("def triple(x):\n    return 3 * x\n")
    function = importlib.import_module("small_kernel").triple

    def load(kind=types.int64):
        entry = compile_entry(function, (kind,))
        return entry(kind(3)), bool(entry.stats.cache_hits)

    yield load
    del sys.modules["small_kernel"]


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("suffix", ["nbc", "nbi"])
def test_a_damaged_file_is_compiled_again_and_mended(load, tmp_path, suffix, damage):
    assert load() == (9, False)
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(DAMAGE[damage](file.read_bytes()))
    assert [load(), load()] == [(9, False), (9, True)]


def test_another_builds_code_is_not_taken(load, tmp_path):
    """The index is written before the code, so a stop between the two leaves it naming an older file."""
    load(types.int64)
    load(types.float64)
    first, second = sorted(tmp_path.rglob("*.nbc"))
    second.write_bytes(first.read_bytes())
    result, was_cached = load(types.float64)
    assert (result, type(result), was_cached) == (9, float, False)


@pytest.mark.parametrize("room", [0, 2000])
def test_a_full_disk_costs_only_the_cache(load, tmp_path, caplog, room):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with caplog.at_level(logging.WARNING, "smsnet"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))  # enough for no file, or for the index alone
        try:
            result = load()
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert result == (9, False)
    assert str(tmp_path / "cache") in caplog.text
    assert [load(), load()] == [(9, False), (9, True)]
