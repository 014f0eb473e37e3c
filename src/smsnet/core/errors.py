"""Errors whose messages are written for users. The command line prints them without a traceback."""

from importlib.util import find_spec


class SmsnetError(Exception):
    """A failure that the user can do something about."""


class InputError(SmsnetError, ValueError):
    """A file, array or setting that cannot be used."""


class MissingExtraError(SmsnetError, ImportError):
    """A feature whose libraries are not installed."""


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """Stop with the install command unless all the top-level `modules` can be imported."""
    missing = [module for module in modules if find_spec(module) is None]
    if missing:
        raise MissingExtraError(
            f'{purpose} needs {", ".join(missing)}. In the smsnet source folder, run: pip install ".[{extra}]"'
        )
