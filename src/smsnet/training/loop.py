"""The training loop."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import TypeVar

import torch
from accelerate import PartialState
from accelerate.utils import broadcast_object_list, reduce

from smsnet.core.errors import InputError
from smsnet.core.interrupts import stop_requests
from smsnet.training.folder import Checkpoint, RunFolder, RunState
from smsnet.training.gradients import choose_backward
from smsnet.training.heads import CROPS_A_BATCH, fit_fresh_heads
from smsnet.training.initial_model import initial_model
from smsnet.training.loader import batches
from smsnet.training.logger import RunLogger, diverged
from smsnet.training.machine import Machine
from smsnet.training.optimiser import Optimiser
from smsnet.training.plan import TrainingPlan
from smsnet.training.stream import Request, SampleStream

Value = TypeVar("Value")
CHECKPOINT_SECONDS = 20
MOST_TIME_SAVING = 0.02
"""The share of a run that checkpoints may take. A teacher's is a gigabyte, so it is saved less often."""
MOST_SKIPPED_IN_A_ROW = 25


@dataclass(frozen=True)
class Callbacks:
    """Told of a run as it goes: lines for the user, and after each step its state and loss."""

    say: Callable[[str], object] = lambda line: None
    on_step: Callable[[RunState, float], object] = lambda state, loss: None


