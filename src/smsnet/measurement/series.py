"""Signals through time, which may be unevenly sampled, and are NaN where nothing is known."""

import numpy as np
from scipy import interpolate, ndimage, signal

_ORDER = 4
"""Of each of the two passes. At order 2, keeping 90% of 5 Hz would take a cut-off that passes much more noise."""
_EVEN = 0.01
"""Frames within this share of a step from a constant clock are evenly spaced."""
HIGHEST_CUTOFF = 0.45
"""As a share of the frame rate. Above this there is nothing left to remove."""


def frame_rate(times: np.ndarray) -> float:
    """That of the usual frames. Their mean is taken, since timestamps may be rounded to milliseconds."""
    steps = np.diff(times)
    usual = np.partition(steps, len(steps) // 2)[len(steps) // 2]
    return 1 / float(steps[abs(steps - usual) < 0.3 * usual].mean())


def stretches(mask: np.ndarray) -> list[slice]:
    """Each run of true values."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return [slice(start, stop) for start, stop in zip(edges[::2], edges[1::2], strict=True)]


def known(values: np.ndarray) -> list[slice]:
    return stretches(np.isfinite(values))


def lasting(times: np.ndarray, mask: np.ndarray, seconds: float) -> np.ndarray:
    """The mask without its runs that are briefer than this."""
    kept = np.zeros_like(mask)
    for run in stretches(mask):
        kept[run] = times[run.stop - 1] - times[run.start] >= seconds
    return kept


def bridged(times: np.ndarray, mask: np.ndarray, seconds: float) -> np.ndarray:
    """The mask with its inner gaps closed, where the frames on either side are no more than this apart."""
    closed = mask.copy()
    for gap in stretches(~mask):
        if gap.start > 0 and gap.stop < len(mask):
            closed[gap] = times[gap.stop] - times[gap.start - 1] <= seconds
    return closed


def running_median(times: np.ndarray, values: np.ndarray, seconds: float) -> np.ndarray:
    """Over the known values, and carried across the others."""
    seen = np.isfinite(values)
    if not seen.any():
        return np.full(len(times), np.nan)
    window = min(round(seconds * frame_rate(times)), seen.sum()) | 1
    return np.interp(times, times[seen], ndimage.median_filter(values[seen], window, mode="mirror"))


def resampled(times: np.ndarray, values: np.ndarray, new_times: np.ndarray, derivative: int = 0) -> np.ndarray:
    """The values, or their rate of change, from a spline through each known stretch."""
    result = np.full(len(new_times), np.nan)
    slack = _EVEN / frame_rate(times)
    for run in known(values):
        if run.stop - run.start > 1:
            inside = slice(*np.searchsorted(new_times, [times[run.start] - slack, times[run.stop - 1] + slack]))
            result[inside] = interpolate.CubicSpline(times[run], values[run])(new_times[inside], derivative)
    return result


def rate_of_change(times: np.ndarray, values: np.ndarray) -> np.ndarray:
    return resampled(times, values, times, 1)


def low_pass(times: np.ndarray, values: np.ndarray, cutoff: float) -> np.ndarray:
    """A whole stretch through a Butterworth filter, forwards and back. Together they halve the power at `cutoff`."""
    span = times[-1] - times[0]
    grid = np.linspace(times[0], times[-1], len(times))
    even = np.abs(grid - times).max() < _EVEN * (grid[1] - grid[0])
    if not even:
        # Twice as fine as the frames, so that little is lost on the way there and back.
        grid = np.linspace(
            times[0], times[-1], 2 * max(len(times), round(min(span * frame_rate(times), 4 * len(times))))
        )
    rate = (len(grid) - 1) / span
    if cutoff >= HIGHEST_CUTOFF * rate:
        return values
    each_pass = np.arctan(np.tan(np.pi * cutoff / rate) / (2**0.5 - 1) ** (0.5 / _ORDER)) * 2 / np.pi
    samples = values if even else interpolate.CubicSpline(times, values)(grid)
    padding = min(len(grid) - 1, round(3 * rate / cutoff))
    smooth = signal.sosfiltfilt(signal.butter(_ORDER, each_pass, output="sos"), samples, padlen=padding)
    return np.asarray(smooth if even else interpolate.CubicSpline(grid, smooth)(times))


def peak_times(times: np.ndarray, values: np.ndarray, prominence: float) -> np.ndarray:
    """When the peaks are, between frames: where the slope passes through zero."""
    found = []
    for run in known(values):
        t, v = times[run], values[run]
        for i in signal.find_peaks(v, prominence=prominence)[0]:
            rise, fall = np.diff(v[i - 1 : i + 2]) / np.diff(t[i - 1 : i + 2])
            found.append((t[i - 1] + t[i]) / 2 + (t[i + 1] - t[i - 1]) / 2 * rise / max(rise - fall, 1e-12))
    return np.array(found)


def crossing(times: np.ndarray, values: np.ndarray, start: int, stop: int, level: float) -> float:
    """When the values first sink to `level`, going from row `start` to row `stop`, either way. NaN if they do not."""
    rows = np.arange(start, stop + 1) if stop >= start else np.arange(start, stop - 1, -1)
    under = np.flatnonzero(~(values[rows] > level))
    if not len(under) or not under[0]:
        return np.nan
    before, after = rows[under[0] - 1], rows[under[0]]
    share = (values[before] - level) / (values[before] - values[after])
    return float(times[before] + share * (times[after] - times[before]))
