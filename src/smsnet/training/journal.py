"""What a run leaves for its user: validations, model files, curves, a sheet of samples and a summary."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from statistics import fmean

import numpy as np
import torch
from torch.utils.tensorboard import SummaryWriter

from smsnet.core.errors import InputError, SmsnetError
from smsnet.models.model_file import ModelFile
from smsnet.nn.storage import weights_of
from smsnet.training.folder import RunFolder, RunState
from smsnet.training.plan import Plan
from smsnet.training.samples import Request, Samples
from smsnet.training.sheet import COLUMNS, ROWS, write_sheet
from smsnet.training.start import Start
from smsnet.training.validation import Score, is_worth_keeping, validate

STEPS_A_POINT = 10


def diverged(state: RunState) -> SmsnetError:
    return SmsnetError(f"Training diverged by step {state.step:,}. Start again in another --out with a lower --lr.")


class Journal:
    def __init__(
        self,
        plan: Plan,
        start: Start,
        folder: RunFolder,
        device: torch.device,
        threads: int,
        say: Callable[[str], object],
    ) -> None:
        self._plan, self._start, self._folder, self._say = plan, start, folder, say
        self._device, self._threads = device, threads
        self._writer: SummaryWriter | None = None
        self._losses: list[float] = []

    def begin(self, state: RunState, samples: Samples, total_steps: int) -> None:
        """Nothing is written until the start has been validated, so that a fault leaves the folder free."""
        plan, folder, (height, width) = self._plan, self._folder, self._start.spec.input_size
        budget = f", or {plan.recipe.minutes:g} minutes" if plan.recipe.minutes else ""
        self._say(
            f"Training on {plan.mixture.describe()}: {samples.an_epoch:,} samples an epoch at {height}x{width}. "
            f"Recipe {plan.name} on {self._device}: {total_steps:,} steps of {plan.recipe.batch_size}{budget}."
        )
        score = self._score(state)
        sheet = samples.batch(Request(range(ROWS * COLUMNS)))
        folder.write_json(folder.settings, plan.identity())
        write_sheet(sheet, self._start.spec.skeleton, folder.sheet)
        self._say(f"Check the labels in {folder.sheet}. For curves, run: tensorboard --logdir {folder.curves}")
        self._consider(score, state, "Step 0")

    def record(self, state: RunState, loss: float, learning_rate: float) -> None:
        self._losses.append(loss)
        if state.step % STEPS_A_POINT == 0 or state.progress >= 1:
            figures = {"loss": fmean(self._losses), "learning_rate": learning_rate, "skipped_steps": state.skipped}
            self._plot("train", figures, state.step)
            self._losses.clear()

    def validate(self, state: RunState, label: str) -> None:
        try:
            score = self._score(state)
        except InputError as error:
            # The same photos passed at the start, so the fault is most likely an output that overflows.
            raise SmsnetError(
                f"Validation failed at step {state.step:,}, perhaps from too high a --lr: {error}"
            ) from None
        self._consider(score, state, label)

    def finish(self, state: RunState) -> None:
        assert state.kept is not None
        kept, folder = state.kept, self._folder
        self._model(state).write(folder.last_model)
        summary = {"steps": state.step, "seconds": round(state.seconds, 1), "skipped_steps": state.skipped}
        summary |= {"kept_step": kept.step, "metrics": kept.metrics, "validations": state.history}  # type: ignore[dict-item]
        folder.write_json(folder.results, summary)
        if state.skipped:
            self._say(f"{state.skipped:,} steps were skipped, because their gradient was not finite.")
        if kept.step < state.step:
            self._say(f"{self._why_kept(kept)} The last step's model is {folder.last_model}.")
        self._say(f"Finished: {folder.model}, with validation {kept.name} {kept.value:.1f}.")

    def close(self) -> None:
        if self._writer:
            self._writer.close()

    def _why_kept(self, kept: Score) -> str:
        if kept.step:
            return f"The model of step {kept.step:,} is kept, since it validated better than the last."
        fitted = " with its new heads fitted" if self._start.fresh_joints and self._plan.recipe.head_crops else ""
        return f"The starting model{fitted} is kept, since no later one validated clearly better."

    def _score(self, state: RunState) -> Score:
        return validate(self._model(state), self._plan.mixture.validation, state.step, self._device, self._threads)

    def _consider(self, score: Score, state: RunState, label: str) -> None:
        started_trained = self._plan.source is not None and not self._start.fresh_joints
        if state.first is None or state.best is None or score.step == 0:
            state.first = state.best = state.kept = score
        elif is_worth_keeping(score, state.first, state.best, started_trained):
            state.kept = score
        if score.value > state.best.value:
            state.best = score
        if state.kept is score:
            self._model(state, score).write(self._folder.model)
        state.history.append({"step": score.step, "seconds": round(state.seconds, 1), **score.metrics})
        self._plot("validation", score.metrics, score.step)
        shown = [name for name in (score.name, "OKS") if score.metrics.get(name) is not None]
        self._say(f"{label}: validation {', '.join(f'{name} {score.metrics[name]:.1f}' for name in shown)}")

    def _model(self, state: RunState, score: Score | None = None) -> ModelFile:
        weights = weights_of(self._start.network)
        if not all(np.isfinite(value).all() for value in weights.values()):
            raise diverged(state)
        crops = state.step * self._plan.recipe.batch_size
        provenance = self._origin | {"training": f"recipe {self._plan.name}, {crops:,} samples on {self._device.type}"}
        if score is not None:
            photos = len(self._plan.mixture.validation)
            provenance["validation"] = f"{score.name} {score.value:.1f} on {photos:,} photos"
        return ModelFile(replace(self._start.spec, provenance=provenance), weights)

    @cached_property
    def _origin(self) -> dict[str, str]:
        source, recipe, data = self._plan.source, self._plan.recipe, {"data": self._plan.mixture.describe()}
        if source is None:
            backbone = "the backbone" if recipe.kind == "detector" else recipe.backbone
            return {
                "start": f"timm's pretrained weights of {backbone}" if recipe.pretrained else "random weights"
            } | data
        # The terms of the source's data pass on with its weights.
        inherited = {key: text for key, text in source.spec.provenance.items() if key == "terms"}
        return {"start": f"the model {Path(source.name).name}"} | data | inherited

    def _plot(self, group: str, figures: dict, step: int) -> None:
        # After a resume, TensorBoard drops the points that the interrupted run wrote from this step on.
        self._writer = self._writer or SummaryWriter(str(self._folder.curves), purge_step=step, flush_secs=20)
        for name, value in figures.items():
            if value is not None:
                self._writer.add_scalar(f"{group}/{name}", value, step)
