"""smsnet train: train a model, or fine-tune one."""

import os
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from smsnet.cli import predict
from smsnet.cli.common import say
from smsnet.cli.training_options import INTERRUPTED, RunOptions, terminal_callbacks, with_run_options
from smsnet.core.errors import InputError


@with_run_options
def command(
    run: RunOptions,
    start_from: Annotated[
        str | None, Option("--from", help="A model to fine-tune: tiny, small, large, huge, detector or a file.")
    ] = None,
    track: Annotated[
        list[str] | None, Option(metavar="CLIP", help="A clip or folder to track at the end, into OUT/tracked.")
    ] = None,
    subjects: Annotated[int | None, Option(min=1, metavar="N", help="How many are in view in those clips.")] = None,
    detector: Annotated[
        bool | None, Option(help="Train a detector into the same file. By default, if the subject is not a person.")
    ] = None,
    nobody: Annotated[list[Path] | None, Option(help="Photos without the subject, for the detector.")] = None,
    small_size: Annotated[
        str | None, Option(help="Also train a smaller crop into the same file, such as 192x128.")
    ] = None,
    parts_only: Annotated[
        bool, Option("--parts-only", help="Keep the --from model as it is, and only add --detector or --small-size.")
    ] = False,
    size: Annotated[
        str | None, Option("--stacks", "--size", help="The number of stacks, or tiny, small, large, huge or deep.")
    ] = None,
    variant: Annotated[str | None, Option(help="One of the paper's ablations: see smsnet compare --help.")] = None,
    backbone: Annotated[str | None, Option(help="Any timm model with a feature map at 1/8.")] = None,
    freeze: Annotated[
        str | None, Option(help="backbone; carried (all that --from gave); or trunk (all but the heads).")
    ] = None,
    seed: Annotated[int | None, Option(help="Decides the starting weights, order and augmentation.")] = None,
) -> None:
    """Train on labelled photos, and write OUT/model.safetensors.

    For your own skeleton, from labels to a tracked video: smsnet train DATA --out DIR --track CLIP
    """
    if subjects and not track:
        raise typer.BadParameter("--subjects is for the clips of --track. Later, give it to smsnet predict.")
    if track:
        _check_clips(track)

    from smsnet.training import train
    from smsnet.training.folder import RunFolder
    from smsnet.training.recipes import variant_settings

    settings: dict[str, Any] = variant_settings(variant) if variant else {}
    settings |= {"backbone": backbone} if backbone else {}
    settings |= {"own_detector": detector, "small_size": small_size, "parts_only": parts_only or None}
    plan = run.plan(start_from, nobody, stacks=size, freeze=freeze, seed=seed, **settings)
    with terminal_callbacks() as callbacks:
        state = train(plan, run.out, run.machine(), callbacks)
    if state.progress < 1:
        say(f"Stopped after step {state.step:,}. The same command resumes from there.")
        raise typer.Exit(INTERRUPTED)
    if track and os.environ.get("RANK", "0") == "0":
        model: dict[str, Any] = {"model" if plan.recipe.kind == "pose" else "detector": str(RunFolder(run.out).model)}
        out, formats = run.out / "tracked", ["jsonl", "csv"]
        predict.command(track, out=out, formats=formats, subjects=subjects, threads=run.threads, **model)


def _check_clips(names: list[str]) -> None:
    """A wrong name or a broken clip must not wait for the end of the training."""
    from smsnet.media.sources import find_sources
    from smsnet.media.video import Video

    found = find_sources(names)
    if found.problems:
        raise InputError("\n".join(found.problems))
    for clip in found.clips:
        with closing(Video(clip.path)):
            pass
