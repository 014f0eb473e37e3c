"""Dataclasses as flat dictionaries of arrays, which `numpy.savez` stores without pickle."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np


def flattened(value: Any, name: str) -> dict[str, np.ndarray]:
    if not is_dataclass(value):
        return {name: np.array(value)}
    parts = (flattened(getattr(value, field.name), f"{name}.{field.name}") for field in fields(value))
    return {key: array for part in parts for key, array in part.items()}


def rebuilt(kind: Any, name: str, arrays: Mapping[str, np.ndarray]) -> Any:
    """What `flattened` was given, as a `kind`."""
    if not is_dataclass(kind):
        return np.array(arrays[name]) if kind is np.ndarray else kind(arrays[name])
    return kind(*(rebuilt(field.type, f"{name}.{field.name}", arrays) for field in fields(kind)))  # type: ignore[operator]
