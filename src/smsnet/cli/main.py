"""The `smsnet` program."""

import gc
import io
import os
import sys
from importlib import import_module

import typer

from smsnet.cli.common import say
from smsnet.core.errors import SmsnetError
from smsnet.core.interrupts import stopping_gently

STOPPED = 130
COMMANDS = (
    "predict",
    "measure",
    "actions",
    "eval",
    "eval_tracks",
    "train",
    "compare",
    "label",
    "export",
    "demo",
    "info",
    "bench",
)

app = typer.Typer(
    help="Find people's joints in photos and clips.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.callback()(lambda: None)
for name in COMMANDS:
    app.command(name.replace("_", "-"))(import_module(f"smsnet.cli.{name}").command)


class _NoBlasForNumba:
    """Numba imports SciPy's linear algebra only to learn whether it is there. No kernel uses it, and it takes 0.2 s."""

    def find_spec(self, name: str, *_: object) -> None:
        asker = getattr(sys.modules.get("numba.np.arraymath"), "__spec__", None)
        if name == "scipy.linalg" and getattr(asker, "_initializing", False):
            raise ImportError(name)


def main() -> None:
    # Both shorten start-up: NumPy's idle matrix threads spin, and the collector keeps walking the imported modules.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(50_000)
    sys.meta_path.insert(0, _NoBlasForNumba())  # type: ignore[arg-type]
    for stream in (sys.stdout, sys.stderr):
        # Redirected output on Windows has a code page that lacks most of the letters of users' names.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        with stopping_gently():
            app(prog_name="smsnet")
    except KeyboardInterrupt:
        sys.exit(STOPPED)
    except (SmsnetError, OSError) as error:
        say(f"Error: {error}")
        sys.exit(1)
    finally:
        gc.freeze()  # Python would spend 0.3 s on taking Numba's objects apart.
