"""Labelled frames that lie in a video or an HDF5 file, copied out as photos for training to read at random."""

import io
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
from platformdirs import user_cache_path

from smsnet.formats.claims import fingerprint
from smsnet.formats.files import atomic_path
from smsnet.media.photos import read_photo

Frames = Iterator[tuple[int, np.ndarray]]
WORTH_SEEKING = 100
"""Frames. Over a shorter gap, decoding on is as quick as going back to a key frame."""


def cached_frames(
    source: Path, part: str, name: str, numbers: Sequence[int], read: Callable[[list[int]], Frames]
) -> dict[int, Path]:
    """The photos of those frames that `read` can give, as NAME_000123.png. They are made once for each `source`."""
    folder = user_cache_path("smsnet", appauthor=False) / "frames" / fingerprint(str(source.resolve()), source, part)
    paths = {number: folder / f"{name[:80]}_{number:06}.png" for number in numbers}
    if wanted := sorted(number for number, path in paths.items() if not path.is_file()):
        for number, rgb in read(wanted):
            is_grey = (rgb == rgb[..., :1]).all()
            with atomic_path(paths[number]) as draft:
                draft.write_bytes(cv2.imencode(".png", rgb[..., 0] if is_grey else rgb[..., ::-1])[1].tobytes())
    return {number: path for number, path in paths.items() if path.is_file()}


def clip_frames(path: Path, numbers: list[int]) -> Frames:
    """The RGB frames with these rising numbers, as far as the clip goes."""
    from smsnet.media.video import Video, probe

    info, waiting, may_seek = probe(path), numbers[::-1], True
    while waiting:
        start = max(min(waiting[-1] / info.fps, info.duration or 0) - 0.5, 0) if may_seek else 0
        with Video(path, start=start) as video:
            for frame in video:
                if frame.number > waiting[-1]:  # The frames are unevenly spaced, so times do not tell numbers.
                    waiting, may_seek = waiting if may_seek else waiting[:-1], False
                    break
                if frame.number == waiting[-1]:
                    yield waiting.pop(), frame.image
                    if not waiting or (may_seek and waiting[-1] - frame.number > WORTH_SEEKING + info.fps):
                        break
            else:
                return


def hdf5_frames(path: Path, dataset: str, channels_first: bool, numbers: list[int]) -> Frames:
    """From an array of frames, or from a list of encoded ones with their `frame_numbers`, as SLEAP packs them."""
    import h5py

    with h5py.File(path, "r") as file:
        frames = file[dataset]
        stored = frames.parent["frame_numbers"][:].tolist() if "frame_numbers" in frames.parent else range(len(frames))
        rows = {number: row for row, number in enumerate(stored)}
        # Older packages gave RGB to OpenCV's encoder, which took it for BGR.
        version = file["metadata"].attrs.get("format_id", 0) if "metadata" in file else 0
        swapped = frames.attrs.get("channel_order", "RGB" if version >= 1.4 else "BGR") in ("BGR", b"BGR")
        for number in filter(rows.__contains__, numbers):
            frame = frames[rows[number]]
            if frame.ndim == 1:
                yield number, read_photo(io.BytesIO(frame.tobytes()))[..., :: -1 if swapped else 1]
            else:
                yield number, read_photo(frame.T if channels_first else frame)
