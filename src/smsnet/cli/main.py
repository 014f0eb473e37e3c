"""The `smsnet` program."""

import gc
import os
import sys
from importlib import import_module

import typer

from smsnet.cli.common import say
from smsnet.core.errors import SmsnetError

COMMANDS = ("predict", "measure", "eval", "train", "compare", "label", "export", "demo", "info", "bench")

app = typer.Typer(
    help="Find people's joints in photos and clips.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.callback()(lambda: None)
for name in COMMANDS:
    app.command(name)(import_module(f"smsnet.cli.{name}").command)


def main() -> None:
    # Both shorten start-up: NumPy's idle matrix threads spin, and the collector keeps walking the imported modules.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(50_000)
    try:
        app(prog_name="smsnet")
    except (SmsnetError, OSError) as error:
        say(f"Error: {error}")
        sys.exit(1)
