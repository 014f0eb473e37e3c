"""A decoded frame as a player shows it: RGB, with square pixels, the right way up."""

from functools import lru_cache

import av
import cv2
import numpy as np

from smsnet.core.errors import InputError
from smsnet.media.combing import uncomb
from smsnet.media.containers import reason
from smsnet.media.filters import FilterChain, Layout, layout_of
from smsnet.media.photos import to_eight_bits
from smsnet.media.tone_mapping import tone_map

# Colour matrices, by their codes in ITU-T H.273. FFmpeg converts only the usual ones.
_USUAL_MATRICES = {0, 1, 2, 4, 5, 6, 7, 9}
_UNSPECIFIED, _RESERVED, _YCGCO = 2, 3, 8
_YCGCO_TO_RGB = np.array([[1, -1, 1], [1, 1, 0], [1, -1, -1]])
_CURE = "Convert it to H.264 with BT.709 colours."


class UprightConverter:
    """Converts the frames of one clip. Should their size change, they are fitted into that of the first."""

    def __init__(self, first: av.VideoFrame, stream: av.VideoStream, name: str) -> None:
        self._name, self._converter = name, lru_cache(1)(_converter)
        self._colours = stream.codec_context.color_trc, stream.codec_context.color_primaries
        self._pixel_shape = float(stream.sample_aspect_ratio or 1)
        self._stored_size = self._square_size(first)
        # The display matrix takes a stored (x, y) to (a x + c y, b x + d y). It holds mirroring as well as turns.
        matrix = first.side_data.get("DISPLAYMATRIX")
        a, b, _, c, d = (1, 0, 0, 0, 1) if matrix is None else np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        self._transposed = abs(b) > abs(a)
        across, down = (c, b) if self._transposed else (a, d)
        self._flip = {(True, False): 1, (False, True): 0, (True, True): -1}.get((across < 0, down < 0))
        self.width, self.height = self._stored_size[::-1] if self._transposed else self._stored_size

    def __call__(self, frame: av.VideoFrame) -> np.ndarray:
        (full_width, full_height), (width, height) = self._stored_size, self._square_size(frame)
        scale = min(full_width / width, full_height / height)
        width, height = max(round(width * scale), 1), max(round(height * scale), 1)
        try:
            image = np.ascontiguousarray(self._rgb(frame, width, height))
        except av.FFmpegError as error:
            raise InputError(f"{self._name}: its pixels cannot be read ({reason(error)}). {_CURE}") from None
        image = tone_map(uncomb(image), *self._colours)
        if (width, height) != self._stored_size:
            top, left = (full_height - height) // 2, (full_width - width) // 2
            image = np.pad(image, ((top, full_height - height - top), (left, full_width - width - left), (0, 0)))
        if self._transposed:
            image = cv2.transpose(image)
        return image if self._flip is None else cv2.flip(image, self._flip, dst=image)

    def _rgb(self, frame: av.VideoFrame, width: int, height: int) -> np.ndarray:
        def pixels(kind: str) -> np.ndarray:
            return self._converter(layout_of(frame), width, height, kind)(frame)[0].to_ndarray()

        matrix = frame.colorspace
        if matrix in (_RESERVED, _YCGCO):
            frame.colorspace = _UNSPECIFIED
        elif matrix not in _USUAL_MATRICES:
            raise InputError(f"{self._name}: its colour matrix, number {matrix} of H.273, cannot be read. {_CURE}")
        if matrix == _YCGCO:
            centre = _YCGCO_TO_RGB @ (0, 128, 128)
            return cv2.transform(cv2.merge(list(pixels("yuv444p"))), np.column_stack([_YCGCO_TO_RGB, -centre]))
        if frame.format.name == "rgb24":
            return pixels("rgb24").copy()  # Unconverted, it is the memory that the decoder builds the next frame on.
        return to_eight_bits(pixels("rgb48le")) if frame.format.components[0].bits == 16 else pixels("rgb24")

    def _square_size(self, frame: av.VideoFrame) -> tuple[int, int]:
        return max(round(frame.width * self._pixel_shape), 1), frame.height


def _converter(layout: Layout, width: int, height: int, pixels: str) -> FilterChain:
    """Not `VideoFrame.reformat`, which in older versions of PyAV misreads the matrix and the range."""
    return FilterChain(
        layout,
        "setparams=color_trc=unknown:color_primaries=unknown",  # These are for `tone_map`, and some stop the scaler.
        f"scale={width}:{height}:flags=bilinear:out_range=full:threads=1",
        f"format={pixels}",
    )
