"""Running one model's plans, at one precision, in memory that no two threads share."""

import threading
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np

from smsnet.backends.fused.kernels.memory import OVERFLOWED
from smsnet.backends.fused.kernels.processor import HAS_HALF_FLOATS, HAS_PAIRED_PRODUCTS, LANES
from smsnet.backends.fused.kernels.program import compiled
from smsnet.backends.fused.layout import Needs
from smsnet.backends.fused.planner import Output, Plan, make_plan
from smsnet.backends.fused.weights import Weights
from smsnet.core.errors import InputError
from smsnet.core.geometry import Size
from smsnet.models.model_file import LONGEST_INPUT_SIDE, SIDE_MULTIPLE, ModelFile

_planning = threading.Lock()


def allocate(count: int, dtype: Any) -> np.ndarray:
    """Zeros that start on a cache line."""
    size = count * np.dtype(dtype).itemsize
    block = np.zeros(size + 64, np.uint8)
    return block[-block.ctypes.data % 64 :][:size].view(dtype)


class Workspace:
    def __init__(self, needs: Needs, plane_type: np.dtype, tile_type: np.dtype) -> None:
        self.needs = needs
        self.scratch = allocate(needs.scratch, np.float32)
        planes, self.facts = allocate(needs.planes, plane_type), allocate(needs.planes // 16, np.float32)
        tiles, factors = allocate(needs.tiles, tile_type), allocate(needs.factors, np.float32)
        self.arrays = planes, self.facts, self.scratch, tiles, factors


class Pass:
    """One picture on its way through a plan. Outputs are asked for in order; those passed over cost nothing."""

    def __init__(self, run: Any, plan: Plan, image: np.ndarray, workspace: Workspace) -> None:
        self.plan, self._scratch = plan, workspace.scratch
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
        planes = self._scratch[output.maps.start : output.maps.stop].reshape(len(output.maps), -1)
        maps = planes[:, : output.size[0] * output.size[1]].reshape(-1, *output.size)
        return maps.swapaxes(1, 2) if self.plan.transposed else maps

    def joints(self, output: Output) -> np.ndarray:
        joints = self._scratch[output.joints : output.joints + 4 * len(output.maps)].reshape(-1, 4)
        return joints.take((1, 0, 2, 3) if self.plan.transposed else (0, 1, 2, 3), axis=1)


class Engine:
    """Unless `exact`, planes are half floats and 1x1 convolutions multiply int16, where the processor can."""

    def __init__(self, model: ModelFile, *, exact: bool) -> None:
        self._model, self._exact = model, exact
        self._paired = HAS_PAIRED_PRODUCTS and not exact
        self._types = (
            np.dtype(np.uint16 if HAS_HALF_FLOATS and not exact else np.float32),
            np.dtype(np.int32 if self._paired else np.float32),
        )
        self._weights = [Weights(model, paired=self._paired, transposed=transposed) for transposed in (False, True)]
        self._plans: dict[Size, Plan] = {}
        self._needs = Needs(0, 0, 0, 0)
        self._idle: list[Workspace] = []

    def plan(self, size: Size) -> Plan:
        if size not in self._plans:
            multiple = SIDE_MULTIPLE[self._model.spec.kind]
            if not all(0 < side <= LONGEST_INPUT_SIDE and side % multiple == 0 for side in size):
                raise InputError(f"The input is {size}, but its sides must be multiples of {multiple}.")
            with _planning, np.errstate(all="ignore"):
                plan = self._plans.get(size) or self._make_plan(size)
                self._needs = Needs(*map(max, self._needs, plan.needs))
                self._plans[size] = plan
        return self._plans[size]

    def read(self, image: np.ndarray, reader: Callable[[Pass], np.ndarray]) -> np.ndarray | None:
        """What `reader` makes of the picture's pass, or None if the values outgrew this precision."""
        if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3:
            raise InputError(f"The input is {image.dtype} of shape {image.shape}, not uint8 (height, width, 3).")
        plan = self.plan((image.shape[0], image.shape[1]))
        with _planning:
            run = compiled(*self._types)
            workspace = self._idle.pop() if self._idle else None
        if workspace is None or workspace.needs != self._needs:
            workspace = Workspace(self._needs, *self._types)
        image = np.ascontiguousarray(image)
        result = reader(Pass(run, plan, cv2.transpose(image) if plan.transposed else image, workspace))
        if (workspace.facts[OVERFLOWED] and not self._exact) or not np.isfinite(result).all():
            return None  # and the workspace goes too: kernels count on what is left in it being finite
        self._idle.append(workspace)
        return result

    def _make_plan(self, size: Size) -> Plan:
        # Rows that fill whole registers run faster, and the picture's columns may do so where its rows do not.
        weights = self._weights[size[0] % (8 * LANES) == 0 and size[1] % (8 * LANES) != 0]
        try:
            return make_plan(self._model.spec, weights, size, channels_a_row=1 + self._paired, exact=self._exact)
        except InputError:
            raise
        except (LookupError, TypeError, ValueError, OverflowError) as error:
            raise InputError(f"{self._model.name}: the model's list of blocks is damaged ({error!r}).") from None
