"""smsnet compare: train variants of the network alike, and tabulate them."""

from typing import Annotated

import typer

from smsnet.cli.common import say
from smsnet.cli.training_options import INTERRUPTED, RunOptions, terminal_callbacks, with_run_options
from smsnet.models.paper import VARIANTS


@with_run_options
def command(
    run: RunOptions,
    variants: Annotated[
        str, typer.Option(help="Names with commas between: those in the default, or any timm backbone.")
    ] = ", ".join(VARIANTS),
    sizes: Annotated[
        str, typer.Option("--stacks", "--sizes", help="Stacks, or sizes by name, with commas between.")
    ] = "small",
    seeds: Annotated[int, typer.Option(min=1, max=1000, help="Runs of each variant.")] = 3,
) -> None:
    """Train each variant over several seeds with one recipe, and print a table like the paper's Tables 4 to 7."""
    from smsnet.training.comparison import compare

    plan = run.plan(network="sms-net", own_detector=False)
    names, depths = (text.replace(",", " ").split() for text in (variants, sizes))
    with terminal_callbacks() as callbacks:
        table = compare(plan, names, depths, seeds, run.out, run.machine(), callbacks)
    if table is None:
        say("Stopped. The same command resumes from here.")
        raise typer.Exit(INTERRUPTED)
    print(table, end="")
