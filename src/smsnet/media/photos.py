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
from PIL import ExifTags, Image, UnidentifiedImageError

from smsnet.core.errors import InputError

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
    TypeError,
    LookupError,
    OverflowError,
    struct.error,
    Image.DecompressionBombError,
)
# For each orientation tag: whether to swap the axes, and then OpenCV's code for the flip.
_TURNS = {2: (False, 1), 3: (False, -1), 4: (False, 0), 5: (True, None), 6: (True, 1), 7: (True, -1), 8: (True, 0)}
_STRIP_PIXELS = 1_000_000
_pillow_limit_lock = threading.Lock()

Photo = str | os.PathLike[str] | bytes | Image.Image | np.ndarray


def read_photo(photo: Photo, *, bgr: bool = False) -> np.ndarray:
    """An (H, W, 3) uint8 RGB array, turned as the photo's orientation tag says. `bgr` is for arrays."""
    if isinstance(photo, np.ndarray):
        return cv2.cvtColor(_from_array(photo), cv2.COLOR_BGR2RGB) if bgr else _from_array(photo)
    with opened_photo(photo) as image:
        rgb = _from_pillow(image)
        # Read after decoding, because the decoders that turn a picture themselves then drop the tag.
        swap, flip = _TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1), (False, None))
    rgb = cv2.transpose(rgb) if swap else rgb
    return rgb if flip is None else cv2.flip(rgb, flip, dst=rgb)


@contextmanager
def opened_photo(photo: Photo) -> Iterator[Image.Image]:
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
    image.load()
    if image.mode.startswith("I"):
        # Pillow's conversion clips 16-bit grey instead of scaling it.
        return _from_array(np.asarray(image).clip(0, 65535).astype(np.uint16))
    if image.mode == "F":
        raise InputError("its pixels are floating point, whose range is unclear. Save it with 8 or 16 bits")
    # In strips, because converting a large photo at once holds three copies of it.
    rgb, rows = np.empty((image.height, image.width, 3), np.uint8), max(_STRIP_PIXELS // image.width, 1)
    for top in range(0, image.height, rows):
        strip = image.crop((0, top, image.width, min(top + rows, image.height))) if rows < image.height else image
        rgb[top : top + rows] = _from_array(np.asarray(strip if strip.mode in ("RGB", "L") else strip.convert("RGBA")))
    return rgb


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
        # 8-bit values that were merely stored in 16 bits would otherwise come out black.
        array = (array >> 8 if array.max() > 255 else array).astype(np.uint8)
    elif array.dtype != np.uint8:
        raise InputError(
            f"The array holds {array.dtype}, whose range is unclear. Give uint8 (0 to 255) or uint16 (0 to 65535)."
        )
    if array.shape[2] < 3:
        return cv2.cvtColor(np.ascontiguousarray(array[:, :, 0]), cv2.COLOR_GRAY2RGB)
    array = np.ascontiguousarray(array)
    return cv2.cvtColor(array, cv2.COLOR_RGBA2RGB) if array.shape[2] == 4 else array
