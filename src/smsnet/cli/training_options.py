"""The options and the progress that `train` and `compare` share."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from smsnet.cli.common import DeviceOption, say

if TYPE_CHECKING:
    from smsnet.training.folder import RunState
    from smsnet.training.loop import Callbacks
    from smsnet.training.machine import Machine
    from smsnet.training.plan import TrainingPlan

INTERRUPTED = 130
SECONDS_BETWEEN_LINES = 30


@dataclass(frozen=True)
class RunOptions:
    data: Annotated[
        list[Path],
        typer.Argument(help="Labels: COCO, MPII, YOLO, DeepLabCut, or a labelling tool's export. Several are mixed."),
    ]
    out: Annotated[Path, Option("--out", "-o", help="The run's folder. The same command resumes it.")]
    recipe: Annotated[str | None, Option(help="fast, paper, fine-tune, detector, teacher, or a TOML file.")] = None
    input_size: Annotated[str | None, Option(help="The crop, as HEIGHTxWIDTH in multiples of 64.")] = None
    epochs: Annotated[float | None, Option(help="Passes over the data.")] = None
    steps: Annotated[int | None, Option(help="Steps, in place of epochs.")] = None
    minutes: Annotated[float | None, Option(help="A time budget; the schedule shortens to fit it.")] = None
    batch_size: Annotated[int | None, Option(help="Samples a step, over all processes. A CPU core takes 8.")] = None
    learning_rate: Annotated[float | None, Option("--learning-rate", "--lr", help="The peak learning rate.")] = None
    assignments: Annotated[
        list[str] | None, Option("--set", help="Any other setting, as NAME=VALUE: augment.rotation=15, say.")
    ] = None
    weights: Annotated[
        list[float] | None, Option("--weight", help="How often an epoch draws each data set; once for each DATA.")
    ] = None
    images: Annotated[
        list[Path] | None, Option(help="The photos' folder, if the labels do not lead to it; once for each DATA.")
    ] = None
    val: Annotated[Path | None, Option(help="Labels to validate on, in place of the first DATA's own split.")] = None
    val_images: Annotated[Path | None, Option(help="The folder of --val's photos.")] = None
    device: DeviceOption = None
    threads: Annotated[int | None, Option(min=1, help="Cores to use; by default all.")] = None
    workers: Annotated[
        int | None, Option(min=0, help="Processes that make samples; by default one a spare core, for a GPU.")
    ] = None
    cache_gb: Annotated[float, Option(min=0, help="Memory for decoded photos. The rest stream from disk.")] = 1.0
    compile: Annotated[bool, Option("--compile", help="Compile the network first, for long runs on a GPU.")] = False

    def machine(self) -> "Machine":
        from smsnet.training import Machine

        return Machine(self.device, self.threads, self.cache_gb, self.compile, self.workers)

    def plan(self, start_from: str | None = None, nobody: list[Path] | None = None, **flags: Any) -> "TrainingPlan":
        """`flags` are the command's own settings, which count where they are not None."""
        from smsnet.training import Sources, plan_run
        from smsnet.training.recipes import Recipe, parse_changes

        flags |= {name: value for name, value in vars(self).items() if name in Recipe.model_fields}
        changes = {name: value for name, value in flags.items() if value is not None}
        sources = Sources(self.data, self.weights or (), self.images or (), self.val, self.val_images, nobody or ())
        changes |= parse_changes(self.assignments or ())
        return plan_run(sources, self.recipe, changes, start_from, self.machine())


def with_run_options(command: Callable[..., None]) -> Callable[..., None]:
    """Shows Typer the fields of `RunOptions` in place of the command's first parameter, which is given them."""

    @wraps(command)
    def whole(**arguments: Any) -> None:
        command(RunOptions(**{each.name: arguments.pop(each.name) for each in fields(RunOptions)}), **arguments)

    data, out, *shared = inspect.signature(RunOptions).parameters.values()
    parameters = [data, out, *list(inspect.signature(command).parameters.values())[1:], *shared]
    whole.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    whole.__annotations__ = {each.name: each.annotation for each in parameters}
    return whole


@contextmanager
def terminal_callbacks() -> Iterator["Callbacks"]:
    """A progress bar on a terminal, and a line now and then in a log."""
    import time
    from datetime import timedelta

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    from smsnet.training.loop import Callbacks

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
        yield Callbacks(say, on_step)
    finally:
        if console.is_terminal:
            bar.stop()
