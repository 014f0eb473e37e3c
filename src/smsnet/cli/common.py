"""Options and output that the commands share."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from smsnet.core.choices import BackendName, SkeletonName

if TYPE_CHECKING:
    from rich.progress import Progress

ModelOption = Annotated[
    str, typer.Option("--model", "-m", help="tiny, small, large, huge, mpii, or the path of a model file.")
]
DetectorOption = Annotated[
    str | None, typer.Option(help="A detector's model file, in place of the model's own or the shipped one.")
]
SkeletonOption = Annotated[
    SkeletonName | None,
    typer.Option(help="coco (17 joints, the default), full (also feet, head top and neck) or mpii."),
]
SubjectsOption = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="How many people or animals are in view, if that is known.")
]
FastOption = Annotated[bool, typer.Option("--fast", help="Small crops for everyone: half the time, and less exact.")]
ThreadsOption = Annotated[int | None, typer.Option(min=1, help="Cores to use; by default all, up to eight.")]
DeviceOption = Annotated[str | None, typer.Option(help="A PyTorch device, such as cuda or mps.")]
BackendOption = Annotated[BackendName, typer.Option(help="auto, fused (the CPU engine) or torch.")]
ExactOption = Annotated[bool, typer.Option("--exact", help="Turn off the shortcuts that trade accuracy for speed.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


def say(message: str) -> None:
    """A line for the user, on standard error so that standard output holds only results."""
    print(message, file=sys.stderr)


def progress_bar() -> "Progress":
    """A bar on standard error, shown only on a terminal. Descriptions are plain text, never markup."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    )