class Trainer:
    """One process's part in training one network. Under torchrun, only the first validates, speaks and writes."""

    def __init__(
        self, plan: TrainingPlan, out: Path, machine: Machine, callbacks: Callbacks, resources: ExitStack
    ) -> None:
        self.folder, self.machine = RunFolder(out), machine
        self.device, self.threads = machine.chosen_device(), machine.chosen_threads()
        self.workers = machine.chosen_workers(self.device)
        self.team = PartialState(cpu=self.device.type == "cpu")
        self.callbacks = callbacks if self.team.is_main_process else Callbacks()
        torch.set_num_threads(self.threads)
        if self.device.type == "cuda":
            torch.cuda.set_device(self.device)
        if self.team.is_main_process:
            plan = resources.enter_context(self.folder.claimed(plan))
        self.recipe, source = self.from_first(lambda: (plan.recipe, plan.source))
        self.plan = plan = replace(plan, recipe=self.recipe, source=source)
        self.share, rest = divmod(self.recipe.batch_size, self.team.num_processes)
        if rest or self.share < 2:
            raise InputError(
                f"A batch of {self.recipe.batch_size} does not give {self.team.num_processes} processes equal shares "
                "of at least 2. Change --batch-size."
            )
        for note in plan.mixture.notes:
            self.callbacks.say(note)

        self.start = initial_model(self.recipe, plan.mixture, source, resuming=self.folder.checkpoint.exists())
        cache_bytes = machine.cache_gb * 1e9 / max(self.workers, 1)
        self.samples = SampleStream(plan.mixture, self.recipe, self.start.spec.input_size, cache_bytes)
        self.samples.check_photos(self.threads)
        self.planned_steps = self.recipe.total_steps(self.samples.an_epoch)
        self.total_steps = 0 if self.recipe.parts_only else self.planned_steps
        layout = torch.channels_last if self.device.type == "cuda" else torch.contiguous_format
        self.start.network.to(self.device, memory_format=layout)
        self.optimiser = Optimiser(self.start.network, self.recipe)
        self.state, self.next_save = RunState(), time.monotonic() + CHECKPOINT_SECONDS
        self.logger: RunLogger | None = None
        if self.team.is_main_process:
            self.logger = RunLogger(plan, self.start, self.folder, self.device, self.threads, self.callbacks.say)

    def from_first(self, make: Callable[[], Value]) -> Value:
        """What the first process makes, in all of them."""
        return broadcast_object_list([make() if self.team.is_main_process else None])[0]

    def run(self, time_share: float = 1) -> RunState:
        """Train to the end or to a signal, in this share of the recipe's minutes."""
        self._seconds = self.recipe.minutes * 60 * time_share if self.recipe.minutes else math.inf
        self._restore(self.from_first(self._first_checkpoint))
        before = replace(self.state)
        if self.state.progress < 1:
            with stop_requests() as stop, ExitStack() as resources:
                try:
                    self._steps(stop, resources)
                except RuntimeError:
                    # A signal kills a worker that is still starting, and so before there is any work to lose.
                    if not stop.is_set() or self.state.step - before.step >= self.workers:
                        raise
                    return before
        return self.state

    def _first_checkpoint(self) -> Checkpoint:
        assert self.logger is not None
        if checkpoint := self.folder.load():
            if checkpoint.state.progress < 1:
                self.callbacks.say(f"Resuming {self.folder.path} from step {checkpoint.state.step:,}.")
            return checkpoint
        began = time.monotonic()
        self.logger.begin(self.state, self.samples, self.total_steps)
        if self.start.fresh_joints and (batch_count := self.recipe.head_crops // CROPS_A_BATCH):
            self.callbacks.say(f"Fitting heads for {len(self.start.fresh_joints)} new joints on the frozen trunk.")
            fit_fresh_heads(self.start, self.samples, batch_count, self.device, self.threads)
            self.state.seconds = time.monotonic() - began
            self.logger.validate(self.state, "Heads fitted")
        self.state.seconds, self.state.progress = time.monotonic() - began, float(self.total_steps == 0)
        return self._save()

    def _steps(self, stop: threading.Event, resources: ExitStack) -> None:
        state, recipe = self.state, self.recipe
        backward = choose_backward(self.start, recipe, self.optimiser, self.share, self.machine, resources)
        stream = batches(self.samples, self._requests(), self.threads, self.workers)
        boost = recipe.unfamiliar_rate if state.first and state.first.is_poor else 1
        if boost != 1:
            self.callbacks.say(f"The subject is new to the model, so the learning rate is {boost:g} times the usual.")
        began, skipped_in_a_row = time.monotonic() - state.seconds, 0
        for pixels, targets in resources.enter_context(closing(stream)):
            # Stochastic depth draws from PyTorch's generator, which thus needs no place in the checkpoint.
            torch.manual_seed(hash((recipe.seed, state.step, self.team.process_index)))
            loss = float(backward(pixels, targets))
            loss, state.seconds, stopping = self._agree(loss, time.monotonic() - began, stop.is_set())
            rate_factor = boost * recipe.rate_factor(state.step, state.progress)
            skipped_in_a_row = 0 if self.optimiser.step(rate_factor) else skipped_in_a_row + 1
            if skipped_in_a_row > MOST_SKIPPED_IN_A_ROW:
                raise diverged(state)
            validation_is_due = self._advance(skipped=skipped_in_a_row > 0)
            if self.logger:
                self.logger.record(state, loss, recipe.learning_rate * rate_factor)
                if validation_is_due:
                    self.logger.validate(state, f"Step {state.step:,}")
                if validation_is_due or stopping or time.monotonic() > self.next_save:
                    self._save()
            self.callbacks.on_step(state, loss)
            if stopping or state.progress >= 1:
                return

    def _advance(self, skipped: bool) -> bool:
        """Count a step, and say whether it brings the run to one of its validations."""
        state, recipe, before = self.state, self.recipe, self.state.progress
        state.step += 1
        state.skipped += skipped
        state.progress = min(max(state.step / self.total_steps, state.seconds / self._seconds), 1)
        return int(state.progress * recipe.validations) > int(before * recipe.validations)

    def _requests(self) -> Iterator[Request]:
        for step in count(self.state.step):
            first = step * self.recipe.batch_size + self.team.process_index * self.share
            yield Request(range(first, first + self.share), self.state.progress >= self.recipe.augment.milder_from)

    def _agree(self, loss: float, seconds: float, stopping: bool) -> tuple[float, float, bool]:
        """Average the gradient, the loss and the clock over all processes. If one must stop, all do."""
        if self.team.num_processes == 1:
            return loss, seconds, stopping
        gradient = self.optimiser.gradient
        means = reduce(torch.cat([gradient, gradient.new_tensor([loss, seconds, stopping])]), "sum")
        means /= self.team.num_processes
        gradient.copy_(means[:-3])
        loss, seconds, stops = means[-3:].tolist()
        return loss, seconds, stops > 0

    def _save(self) -> Checkpoint:
        began = time.monotonic()
        network = {name: value.cpu() for name, value in self.start.network.state_dict().items()}
        checkpoint = Checkpoint(self.state, network, self.optimiser.state())
        self.folder.save(checkpoint)
        self.next_save = began + max(CHECKPOINT_SECONDS, (time.monotonic() - began) / MOST_TIME_SAVING)
        return checkpoint

    def _restore(self, checkpoint: Checkpoint) -> None:
        try:
            self.start.network.load_state_dict(checkpoint.network)
            self.optimiser.restore(checkpoint.optimiser)
        except (RuntimeError, ValueError, KeyError) as error:
            raise self.folder.damaged(error) from None
        self.state = checkpoint.state
