"""A whole run: the main network, and the other networks that go into its file."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import torch

from smsnet.models.catalogue import open_model
from smsnet.models.model_file import DETECTOR_PART, ModelFile
from smsnet.training import subject
from smsnet.training.folder import RunFolder, RunState
from smsnet.training.loop import Callbacks, Trainer
from smsnet.training.machine import Machine
from smsnet.training.plan import TrainingPlan
from smsnet.training.recipes import OWN_DETECTOR, RECIPES, changed
from smsnet.training.resuming import identity

DETECTOR_TIME, SMALL_CROP_TIME = 0.25, 0.25
"""Their shares of a time budget."""


def train(
    plan: TrainingPlan,
    out: Path,
    machine: Machine = Machine(),  # noqa: B008
    callbacks: Callbacks = Callbacks(),  # noqa: B008
) -> RunState:
    """Run the plan into the folder `out`, or resume it there. After Ctrl-C, the state's progress is below 1."""
    machine = replace(machine, threads=machine.chosen_threads())
    with ExitStack() as resources:
        resources.callback(torch.set_num_threads, torch.get_num_threads())
        trainer = Trainer(plan, Path(out), machine, callbacks, resources)
        plan, recipe, folder = trainer.plan, trainer.plan.recipe, trainer.folder

        def add_part(name: str, part_plan: TrainingPlan) -> RunState:
            trainer.callbacks.say(f"== The {name} part")
            state = train(part_plan, folder.path / name, machine, callbacks)
            if trainer.logger and state.progress >= 1:
                trainer.logger.parts[name] = ModelFile.read(RunFolder(folder.path / name).model)
            return state

        # The detector comes first, so that no model is ever written without it.
        if recipe.own_detector:
            if trainer.logger and not folder.settings.exists():
                folder.write_json(folder.settings, identity(plan))
            if (state := add_part(DETECTOR_PART, _detector_plan(plan, trainer.planned_steps))).progress < 1:
                return state
            trainer.callbacks.say("== The pose network")
        state = trainer.run(1 - DETECTOR_TIME * recipe.own_detector - SMALL_CROP_TIME * bool(recipe.small_size))
        if state.progress >= 1 and recipe.small_size:
            main = trainer.from_first(lambda: ModelFile.read(folder.model))
            if (small := add_part("{}x{}".format(*recipe.small_size), _small_crop_plan(plan, main))).progress < 1:
                return small
        if state.progress >= 1 and trainer.logger:
            trainer.logger.finish(state)
        return state


def _detector_plan(plan: TrainingPlan, most_steps: int) -> TrainingPlan:
    main, labels, mixture = plan.recipe, plan.mixture.sets[0], plan.mixture.for_detector()
    own = plan.source and plan.source.parts.get(DETECTOR_PART)
    usual = changed(OWN_DETECTOR, {"batch_size": main.batch_size})
    settings = {
        "input_size": own.spec.input_size if own else subject.detector_size(labels),
        "steps": min(usual.total_steps(sum(map(len, mixture.sets))), most_steps or usual.least_steps),
        "minutes": main.minutes and main.minutes * DETECTOR_TIME,
        "seed": main.seed,
    }
    if main.augment.rotation == 180:
        settings["augment.quarter_turn"] = 0.75
    source, shipped = (own, None) if own else (open_model("detector"), "detector")
    return TrainingPlan("fine-tune", changed(usual, settings), replace(mixture, notes=()), source, {}, shipped)


def _small_crop_plan(plan: TrainingPlan, main: ModelFile) -> TrainingPlan:
    """The finished network, tuned at the smaller size on the same samples."""
    whole = plan.recipe
    same = ("network", "stacks", "backbone", "encoder", "decoder", "extractor", "batch_size", "seed", "augment")
    lengths = ("steps", "epochs", "least_steps") if plan.name == "fine-tune" else ("steps",)
    settings = {name: getattr(whole, name) for name in (*same, *lengths)} | {
        "input_size": whole.small_size,
        "steps": whole.steps or None,
        "minutes": whole.minutes and whole.minutes * SMALL_CROP_TIME,
    }
    mixture = replace(plan.mixture, notes=())
    return TrainingPlan("fine-tune", RECIPES["fine-tune"].model_copy(update=settings), mixture, main)
