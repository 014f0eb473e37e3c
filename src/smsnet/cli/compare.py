"""smsnet compare: train variants of the network alike, and tabulate them."""

from typing import Annotated

import typer

from smsnet.cli import training_options as options
from smsnet.cli.common import DeviceOption, say
from smsnet.models.paper import VARIANTS


def command(
    data: options.DataArgument,
    out: options.OutOption,
    variants: Annotated[
        str, typer.Option(help="Names with commas between: those in the default, or any timm backbone.")
    ] = ", ".join(VARIANTS),
    sizes: Annotated[
        str, typer.Option("--stacks", "--sizes", help="Stacks, or sizes by name, with commas between.")
    ] = "small",
    seeds: Annotated[int, typer.Option(min=1, max=1000, help="Runs of each variant.")] = 3,
    recipe: options.RecipeOption = None,
    input_size: options.SizeOption = None,
    epochs: options.EpochsOption = None,
    steps: options.StepsOption = None,
    minutes: options.MinutesOption = None,
    batch_size: options.BatchOption = None,
    learning_rate: options.RateOption = None,
    assignments: options.SetOption = None,
    weights: options.WeightsOption = None,
    images: options.ImagesOption = None,
    validation: options.ValidationOption = None,
    validation_images: options.ValidationImagesOption = None,
    device: DeviceOption = None,
    threads: options.CoresOption = None,
    cache_gb: options.CacheOption = 1.0,
    compile_blocks: options.CompileOption = False,
) -> None:
    """Train each variant over several seeds with one recipe, and print a table like the paper's Tables 4 to 7."""
    from smsnet.training import Machine, Sources, plan_run
    from smsnet.training.comparison import compare

    changes = options.changes_from(
        assignments,
        input_size=input_size,
        epochs=epochs,
        steps=steps,
        minutes=minutes,
        batch_size=batch_size,
        learning_rate=learning_rate,
    )
    machine = Machine(device, threads, cache_gb, compile_blocks)
    sources = Sources(data, weights or (), images or (), validation, validation_images)
    plan = plan_run(sources, recipe, changes, machine=machine)
    names, depths = (text.replace(",", " ").split() for text in (variants, sizes))
    with options.terminal_listener() as listener:
        table = compare(plan, names, depths, seeds, out, machine, listener)
    if table is None:
        say("Stopped. The same command resumes from here.")
        raise typer.Exit(options.INTERRUPTED)
    print(table, end="")
