"""The training loop."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import torch
from accelerate import PartialState
from accelerate.utils import broadcast_object_list, reduce

from smsnet.core.errors import InputError
from smsnet.training.folder import Checkpoint, RunFolder, RunState
from smsnet.training.gradients import choose_backward
from smsnet.training.heads import CROPS_A_BATCH, fit_fresh_heads
from smsnet.training.journal import Journal, diverged
from smsnet.training.optimiser import Optimiser
from smsnet.training.plan import Machine, Plan
from smsnet.training.samples import Request, Samples, batches
from smsnet.training.start import start_network

CHECKPOINT_SECONDS = 20
MOST_TIME_SAVING = 0.02
"""The share of a run that checkpoints may take. A teacher's is a gigabyte, so it is saved less often."""
MOST_SKIPPED_IN_A_ROW = 25


@dataclass(frozen=True)
class Listener:
    """Told of a run as it goes: lines for the user, and after each step its state and loss."""

    say: Callable[[str], object] = lambda line: None
    on_step: Callable[[RunState, float], object] = lambda state, loss: None


def train(plan: Plan, out: Path, machine: Machine = Machine(), listener: Listener = Listener()) -> RunState:  # noqa: B008
    """Run the plan into the folder `out`, or resume it there. After Ctrl-C, the state's progress is below 1."""
    threads_before = torch.get_num_threads()
    try:
        with ExitStack() as resources:
            return _Run(plan, RunFolder(out), machine, listener, resources).run()
    finally:
        torch.set_num_threads(threads_before)


class _Run:
    """One process's part in a run. Under torchrun, only the first validates, speaks and writes."""

    def __init__(
        self, plan: Plan, folder: RunFolder, machine: Machine, listener: Listener, resources: ExitStack
    ) -> None:
        self.recipe, self.folder, self.machine, self.resources = plan.recipe, folder, machine, resources
        self.device, self.threads = machine.chosen_device(), machine.threads or torch.get_num_threads()
        self.team = PartialState(cpu=self.device.type == "cpu")
        self.listener = listener if self.team.is_main_process else Listener()
        torch.set_num_threads(self.threads)
        if self.device.type == "cuda":
            torch.cuda.set_device(self.device)
        self.share, rest = divmod(self.recipe.batch_size, self.team.num_processes)
        if rest or self.share < 2:
            raise InputError(
                f"A batch of {self.recipe.batch_size} does not give {self.team.num_processes} processes equal shares "
                "of at least 2. Change --batch-size."
            )
        identity = plan.identity()
        if self.team.is_main_process:
            folder.check(identity)
        for note in plan.mixture.notes:
            self.listener.say(note)

        self.start = start_network(self.recipe, plan.mixture, plan.source, resuming=folder.checkpoint.exists())
        self.workers = 0 if self.device.type == "cpu" else max(self.threads - 1, 1)
        cache_bytes = machine.cache_gb * 1e9 / max(self.workers, 1)
        self.samples = Samples(plan.mixture, self.recipe, self.start.spec.input_size, cache_bytes)
        self.samples.check_photos(self.threads)
        self.total_steps = self.recipe.total_steps(self.samples.an_epoch)
        layout = torch.channels_last if self.device.type == "cuda" else torch.contiguous_format
        self.start.network.to(self.device, memory_format=layout)
        self.optimiser = Optimiser(self.start.network, self.recipe)
        self.state, self.next_save = RunState(), time.monotonic() + CHECKPOINT_SECONDS
        self.journal: Journal | None = None
        if self.team.is_main_process:
            resources.enter_context(folder.claimed(identity))
            journal = Journal(plan, self.start, folder, self.device, self.threads, self.listener.say)
            self.journal = resources.enter_context(closing(journal))

    def run(self) -> RunState:
        checkpoint = None
        if self.journal:
            checkpoint = self.folder.load()
            if checkpoint and checkpoint.state.progress < 1:
                self.listener.say(f"Resuming {self.folder.path} from step {checkpoint.state.step:,}.")
            checkpoint = checkpoint or self._begin(self.journal)
        self._restore(broadcast_object_list([checkpoint])[0])
        if self.state.progress < 1:
            with _stop_requests() as stop:
                self._steps(stop)
        if self.journal and self.state.progress >= 1:
            self.journal.finish(self.state)
        return self.state

    def _begin(self, journal: Journal) -> Checkpoint:
        began = time.monotonic()
        journal.begin(self.state, self.samples, self.total_steps)
        if self.start.fresh_joints and (batch_count := self.recipe.head_crops // CROPS_A_BATCH):
            self.listener.say(f"Fitting heads for {len(self.start.fresh_joints)} new joints on the frozen trunk.")
            fit_fresh_heads(self.start, self.samples, batch_count, self.device, self.threads)
            self.state.seconds = time.monotonic() - began
            journal.validate(self.state, "Heads fitted")
        self.state.seconds, self.state.progress = time.monotonic() - began, float(self.total_steps == 0)
        return self._save()

    def _steps(self, stop: threading.Event) -> None:
        state, recipe = self.state, self.recipe
        backward = choose_backward(self.start, recipe, self.optimiser, self.share, self.machine, self.resources)
        stream = batches(self.samples, self._requests(), self.threads, self.workers)
        boost = recipe.unfamiliar_rate if state.first and state.first.is_poor else 1
        if boost != 1:
            self.listener.say(f"The subject is new to the model, so the learning rate is {boost:g} times the usual.")
        began, skipped_in_a_row = time.monotonic() - state.seconds, 0
        for pixels, targets in self.resources.enter_context(closing(stream)):
            # Stochastic depth draws from PyTorch's generator, which thus needs no place in the checkpoint.
            torch.manual_seed(hash((recipe.seed, state.step, self.team.process_index)))
            loss = float(backward(pixels, targets))
            loss, state.seconds, stopping = self._agree(loss, time.monotonic() - began, stop.is_set())
            rate_factor = boost * recipe.rate_factor(state.step, state.progress)
            skipped_in_a_row = 0 if self.optimiser.step(rate_factor) else skipped_in_a_row + 1
            if skipped_in_a_row > MOST_SKIPPED_IN_A_ROW:
                raise diverged(state)
            validation_is_due = self._advance(skipped=skipped_in_a_row > 0)
            if self.journal:
                self.journal.record(state, loss, recipe.learning_rate * rate_factor)
                if validation_is_due:
                    self.journal.validate(state, f"Step {state.step:,}")
                if validation_is_due or stopping or time.monotonic() > self.next_save:
                    self._save()
            self.listener.on_step(state, loss)
            if stopping or state.progress >= 1:
                return

    def _advance(self, skipped: bool) -> bool:
        """Count a step, and say whether it brings the run to one of its validations."""
        state, recipe, before = self.state, self.recipe, self.state.progress
        state.step += 1
        state.skipped += skipped
        by_time = state.seconds / (60 * recipe.minutes) if recipe.minutes else 0
        state.progress = min(max(state.step / self.total_steps, by_time), 1)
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


@contextmanager
def _stop_requests() -> Iterator[threading.Event]:
    """Set by Ctrl-C or SIGTERM, so that the step can end and be saved. A second Ctrl-C stops at once."""
    stop = threading.Event()

    def request_stop(number: int, _: object) -> None:
        if stop.is_set() and number == signal.SIGINT:
            raise KeyboardInterrupt
        stop.set()

    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, request_stop) for number in numbers}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
