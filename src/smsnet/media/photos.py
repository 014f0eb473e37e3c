"""Any photo that people bring, as upright 8-bit RGB."""

import io
import os
import re
import struct
import threading
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import IO

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError

from smsnet.core.errors import InputError
from smsnet.media.open_files import file_name, rewound
from smsnet.media.tone_mapping import tone_map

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
_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_STRIP_PIXELS = 1_000_000
_pillow_limit_lock = threading.Lock()

Photo = str | os.PathLike[str] | bytes | IO[bytes] | Image.Image | np.ndarray


def read_photo(photo: Photo, *, bgr: bool = False) -> np.ndarray:
    """An (H, W, 3) uint8 RGB array, turned as the photo's orientation tag says. `bgr` is for arrays."""
    if isinstance(photo, np.ndarray):
        return cv2.cvtColor(_from_array(photo), cv2.COLOR_BGR2RGB) if bgr else _from_array(photo)
    with opened_photo(photo) as image:
        rgb = _from_pillow(image)
        # Read after decoding, because the decoders that turn a picture themselves then drop the tag.
        swap, flip = _TURNS.get(orientation_of(image), (False, None))
    rgb = cv2.transpose(rgb) if swap else rgb
    return rgb if flip is None else cv2.flip(rgb, flip, dst=rgb)


def orientation_of(image: Image.Image) -> int:
    """The EXIF orientation that is still to be applied. As in viewers, a damaged EXIF block means upright."""
    if image.format == "TIFF":
        return 1  # Its decoders turn it.
    try:
        # The PNG class's own method would decode the whole photo to look for the tag.
        return int(Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1))
    except _DECODING_ERRORS:
        return 1


def to_eight_bits(deep: np.ndarray) -> np.ndarray:
    """Cameras store 8, 10, 12 or 14 bits in 16 without saying so. The fewest that hold the values are assumed."""
    # The highest value of all is how dead pixels and overlays are marked.
    bits = int(deep.max(where=deep != 0xFFFF, initial=0xFF)).bit_length()
    return (deep >> (bits + bits % 2 - 8)).clip(0, 255).astype(np.uint8)


@contextmanager
def opened_photo(photo: Photo) -> Iterator[Image.Image]:
    """The photo's header. Decoding faults inside the block become messages that name the photo."""
    name = "The photo"
    if isinstance(photo, str | os.PathLike):
        name = os.fspath(photo)
    elif hasattr(photo, "read"):
        name, photo = file_name(photo), rewound(photo).read()  # type: ignore[arg-type]
    try:
        with ExitStack() as stack:
            if isinstance(photo, str | os.PathLike):
                photo = stack.enter_context(_open_file(stack.enter_context(Path(photo).open("rb"))))
            elif isinstance(photo, bytes | bytearray | memoryview):
                photo = stack.enter_context(_open_file(io.BytesIO(photo)))
            elif not isinstance(photo, Image.Image):
                kinds = "a path, bytes, an open file, a PIL image or an RGB array"
                raise InputError(f"expected {kinds}, not {type(photo).__name__}")
            _check_size(*photo.size)
            yield photo
    except UnidentifiedImageError:
        raise InputError(f"{name}: not a photo in a supported format (such as JPEG, PNG, HEIC or WebP).") from None
    except _DECODING_ERRORS as error:
        raise InputError(f"{name}: {str(getattr(error, 'strerror', None) or error).strip().rstrip('.')}.") from None


def _open_file(file: IO[bytes]) -> Image.Image:
    file = file if file.seekable() else io.BytesIO(file.read())
    try:
        return _open_header(file)
    except (UnidentifiedImageError, ValueError):
        file.seek(0)
        if file.read(len(_PNG_SIGNATURE)) != _PNG_SIGNATURE:
            raise
    return _open_header(io.BytesIO(_PNG_SIGNATURE + b"".join(_needed_chunks(file))))


def _needed_chunks(png: IO[bytes]) -> Iterator[bytes]:
    """Pillow refuses a PNG over a damaged or oversized note, which viewers pass over. Those start in lower case."""
    while len(head := png.read(8)) == 8:
        kind, rest = head[4:], png.read(int.from_bytes(head[:4]) + 4)
        if kind[:1].isupper() or (kind == b"eXIf" and zlib.crc32(kind + rest[:-4]) == int.from_bytes(rest[-4:])):
            yield head + rest


def _open_header(file: IO[bytes]) -> Image.Image:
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
    if (deep := _deep_colour(image)) is not None:
        if image.format == "PNG":
            image.load()  # Its EXIF block may follow the pixels.
        return cv2.cvtColor(to_eight_bits(deep), cv2.COLOR_BGR2RGB)
    image.load()
    if image.mode.startswith("I"):
        # Pillow's conversion clips deep grey instead of scaling it.
        return _from_array(to_eight_bits(np.asarray(image)))
    if image.mode == "F":
        raise InputError("its pixels are floating point, whose range is unclear. Save it with 8 or 16 bits")
    # In strips, because converting a large photo at once holds three copies of it.
    rgb, rows = np.empty((image.height, image.width, 3), np.uint8), max(_STRIP_PIXELS // image.width, 1)
    for top in range(0, image.height, rows):
        strip = image.crop((0, top, image.width, min(top + rows, image.height))) if rows < image.height else image
        rgb[top : top + rows] = _from_array(np.asarray(strip if strip.mode in ("RGB", "L") else strip.convert("RGBA")))
    colours = image.info.get("nclx_profile") or {}
    return tone_map(rgb, colours.get("transfer_characteristics", 0), colours.get("color_primaries", 0))


def _deep_colour(image: Image.Image) -> np.ndarray | None:
    """All the bits of a 16-bit colour file, as BGR. Pillow keeps the top 8, of which a 10-bit picture uses two."""
    if not isinstance(image, ImageFile.ImageFile) or not image.tile or not image.fp:
        return None
    # Pillow tells the depth only in how it plans to unpack the pixels.
    if not re.search(r"(RGB[AX]?|LA);16[BLN]|'RGB', 65535", str(image.tile[0][3])):
        return None
    image.fp.seek(0)
    flags = cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH | cv2.IMREAD_IGNORE_ORIENTATION
    return cv2.imdecode(np.frombuffer(image.fp.read(), np.uint8), flags)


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
        array = to_eight_bits(array[:, :, : 1 if array.shape[2] < 3 else 3])
    elif array.dtype != np.uint8:
        raise InputError(
            f"The array holds {array.dtype}, whose range is unclear. Give uint8 (0 to 255) or uint16 (0 to 65535)."
        )
    if array.shape[2] < 3:
        return cv2.cvtColor(np.ascontiguousarray(array[:, :, 0]), cv2.COLOR_GRAY2RGB)
    array = np.ascontiguousarray(array)
    return cv2.cvtColor(array, cv2.COLOR_RGBA2RGB) if array.shape[2] == 4 else array
