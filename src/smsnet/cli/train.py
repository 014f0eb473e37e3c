"""smsnet train: train a model, or fine-tune one."""

from typing import Annotated

import typer

from smsnet.cli import training_options as options
from smsnet.cli.common import DeviceOption, say


def command(
    data: options.DataArgument,
    out: options.OutOption,
    recipe: options.RecipeOption = None,
    start_from: Annotated[
        str | None, typer.Option("--from", help="A model to fine-tune: tiny, small, large, huge, detector or a file.")
    ] = None,
    size: Annotated[
        str | None,
        typer.Option("--stacks", "--size", help="The number of stacks, or tiny, small, large, huge or deep."),
    ] = None,
    variant: Annotated[
        str | None, typer.Option(help="One of the paper's ablations: see smsnet compare --help.")
    ] = None,
    backbone: Annotated[str | None, typer.Option(help="Any timm model with a feature map at 1/8.")] = None,
    input_size: options.SizeOption = None,
    epochs: options.EpochsOption = None,
    steps: options.StepsOption = None,
    minutes: options.MinutesOption = None,
    batch_size: options.BatchOption = None,
    learning_rate: options.RateOption = None,
    freeze: Annotated[
        str | None, typer.Option(help="backbone; carried (all that --from gave); or trunk (all but the heads).")
    ] = None,
    seed: Annotated[int | None, typer.Option(help="Decides the starting weights, order and augmentation.")] = None,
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
    """Train on labelled photos, and write OUT/model.safetensors.

    For your own skeleton or scenes, fine-tune: smsnet train DATA --from small --out DIR
    """
    from smsnet.training import Machine, Sources, plan_run, train
    from smsnet.training.recipes import variant_settings

    changes = variant_settings(variant) if variant else {}
    changes |= options.changes_from(
        assignments,
        stacks=size,
        backbone=backbone,
        input_size=input_size,
        epochs=epochs,
        steps=steps,
        minutes=minutes,
        batch_size=batch_size,
        learning_rate=learning_rate,
        freeze=freeze,
        seed=seed,
    )
    machine = Machine(device, threads, cache_gb, compile_blocks)
    sources = Sources(data, weights or (), images or (), validation, validation_images)
    plan = plan_run(sources, recipe, changes, start_from, machine)
    with options.terminal_listener() as listener:
        state = train(plan, out, machine, listener)
    if state.progress < 1:
        say(f"Stopped after step {state.step:,}. The same command resumes from there.")
        raise typer.Exit(options.INTERRUPTED)
