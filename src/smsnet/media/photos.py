"""Any photo that people bring, as upright 8-bit RGB."""

import io
import os
import struct
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from smsnet.errors import InputError

MAX_PIXELS = 500_000_000
PHOTO_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff"}
    | {".heic", ".heif", ".hif", ".avif", ".ppm", ".pgm", ".jp2"}
)
# Pillow can also hand PostScript to Ghostscript; only these decoders ever see a user's file.
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "PPM", "JPEG2000", "AVIF", "HEIF")
_DECODING_ERRORS = (
    OSError,
    ValueError,
    SyntaxError,
    EOFError,
    RuntimeError,
    struct.error,
    Image.DecompressionBombError,
)
_pillow_limit_lock = threading.Lock()

Photo = str | os.PathLike[str] | bytes | Image.Image | np.ndarray


def read_photo(photo: Photo) -> np.ndarray:
    """An (H, W, 3) uint8 RGB array, turned as the photo's orientation tag says."""
    if isinstance(photo, np.ndarray):
        return _from_array(photo)
    with _opened(photo) as image:
        return _from_pillow(image)


@contextmanager
def _opened(photo: Photo) -> Iterator[Image.Image]:
    """The photo's header. Decoding faults inside the block become messages that name the photo."""
    name = os.fspath(photo) if isinstance(photo, str | os.PathLike) else "The photo"
    try:
        if isinstance(photo, Image.Image):
            _check_size(*photo.size)
            yield photo
        elif isinstance(photo, str | os.PathLike | bytes | bytearray | memoryview):
            with _open_file(Path(photo) if isinstance(photo, str | os.PathLike) else io.BytesIO(photo)) as image:
                _check_size(*image.size)
                yield image
        else:
            raise InputError(f"expected a path, bytes, a PIL image or an RGB array, not {type(photo).__name__}")
    except UnidentifiedImageError:
        raise InputError(f"{name}: not a photo in a supported format (such as JPEG, PNG, HEIC or WebP).") from None
    except _DECODING_ERRORS as error:
        raise InputError(f"{name}: {str(getattr(error, 'strerror', None) or error).strip().rstrip('.')}.") from None


def _open_file(file: Path | io.BytesIO) -> Image.Image:
    _register_heif()
    # Pillow's own limit is process-wide and below what phones make, so it is lifted for the header alone.
    with _pillow_limit_lock:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            return Image.open(file, formats=_FORMATS)
        finally:
            Image.MAX_IMAGE_PIXELS = limit


@cache
def _register_heif() -> None:
    from pillow_heif import register_heif_opener

    register_heif_opener()


def _check_size(width: int, height: int) -> None:
    if not 0 < width * height <= MAX_PIXELS:
        raise InputError(f"it is {width}x{height} pixels, but a picture must have 1 to {MAX_PIXELS:,}")


def _from_pillow(image: Image.Image) -> np.ndarray:
    if image.getexif().get(0x0112, 1) != 1:
        image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):
        # Pillow's conversion clips 16-bit grey instead of scaling it.
        return _from_array(np.asarray(image).clip(0, 65535).astype(np.uint16))
    if image.mode == "F":
        return _from_array(np.asarray(image))
    return np.asarray(
        image if image.mode == "RGB" else image.convert("RGBA" if image.mode == "P" else "RGB").convert("RGB")
    )


def _from_array(array: np.ndarray) -> np.ndarray:
    if array.ndim == 2:
        array = array[:, :, None]
    if array.ndim != 3 or not 1 <= array.shape[2] <= 4:
        raise InputError(
            f"The array's shape is {array.shape}, but a picture is (height, width) or (height, width, channels), "
            "with grey, RGB or RGBA channels last."
        )
    try:
        _check_size(array.shape[1], array.shape[0])
    except InputError as error:
        raise InputError(f"The array: {error}.") from None
    if array.dtype.kind == "u" and array.dtype.itemsize == 2:
        array = (array >> 8).astype(np.uint8)
    elif array.dtype != np.uint8:
        raise InputError(
            f"The array holds {array.dtype}, whose range is unclear. Give uint8 (0 to 255) or uint16 (0 to 65535)."
        )
    if array.shape[2] < 3:
        return cv2.cvtColor(np.ascontiguousarray(array[:, :, 0]), cv2.COLOR_GRAY2RGB)
    array = np.ascontiguousarray(array)
    return cv2.cvtColor(array, cv2.COLOR_RGBA2RGB) if array.shape[2] == 4 else array
