"""Comparing an export, on its own runtime, with the model that it came from."""

from dataclasses import dataclass

import numpy as np
import torch

from smsnet.backends.pytorch import TorchBackend
from smsnet.core.errors import SmsnetError
from smsnet.export.formats import Runner
from smsnet.export.graph import decode
from smsnet.models.model_file import ModelFile, ModelSpec

_CLEAR = 0.5
"""The least mass of a joint, or score of a box, that has one place. Any rounding can move the others far."""


class MismatchError(SmsnetError):
    """An export that does not compute what its source does."""


@dataclass(frozen=True)
class Agreement:
    """How far an export is from its source. Distances are pixels of the network's input.

    Attributes:
        map_error: the root mean square difference of the heatmaps or detector's maps, as a share of their spread.
        median_shift, worst_shift: how far the clear joints, or the corners of the clear boxes, moved.
        decoding_shift, decoding_score: the most that the graph's decoding of its maps differs from Python's.
    """

    map_error: float
    median_shift: float
    worst_shift: float
    decoding_shift: float
    decoding_score: float


LIMITS = {
    "fp32": Agreement(map_error=0.002, median_shift=0.1, worst_shift=1, decoding_shift=1, decoding_score=0.01),
    "fp16": Agreement(map_error=0.03, median_shift=0.5, worst_shift=np.inf, decoding_shift=1, decoding_score=0.02),
    "int8": Agreement(map_error=0.25, median_shift=2, worst_shift=np.inf, decoding_shift=1, decoding_score=0.01),
}


def compare(model: ModelFile, run: Runner, pictures: np.ndarray) -> Agreement:
    results, maps = (np.stack(outputs) for outputs in zip(*map(run, pictures), strict=True))
    true_maps = TorchBackend(model, "cpu").maps(pictures)
    expected, decoded = _decode(model.spec, true_maps), _decode(model.spec, maps)
    if maps.shape != true_maps.shape or results.shape != expected.shape:
        raise MismatchError(
            f"its outputs are {results.shape} and {maps.shape}, not {expected.shape} and {true_maps.shape}"
        )
    places, scores = _parts(model.spec, results)
    true_places, true_scores = _parts(model.spec, expected)
    decoded_places, decoded_scores = _parts(model.spec, decoded)
    shifts = np.linalg.norm(places - true_places, axis=-1)[true_scores[..., 0] >= _CLEAR]
    return Agreement(
        map_error=float(np.sqrt(np.square(maps - true_maps).mean()) / max(true_maps.std(), 1e-3)),
        median_shift=float(np.median(shifts)) if shifts.size else 0.0,
        worst_shift=float(shifts.max(initial=0)),
        decoding_shift=float(np.abs(places - decoded_places).max()),
        decoding_score=float(np.abs(scores - decoded_scores).max()),
    )


def require_agreement(found: Agreement, precision: str) -> Agreement:
    for name, limit in vars(LIMITS[precision]).items():
        if not (value := getattr(found, name)) <= limit:  # Not a number fails too.
            raise MismatchError(f"its {name.replace('_', ' ')} is {value:.3g}, where {precision} allows {limit:g}")
    return found


def _decode(spec: ModelSpec, maps: np.ndarray) -> np.ndarray:
    return decode(spec, torch.from_numpy(maps)).numpy()


def _parts(spec: ModelSpec, results: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(N, things, points, 2) places in pixels, and (N, things, scores)."""
    if spec.kind == "pose":
        return results[..., None, :2] * spec.input_size[::-1], results[..., 2:]
    return results[..., :4].reshape(*results.shape[:2], 2, 2), results[..., 4:]
