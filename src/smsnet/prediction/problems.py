"""Telling a fault of one source, which a batch survives, from one that must end it."""

from pathlib import Path

from smsnet.core.errors import SmsnetError
from smsnet.formats.claims import WriteError


class SetupError(SmsnetError):
    """The models cannot be used, whatever the source."""


def problem_with(source: Path | str, error: Exception) -> str:
    """A message that names the source. An error that every other source would meet too is raised again."""
    if isinstance(error, WriteError | SetupError):
        raise error
    if isinstance(error, SmsnetError):
        return str(error)
    cause = "not enough memory" if isinstance(error, MemoryError) else f"{type(error).__name__}: {error}"
    return f"{source}: cannot be processed ({cause.strip()})."
