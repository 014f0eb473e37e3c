import io
import struct
import zipfile
import zlib
from contextlib import suppress

import cv2
import numpy as np
import pillow_heif
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps, PngImagePlugin

from smsnet import InputError
from smsnet.media.photos import opened_photo, orientation_of, read_photo

from .clips import as_hdr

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


@pytest.mark.parametrize("gain", [1, 4, 16, 64, 256, 257])
@pytest.mark.parametrize("suffix", [".png", ".tif", ".pnm"])
@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA"])
def test_sixteen_bits_give_the_eight_bit_picture_however_many_are_used(picture, mode, suffix, gain):
    mode = "RGB" if (mode, suffix) == ("RGBA", ".pnm") else mode
    deep = np.asarray(picture.convert(mode)).astype(np.uint16) * gain
    if mode == "RGBA":
        deep[..., 3] = 60_000
    file = cv2.imencode(suffix, deep if mode == "L" else deep[..., [2, 1, 0, 3][: len(mode)]])[1].tobytes()
    for photo in (file, Image.open(io.BytesIO(file)), deep, deep.astype(">u2")):
        np.testing.assert_array_equal(read_photo(photo), picture.convert(mode).convert("RGB"))


def test_a_dead_pixel_does_not_darken_a_twelve_bit_photo(picture):
    deep = np.asarray(picture).astype(np.uint16) * 16
    deep[0, 0] = 65535
    np.testing.assert_array_equal(read_photo(deep)[1:], np.asarray(picture)[1:])


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("orientation", [1, 3, 6, 7])
def test_a_deep_tiff_is_turned_exactly_once(picture, orientation, compression):
    def tiff(pixels):
        file = io.BytesIO()
        tifffile.imwrite(file, pixels, compression=compression, extratags=[(0x0112, "H", 1, orientation)])
        return file

    rgb = np.asarray(picture)
    np.testing.assert_array_equal(read_photo(tiff(rgb.astype(np.uint16) * 16)), read_photo(tiff(rgb)))


@pytest.mark.parametrize("transfer", [16, 18], ids=["PQ", "HLG"])
def test_an_hdr_photo_looks_like_its_sdr_copy(picture, transfer):
    signal = (as_hdr(np.asarray(picture), transfer) * 65535).astype("<u2")
    file = io.BytesIO()
    tags = {"color_primaries": 9, "transfer_characteristics": transfer, "matrix_coefficients": 9, "full_range_flag": 1}
    pillow_heif.encode("RGB;16", picture.size, signal.tobytes(), file, quality=-1, chroma=444, **tags)
    assert_same_picture(read_photo(file), picture)


@pytest.mark.filterwarnings("ignore:.*(EXIF|Truncated File)")
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "HEIF", "AVIF"])
@pytest.mark.parametrize("damage", [b"not TIFF", b"MM\0*\xff\xff\xff\xff", b"MM\0*\0\0\0\x08\xff\xff\x01\x12\0\x02"])
def test_a_photo_with_damaged_exif_is_upright(picture, kind, damage):
    if (kind, damage) == ("AVIF", b"not TIFF"):
        damage = b"MM\0*...."  # libavif refuses a block with no TIFF header, and says so.
    exif = Image.Exif()
    exif[0x010F] = "a maker of cameras"
    whole, block = saved(picture, kind, exif=exif.tobytes()), exif.tobytes()[6:]
    assert whole.count(block) == 1
    files = [whole.replace(block, damage + block[len(damage) :])]
    if kind == "PNG":  # Also with a checksum that is right for the damaged block.
        files.append(saved(picture, kind, exif=damage))
    for file in files:
        np.testing.assert_array_equal(read_photo(file), read_photo(whole))
        with opened_photo(file) as image:
            assert orientation_of(image) == 1


def test_a_png_with_a_huge_note_keeps_its_orientation(picture):
    notes, exif = PngImagePlugin.PngInfo(), Image.Exif()
    notes.add_text("XML:com.adobe.xmp", " " * 2_000_000, zip=True)
    exif[0x0112] = 3
    np.testing.assert_array_equal(read_photo(saved(picture, "PNG", pnginfo=notes, exif=exif)), picture.rotate(180))


def test_an_open_file_is_read_whole_and_left_open(picture, tmp_path):
    class Download:
        def read(self):
            return saved(picture, "PNG")

    just_written = io.BytesIO()
    picture.save(just_written, "PNG")
    picture.save(path := tmp_path / "a.png")
    with zipfile.ZipFile(io.BytesIO(), "w") as archive, path.open("rb") as opened:
        archive.write(path, "a.png")
        for file in (opened, opened, just_written, archive.open("a.png"), Download()):
            np.testing.assert_array_equal(read_photo(file), picture)
    with pytest.raises(InputError, match=r"a\.png: it is closed"):
        read_photo(opened)
    with path.open() as text, pytest.raises(InputError, match="open as text"):
        read_photo(text)


def test_bgr_is_for_arrays_alone(picture):
    rgb = np.asarray(picture)
    for photo in (rgb[..., ::-1], cv2.cvtColor(rgb, cv2.COLOR_RGB2BGRA), saved(picture, "PNG"), picture):
        np.testing.assert_array_equal(read_photo(photo, bgr=True), rgb)
