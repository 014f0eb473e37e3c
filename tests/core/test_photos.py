import io
import struct
import zlib
from contextlib import suppress

import cv2
import numpy as np
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from smsnet import InputError
from smsnet.media.photos import read_photo

pillow_heif.register_heif_opener()


@pytest.fixture(scope="module")
def picture(astronaut):
    return Image.fromarray(astronaut[:384:4, ::4])


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def assert_same_picture(found, expected):
    assert (found.shape, found.dtype) == (np.shape(expected), np.uint8)
    assert np.abs(found.astype(int) - expected).mean() < 4


@pytest.mark.parametrize("kind", ["JPEG", "HEIF", "PNG", "TIFF", "WEBP", "AVIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_the_orientation_tag_is_applied_exactly_once(picture, kind, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    tagged = picture.copy()
    tagged.info["exif"] = exif.tobytes()
    file = saved(tagged, kind, exif=exif.tobytes(), quality=98) if kind != "TIFF" else saved(picture, kind, exif=exif)
    upright = np.asarray(ImageOps.exif_transpose(tagged))
    for photo in (file, Image.open(io.BytesIO(file))):
        assert np.abs(read_photo(photo).astype(int) - upright).mean() < 8


@pytest.mark.parametrize(
    ("mode", "kind"), [("L", "PNG"), ("LA", "PNG"), ("P", "GIF"), ("RGBA", "PNG"), ("CMYK", "JPEG"), ("1", "BMP")]
)
def test_colour_modes_become_rgb(picture, mode, kind):
    converted = picture.convert(mode)
    assert_same_picture(read_photo(saved(converted, kind, quality=98)), np.asarray(converted.convert("RGB")))


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_sixteen_bits_are_scaled(picture, mode, suffix):
    deep = np.asarray(picture.convert(mode)).astype(np.uint16) * 257
    file = cv2.imencode(suffix, deep[..., ::-1] if mode == "RGB" else deep)[1].tobytes()
    for photo in (file, deep, deep.astype(">u2"), deep // 257):
        assert_same_picture(read_photo(photo), np.asarray(picture.convert(mode).convert("RGB")))


def test_arrays_may_be_rgba_or_strided(picture):
    rgb = np.asarray(picture)
    for array in (np.asarray(picture.convert("RGBA")), np.asfortranarray(rgb), rgb[..., ::-1].copy()[..., ::-1]):
        np.testing.assert_array_equal(read_photo(array), rgb)


def test_a_large_photo_is_read_whole(picture, tmp_path):
    large, path = picture.resize((1500, 1400)), tmp_path / "été 照片.BMP"
    large.save(path)
    np.testing.assert_array_equal(read_photo(path), np.asarray(large))


@pytest.mark.parametrize(
    ("photo", "cause"),
    [
        (np.zeros((3, 20, 20), np.uint8), "channels last"),
        (np.zeros((1, 20, 20, 3), np.uint8), "shape"),
        (np.zeros((0, 20, 3), np.uint8), "20x0"),
        (np.zeros((20, 20, 3), np.float32), "float32"),
        (np.broadcast_to(np.uint8(0), (30_000, 30_000, 3)), "500,000,000"),
        (None, "NoneType"),
        (b"", "not a photo"),
        ("missing.jpg", "missing.jpg: No such file"),
    ],
)
def test_what_is_no_picture_is_refused_with_its_cause(photo, cause):
    with pytest.raises(InputError, match=cause):
        read_photo(photo)


def test_the_pixel_limit_is_checked_from_the_header(picture):
    file = bytearray(saved(picture, "PNG"))
    file[16:24] = struct.pack(">II", 60_000, 60_000)
    file[29:33] = struct.pack(">I", zlib.crc32(file[12:29]))
    with pytest.raises(InputError, match="60000x60000"):
        read_photo(bytes(file))


def test_a_truncated_photo_is_not_passed_off_as_whole(picture):
    with pytest.raises(InputError, match="truncated"):
        read_photo(saved(picture, "JPEG")[:2000])


@pytest.mark.filterwarnings("ignore")
@given(st.sampled_from(["JPEG", "PNG", "WEBP", "GIF"]), st.dictionaries(st.integers(30, 400), st.integers(0, 255)))
def test_a_damaged_photo_gives_a_picture_or_a_message(picture, kind, changes):
    file = bytearray(saved(picture, kind))
    for place, value in changes.items():
        file[place] = value
    file[160:170] = saved(picture, kind)[160:170]  # a JPEG's size, which would only make the test slow
    with suppress(InputError):
        assert read_photo(bytes(file)).shape[2] == 3
