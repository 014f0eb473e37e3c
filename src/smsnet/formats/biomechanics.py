"""OpenSim's .mot of coordinates, and C3D of markers. Both are at a constant rate."""

import warnings
from collections.abc import Mapping
from pathlib import Path

import c3d
import numpy as np

from smsnet.core.skeleton import Skeleton
from smsnet.formats.markers import marker_names, with_midpoints


def write_mot(path: Path, times: np.ndarray, coordinates: Mapping[str, np.ndarray]) -> None:
    """Rotations are in degrees, and translations in metres."""
    # Under version 1, OpenSim's Storage stops reading at the first NaN.
    facts = [
        "Coordinates",
        "DataType=double",
        "version=3",
        f"nRows={len(times)}",
        f"nColumns={len(coordinates) + 1}",
        "inDegrees=yes",
    ]
    head = "\n".join([*facts, "endheader", "\t".join(["time", *coordinates])])
    rows = ("\t".join(f"{value:.6f}" for value in row) for row in np.column_stack([times, *coordinates.values()]))
    path.write_bytes("\n".join([head, *(row.replace("nan", "NaN") for row in rows), ""]).encode())


def write_c3d(path: Path, metres: np.ndarray, skeleton: Skeleton, fps: float, first_tick: int) -> None:
    """`metres` is (T, K, 2). The file is in millimetres, as most readers assume, and an unknown marker is invalid."""
    markers = with_midpoints(metres, skeleton)
    points = np.zeros((*markers.shape[:2], 5), np.float32)
    points[..., :2], points[..., 3] = 1000 * np.nan_to_num(markers), np.where(np.isnan(markers[..., 0]), -1, 0)
    frames = np.empty((len(points), 2), object)
    for frame, each in zip(frames, points, strict=True):
        frame[0], frame[1] = each, np.empty((0, 0))
    writer = c3d.Writer(point_rate=fps, point_units="mm")
    writer.set_point_labels([name.encode("ascii", "backslashreplace").decode() for name in marker_names(skeleton)])
    writer.set_screen_axis("+X", "+Y")
    writer.set_start_frame(first_tick + 1)
    writer.add_frames(frames)
    with path.open("wb") as file, warnings.catch_warnings(action="ignore", category=UserWarning):  # "No analog data"
        writer.write(file)
