"""Running one model's plans, at one precision, in memory that no two threads share."""

import math
import threading
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np

from smsnet.backends.fused.kernels.memory import SAMPLES_A_STATISTIC, pitch_of
from smsnet.backends.fused.kernels.processor import HAS_FIXED_POINT, LANES
from smsnet.backends.fused.kernels.program import compiled
from smsnet.backends.fused.layout import Needs, allocate
from smsnet.backends.fused.planner import Output, Plan, make_plan
from smsnet.backends.fused.weights import Weights
from smsnet.core.errors import InputError
from smsnet.core.geometry import Size
from smsnet.models.model_file import LONGEST_INPUT_SIDE, SIDE_MULTIPLE, ModelFile

_planning = threading.Lock()


class Workspace:
    def __init__(self, needs: Needs, sample_type: np.dtype) -> None:
        self.needs, self.floats = needs, allocate(needs.floats, np.float32)
        samples = needs.scratch + needs.planes
        planes = allocate(samples, sample_type, in_huge_pages=True)[needs.scratch :]
        tiles = allocate(needs.tiles, sample_type, in_huge_pages=True)
        plane_stats = allocate(samples // SAMPLES_A_STATISTIC, np.float32)[needs.scratch // SAMPLES_A_STATISTIC :]
        inputs, rounded = allocate(needs.inputs, np.float32), allocate(needs.rounded, np.float32)
        self.arrays = planes, plane_stats, tiles, inputs, rounded, self.floats


class Pass:
    """One picture on its way through a plan. Outputs are asked for in order; those passed over cost nothing."""

    def __init__(self, run: Any, plan: Plan, image: np.ndarray, workspace: Workspace) -> None:
        self.plan, self._floats = plan, workspace.floats
        self._run, self._arguments = run, (image, plan.tables, plan.weights, *workspace.arrays)
        self._next_output = self._next_step = 0

    def run_steps(self, first: int, last: int) -> None:
        self._run(first, last, *self._arguments)

    def advance(self, index: int) -> Output:
        for skipped in self.plan.outputs[self._next_output : index]:
            self.run_steps(self._next_step, skipped.trunk_end)
            self._next_step = skipped.end
        output = self.plan.outputs[index]
        self.run_steps(self._next_step, output.end)
        self._next_output, self._next_step = index + 1, output.end
        return output

    def maps(self, output: Output) -> np.ndarray:
        """A view of the output that was reached last."""
        pixels = math.prod(output.size)
        planes = self._floats[: output.map_count * pitch_of(pixels)].reshape(output.map_count, -1)
        maps = planes[:, :pixels].reshape(-1, *output.size)
        return maps.swapaxes(1, 2) if self.plan.transposed else maps

    def joints(self, output: Output) -> np.ndarray:
        start = output.map_count * pitch_of(math.prod(output.size))
        joints = self._floats[start : start + 4 * output.map_count].reshape(-1, 4)
        return joints.take((1, 0, 2, 3) if self.plan.transposed else (0, 1, 2, 3), axis=1)


class Engine:
    """Unless `exact`, it computes in fixed point, where the processor can."""

    def __init__(self, model: ModelFile, *, exact: bool) -> None:
        self._model, self._fixed_point = model, HAS_FIXED_POINT and not exact
        self._sample_type = np.dtype(np.int16 if self._fixed_point else np.float32)
        self._weights = [Weights(model, transposed=transposed) for transposed in (False, True)]
        self._plans: dict[Size, Plan] = {}
        self._needs = Needs()
        self._idle: list[Workspace] = []

    def plan(self, size: Size) -> Plan:
        if size not in self._plans:
            multiple = SIDE_MULTIPLE[self._model.spec.kind]
            if not all(0 < side <= LONGEST_INPUT_SIDE and side % multiple == 0 for side in size):
                raise InputError(f"The input is {size}, but its sides must be multiples of {multiple}.")
            with _planning, np.errstate(all="ignore"):
                plan = self._plans.get(size) or self._make_plan(size)
                self._needs = self._needs.or_more(plan.needs)
                self._plans[size] = plan
        return self._plans[size]

    def read(self, image: np.ndarray, reader: Callable[[Pass], np.ndarray]) -> np.ndarray:
        """What `reader` makes of the picture's pass."""
        if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3:
            raise InputError(f"The input is {image.dtype} of shape {image.shape}, not uint8 (height, width, 3).")
        plan = self.plan((image.shape[0], image.shape[1]))
        with _planning:
            run = compiled(self._sample_type)
            workspace = self._idle.pop() if self._idle else None
        if workspace is None or workspace.needs != self._needs:
            workspace = Workspace(self._needs, self._sample_type)
        image = np.ascontiguousarray(image)
        result = reader(Pass(run, plan, cv2.transpose(image) if plan.transposed else image, workspace))
        if not np.isfinite(result).all():  # the workspace goes too: kernels count on what is left in it being finite
            raise InputError(f"{self._model.name}: the model is damaged: its output is not finite.")
        self._idle.append(workspace)
        return result

    def _make_plan(self, size: Size) -> Plan:
        weights = self._weights[self._strips(*size[::-1]) < self._strips(*size)]
        try:
            return make_plan(self._model.spec, weights, size, fixed_point=self._fixed_point)
        except InputError:
            raise
        except (LookupError, TypeError, ValueError, OverflowError) as error:
            raise InputError(f"{self._model.name}: the model's list of blocks is damaged ({error!r}).") from None

    def _strips(self, height: int, width: int) -> int:
        """About how many registers the maps' rows take. The picture runs transposed if its columns take fewer."""
        lanes, is_detector = 4 * LANES // self._sample_type.itemsize, self._model.spec.kind == "detector"
        # A detector's smaller maps have more channels.
        return sum(height // step * math.ceil(width / step / lanes) * step**is_detector for step in (2, 4, 8, 16, 32))
