"""What a run leaves for its user: validations, model files, curves, a sheet of samples and a summary."""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch

from smsnet.core.errors import InputError, SmsnetError
from smsnet.models.model_file import DETECTOR_PART, ModelFile
from smsnet.nn.storage import weights_of
from smsnet.training.curves import Curves
from smsnet.training.folder import RunFolder, RunState
from smsnet.training.initial_model import InitialModel
from smsnet.training.plan import TrainingPlan
from smsnet.training.resuming import identity
from smsnet.training.sheet import COLUMNS, ROWS, write_sheet
from smsnet.training.stream import Request, SampleStream
from smsnet.training.validation import Score, is_worth_keeping, pixel_errors, validate

STEPS_A_POINT = 10
ENOUGH_FOUND = 0.8


def diverged(state: RunState) -> SmsnetError:
    return SmsnetError(f"Training diverged by step {state.step:,}. Start again in another --out with a lower --lr.")


class RunLogger:
    """`parts` holds the other networks that this run has trained for the model's file."""

    def __init__(
        self,
        plan: TrainingPlan,
        start: InitialModel,
        folder: RunFolder,
        device: torch.device,
        threads: int,
        say: Callable[[str], object],
    ) -> None:
        self._plan, self._start, self._folder, self._say = plan, start, folder, say
        self._device, self._threads = device, threads
        self.parts: dict[str, ModelFile] = {}
        self._curves, self._wrote_model = Curves(folder.curves), False
        self._losses: list[float] = []

    def begin(self, state: RunState, samples: SampleStream, total_steps: int) -> None:
        """Nothing is written until the start has been validated, so that a fault leaves the folder free."""
        plan, folder, (height, width) = self._plan, self._folder, self._start.spec.input_size
        budget = f", or {plan.recipe.minutes:g} minutes" if plan.recipe.minutes else ""
        start = f" from {Path(plan.source.name).name}" if plan.source else ""
        self._say(
            f"Training{start} on {plan.mixture.describe()}: {samples.an_epoch:,} samples an epoch at {height}x{width}. "
            f"Recipe {plan.name} on {self._device}: {total_steps:,} steps of {plan.recipe.batch_size}{budget}."
        )
        score = self._score(state)
        sheet = samples.batch(Request(range(ROWS * COLUMNS)))
        folder.write_json(folder.settings, identity(plan))
        folder.write(folder.sheet, lambda draft: write_sheet(sheet, self._start.spec.skeleton, draft))
        self._say(f"Check the labels in {folder.sheet}. For curves, run: tensorboard --logdir {folder.curves}")
        self._consider(score, state, "Step 0")

    def record(self, state: RunState, loss: float, learning_rate: float) -> None:
        self._losses.append(loss)
        if state.step % STEPS_A_POINT == 0 or state.progress >= 1:
            figures = {"loss": fmean(self._losses), "learning_rate": learning_rate, "skipped_steps": state.skipped}
            self._curves.add("train", figures, state.step)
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
        """A run that had finished before is only reported again."""
        folder = self._folder
        if not folder.model.exists():
            self.validate(state, "The kept model is gone, so the last takes its place")
        if not folder.results.exists() or self._wrote_model:
            self._write_results(state)
        assert state.kept is not None
        if state.skipped:
            self._say(f"{state.skipped:,} steps were skipped, because their gradient was not finite.")
        if state.kept.step < state.step:
            self._say(f"{self._why_kept(state.kept)} The last step's model is {folder.last_model}.")
        if errors := json.loads(folder.results.read_bytes()).get("error_in_pixels"):
            found = "{found:,} of {subjects:,} subjects found" if errors["boxes"] == "detected" else "labelled boxes"
            error = ", mean error {mean:.1f} pixels, median {median:.1f}" if errors["found"] else ""
            self._say(f"On {{photos:,}} held-out photos: {found}{error}.".format(**errors))
            if errors["found"] < ENOUGH_FOUND * errors["subjects"]:
                self._say(
                    "The detector misses many. Train for longer, or track with --subjects or a lower --threshold."
                )
        self._say(f"Finished: {folder.model}, with validation {state.kept.name} {state.kept.value:.1f}.")

    def _write_results(self, state: RunState) -> None:
        assert state.kept is not None
        folder, model = self._folder, ModelFile.read(self._folder.model)
        if self.parts:
            model = self._with_parts(model)
            folder.write(folder.model, model.write)
        folder.write(folder.last_model, self._model(state).write)
        results: dict[str, Any] = {"steps": state.step, "seconds": round(state.seconds, 1)}
        results |= {"skipped_steps": state.skipped, "kept_step": state.kept.step, "metrics": state.kept.metrics}
        if model.spec.kind == "pose":
            results["error_in_pixels"] = pixel_errors(model, self._plan.mixture.validation, self._device, self._threads)
        folder.write_json(folder.results, results | {"validations": state.history})

    def _with_parts(self, model: ModelFile) -> ModelFile:
        # A file's pose networks share one skeleton, where the labels' bones or sigmas may differ from the model's.
        parts = {
            name: replace(part, spec=replace(part.spec, skeleton=part.spec.skeleton and model.spec.skeleton), parts={})
            for name, part in self.parts.items()
        }
        return replace(model, parts=model.parts | parts)

    def _why_kept(self, kept: Score) -> str:
        if kept.step:
            return f"The model of step {kept.step:,} is kept, since it validated better than the last."
        fitted = " with its new heads fitted" if self._start.fresh_joints and self._plan.recipe.head_crops else ""
        return f"The starting model{fitted} is kept, since the later ones validated worse."

    def _score(self, state: RunState) -> Score:
        return validate(self._model(state), self._plan.mixture.validation, state.step, self._device, self._threads)

    def _consider(self, score: Score, state: RunState, label: str) -> None:
        if state.first is None or state.best is None or score.step == 0:
            state.first = state.best = state.kept = score
        elif is_worth_keeping(score, state.first, state.best) or not self._folder.model.exists():
            state.kept = score
        if score.merit > state.best.merit:
            state.best = score
        if state.kept is score:
            self._folder.write(self._folder.model, self._model(state, score).write)
            self._wrote_model = True
        state.history.append({"step": score.step, "seconds": round(state.seconds, 1), **score.metrics})
        self._curves.add("validation", score.metrics, score.step)
        shown = [name for name in (score.name, "OKS") if score.metrics.get(name) is not None]
        self._say(f"{label}: validation {', '.join(f'{name} {score.metrics[name]:.1f}' for name in shown)}")

    def _model(self, state: RunState, score: Score | None = None) -> ModelFile:
        """With no other crop's weights, which would belong to another step or another model."""
        if self._plan.recipe.parts_only and self._plan.source:
            return self._with_parts(self._plan.source)
        weights = weights_of(self._start.network)
        if not all(np.isfinite(value).all() for value in weights.values()):
            raise diverged(state)
        crops = state.step * self._plan.recipe.batch_size
        provenance = self._origin | {"training": f"recipe {self._plan.name}, {crops:,} samples on {self._device.type}"}
        if score is not None:
            photos = len(self._plan.mixture.validation)
            provenance["validation"] = f"{score.name} {score.value:.1f} on {photos:,} photos"
        parts = {name: part for name, part in self.parts.items() if name == DETECTOR_PART}
        return ModelFile(replace(self._start.spec, provenance=provenance), weights, parts=parts)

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
