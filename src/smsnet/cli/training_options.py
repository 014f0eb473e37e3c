"""Options and progress that `train` and `compare` share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from smsnet.cli.common import say

if TYPE_CHECKING:
    from smsnet.training.folder import RunState
    from smsnet.training.loop import Listener

INTERRUPTED = 130
SECONDS_BETWEEN_LINES = 30

DataArgument = Annotated[
    list[Path],
    typer.Argument(help="Label files or folders: COCO, MPII, YOLO or a labelling tool's export. Several are mixed."),
]
OutOption = Annotated[Path, typer.Option("--out", "-o", help="The run's folder. The same command resumes it.")]
RecipeOption = Annotated[
    str | None,
    typer.Option(
        help="fast, paper, fine-tune, detector, teacher, or a TOML file. By default fast, or fine-tune with --from."
    ),
]
WeightsOption = Annotated[
    list[float] | None, typer.Option("--weight", help="How often an epoch draws each data set; once for each DATA.")
]
ImagesOption = Annotated[
    list[Path] | None, typer.Option(help="The photos' folder, if the labels do not lead to it; once for each DATA.")
]
ValidationOption = Annotated[
    Path | None, typer.Option("--val", help="Labels to validate on, in place of the first DATA's own split.")
]
ValidationImagesOption = Annotated[Path | None, typer.Option("--val-images", help="The folder of --val's photos.")]
EpochsOption = Annotated[float | None, typer.Option(help="Passes over the data.")]
StepsOption = Annotated[int | None, typer.Option(help="Steps, in place of epochs.")]
MinutesOption = Annotated[float | None, typer.Option(help="A time budget; the schedule shortens to fit it.")]
BatchOption = Annotated[int | None, typer.Option(help="Samples a step, over all processes. Multiples of 8 suit a CPU.")]
RateOption = Annotated[float | None, typer.Option("--learning-rate", "--lr", help="The peak learning rate.")]
SizeOption = Annotated[str | None, typer.Option(help="The crop, as HEIGHTxWIDTH in multiples of 64.")]
SetOption = Annotated[
    list[str] | None, typer.Option("--set", help="Any other setting, as NAME=VALUE: augment.rotation=15, say.")
]
CacheOption = Annotated[float, typer.Option(min=0, help="Memory for decoded photos. The rest stream from disk.")]
CompileOption = Annotated[bool, typer.Option("--compile", help="Compile the network first, for long runs on a GPU.")]
CoresOption = Annotated[int | None, typer.Option(min=1, help="Cores to use; by default all.")]


def changes_from(assignments: list[str] | None, **flags: Any) -> dict[str, Any]:
    from smsnet.training.recipes import parse_changes

    return {name: value for name, value in flags.items() if value is not None} | parse_changes(assignments or ())


@contextmanager
def terminal_listener() -> Iterator["Listener"]:
    """A progress bar on a terminal, and a line now and then in a log."""
    import time
    from datetime import timedelta

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    from smsnet.training.loop import Listener

    console = Console(stderr=True)
    bar = Progress(BarColumn(), TextColumn("{task.description}"), console=console, transient=True)
    task, last_line = bar.add_task("", total=1), time.monotonic()
    first_step: tuple[float, float] | None = None

    def on_step(state: "RunState", loss: float) -> None:
        nonlocal last_line, first_step
        if first_step is None or state.progress <= first_step[1]:
            # The pace is measured from here, since what came before is not spent again.
            first_step, last_line = (state.seconds, state.progress), time.monotonic()
            return
        pace = (state.seconds - first_step[0]) / (state.progress - first_step[1])
        left = timedelta(seconds=round(pace * (1 - state.progress)))
        line = f"{state.progress:.0%}, step {state.step:,}, loss {loss:.3f}, {left} left"
        if console.is_terminal:
            bar.update(task, completed=state.progress, description=line)
            bar.stop() if state.progress >= 1 else bar.start()
        elif time.monotonic() - last_line > SECONDS_BETWEEN_LINES:
            last_line = time.monotonic()
            say(line)
        if state.progress >= 1:
            first_step = None

    try:
        yield Listener(say, on_step)
    finally:
        if console.is_terminal:
            bar.stop()
