"""A decoded frame as a player shows it: RGB, with square pixels, the right way up."""

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter


class UprightConverter:
    """Converts the frames of one clip. Should their size change, they are fitted into that of the first."""

    def __init__(self, first: av.VideoFrame, pixel_shape: av.AVRational) -> None:
        self._reformatter = VideoReformatter()
        self._pixel_shape = float(pixel_shape or 1)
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
        image: np.ndarray = self._reformatter.reformat(frame, width, height, "rgb24", threads=1).to_ndarray()
        if (width, height) != self._stored_size:
            top, left = (full_height - height) // 2, (full_width - width) // 2
            image = np.pad(image, ((top, full_height - height - top), (left, full_width - width - left), (0, 0)))
        if self._transposed:
            image = cv2.transpose(image)
        return np.ascontiguousarray(image) if self._flip is None else cv2.flip(image, self._flip)

    def _square_size(self, frame: av.VideoFrame) -> tuple[int, int]:
        return max(round(frame.width * self._pixel_shape), 1), frame.height
