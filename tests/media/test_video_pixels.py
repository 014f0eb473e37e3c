from fractions import Fraction

import av
import numpy as np
import pytest

from smsnet.media.filters import FilterChain
from smsnet.media.video import Video, probe

from .clips import COLOURS, as_hdr, assert_same_pictures, corners, quarters, read_until_error, write

writes_rotation = pytest.mark.skipif(
    not hasattr(av.VideoStream, "set_display_rotation"), reason="this PyAV cannot write a rotation"
)


@writes_rotation
@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_display_matrix_is_applied_once(tmp_path, turns, mirrored):
    path = write(
        tmp_path / "phone.mp4", [quarters()] * 2, setup=lambda s: s.set_display_rotation(90 * turns, hflip=mirrored)
    )
    expected = np.rot90(quarters(), turns)[:, :: -1 if mirrored else 1]
    for picture in Video(path):
        assert picture.image.shape == expected.shape == (probe(path).height, probe(path).width, 3)
        assert np.abs(corners(picture.image) - corners(expected)).max() < 8


@pytest.mark.parametrize(
    ("name", "codec", "pixels", "size", "options"),
    [
        ("odd.webm", "libvpx-vp9", "yuv420p", (65, 47), {}),
        ("hevc.mp4", "libx265", "yuv420p10le", (64, 64), {"x265-params": "log-level=none"}),
        ("full-range.avi", "mjpeg", "yuvj420p", (64, 48), {}),
    ],
)
def test_one_frame_of_any_codec_has_its_size_and_colours(tmp_path, name, codec, pixels, size, options):
    (picture,) = Video(write(tmp_path / name, [quarters(*size)], codec, pixels, **options))
    assert picture.image.shape == (*size[::-1], 3) and picture.image.flags.c_contiguous
    assert np.abs(corners(picture.image) - COLOURS).max() < 8


def test_colour_matrix_and_range_tags_are_obeyed(tmp_path):
    def tag(stream):
        stream.codec_context.colorspace, stream.codec_context.color_range = 1, 2

    rgb = quarters().astype(float)
    luma = rgb @ [0.2126, 0.7152, 0.0722]
    planes = np.stack([luma, (rgb[..., 2] - luma) / 1.8556 + 128, (rgb[..., 0] - luma) / 1.5748 + 128])
    frame = av.VideoFrame.from_ndarray(planes.round().astype(np.uint8), "yuv444p")
    frame.colorspace, frame.color_range = 1, 2
    with av.open(str(tmp_path / "hd.mp4"), "w") as file:
        stream = file.add_stream("libx264", 25, width=64, height=48, pix_fmt="yuv444p")
        tag(stream)
        file.mux([*stream.encode(frame), *stream.encode()])
    (picture,) = Video(tmp_path / "hd.mp4")
    assert np.abs(corners(picture.image) - COLOURS).max() < 5


@writes_rotation
def test_non_square_pixels_are_stretched_before_the_turn(tmp_path):
    def setup(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(3, 2)
        stream.set_display_rotation(90)

    (picture,) = Video(write(tmp_path / "wide.mp4", [quarters()], setup=setup))
    assert picture.image.shape == (96, 48, 3)


def test_joined_recordings_keep_one_size_and_a_rising_clock(tmp_path):
    parts = [write(tmp_path / f"{w}.ts", [quarters(w, h)] * 15) for w, h in [(64, 48), (128, 96)]]
    (tmp_path / "both.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    pictures = list(Video(tmp_path / "both.ts"))
    assert [each.time for each in pictures] == pytest.approx(np.arange(30) / 25)
    assert all(each.image.shape == (48, 64, 3) for each in pictures)
    assert np.abs(corners(pictures[-1].image) - COLOURS).max() < 8


def tagged(path, planes, pixels="yuv444p", codec="libx264", **tags):
    """A lossless clip of one frame, whose three planes are stored as they are."""

    def tag(stream):
        for name, value in tags.items():
            setattr(stream.codec_context, name, value)

    frame = av.VideoFrame(*planes.shape[:0:-1], pixels)
    for plane, values in zip(frame.planes, planes, strict=True):
        plane.update(values.round().astype(np.uint8 if pixels == "yuv444p" else "<u2").tobytes())
    options = {"qp": "0"} if codec == "libx264" else {}
    return write(path, [frame], codec, pixels, setup=tag, **options)


def ycbcr(signal, red, blue, bits=8):
    """Planes of limited range, from R'G'B' in 0..1 and the weights of red and blue in luma."""
    luma = signal @ [red, 1 - red - blue, blue]
    cb, cr = (signal[..., 2] - luma) / (2 - 2 * blue), (signal[..., 0] - luma) / (2 - 2 * red)
    return np.stack([16 + 219 * luma, 128 + 224 * cb, 128 + 224 * cr]) * 2 ** (bits - 8)


@pytest.mark.parametrize("full_range", [False, True])
def test_ycgco_has_its_true_colours(tmp_path, full_range):
    red, green, blue = quarters().transpose(2, 0, 1) / 255
    planes = np.stack([(red + 2 * green + blue) / 4, (2 * green - red - blue) / 4, (red - blue) / 2])
    gain, offset = ([255] * 3, [0, 128, 128]) if full_range else ([219, 224, 224], [16, 128, 128])
    planes = (planes.T * gain + offset).T
    (picture,) = Video(tagged(tmp_path / "a.mp4", planes, colorspace=8, color_range=1 + full_range))
    assert np.abs(corners(picture.image) - COLOURS).max() < 5


@pytest.mark.parametrize(
    ("tag", "values", "refused"),
    [("colorspace", range(1, 15), range(10, 15)), ("color_trc", range(19), ()), ("color_primaries", range(13), ())],
)
def test_every_colour_tag_is_read_or_named(tmp_path, tag, values, refused):
    grey = ycbcr(np.full((48, 64, 3), 0.5), 0.299, 0.114)
    for value in values:
        video = Video(tagged(tmp_path / "a.mp4", grey, **{tag: value}))
        if value in refused:
            assert f"a.mp4: its colour matrix, number {value}" in read_until_error(video)[1]
        elif (tag, value) not in [("color_trc", 16), ("color_trc", 18)]:
            assert np.abs(next(iter(video)).image - 127.5).max() < 3


@pytest.mark.parametrize("transfer", [16, 18, 14], ids=["PQ", "HLG", "wide gamut"])
def test_hdr_looks_like_its_sdr_copy(tmp_path, astronaut, transfer):
    sdr = astronaut[::4, ::4]
    planes = ycbcr(as_hdr(sdr, transfer), 0.2627, 0.0593, bits=10)
    path = tagged(tmp_path / "a.mp4", planes, "yuv444p10le", colorspace=9, color_primaries=9, color_trc=transfer)
    (picture,) = Video(path)
    # HDR is tone-mapped from 8 bits, each step of which is up to three of SDR's. Left as it is, it is 8 to 30 off.
    assert np.abs(picture.image.astype(int) - sdr).mean() < 3


@pytest.mark.parametrize("bits", [10, 12, 16])
def test_a_scientific_cameras_bits_are_spread(tmp_path, bits):
    grey = quarters()[..., 1]
    (picture,) = Video(tagged(tmp_path / "a.mkv", grey[None] * 2.0 ** (bits - 8), "gray16le", "ffv1"))
    assert np.abs(picture.image.astype(int) - grey[..., None]).max() <= 1


def moving_bar(time, width=64):
    image = np.full((48, width, 3), 30, np.uint8)
    image[:, round(8 * time) % 48 :][:, :12] = 220
    return image


def woven(number, top_first=True, width=64):
    """Every second line is from half a frame later."""
    image = moving_bar(number, width)
    image[top_first::2] = moving_bar(number + 0.5, width)[top_first::2]
    mark = FilterChain((width, 48, "rgb24"), f"setfield={'tff' if top_first else 'bff'}")
    (frame,) = mark(av.VideoFrame.from_ndarray(image))
    frame.color_range, frame.colorspace = 0, 2  # Unspecified, or the encoder would be given full-range values.
    return frame


@pytest.mark.parametrize(
    ("name", "codec", "options", "top_first"),
    [
        ("a.mp4", "libx264", {"x264-params": "tff=1:keyint=5:qp=5"}, True),
        ("a.mts", "libx264", {"x264-params": "bff=1:keyint=5:qp=5"}, False),
        ("a.mpg", "mpeg2video", {"flags": "+ildct+ilme", "qmax": "2"}, False),
    ],
)
def test_interlaced_frames_show_one_moment(tmp_path, name, codec, options, top_first):
    path = write(tmp_path / name, [woven(number, top_first) for number in range(30)], codec, **options)
    whole = list(Video(path))
    assert [each.number for each in whole] == list(range(30))
    assert [each.time for each in whole] == pytest.approx(np.arange(30) / 25)
    combed = np.abs(woven(1).to_ndarray(format="rgb24").astype(int) - moving_bar(1)).mean()
    assert np.mean([np.abs(each.image.astype(int) - moving_bar(each.number)) for each in whole]) < combed / 4
    assert_same_pictures(list(Video(path, start=whole[20].time, stride=2)), whole[20::2])


def test_interlacing_that_lost_its_mark_is_found_and_sharp_frames_are_kept(tmp_path, astronaut):
    frames = [np.tile(woven(1).to_ndarray(), (2, 1, 1)), astronaut[:384:4, 128:384:4].copy()]
    first, second = Video(write(tmp_path / "a.mkv", frames, "ffv1", "bgr0"))
    np.testing.assert_array_equal(first.image[:48], moving_bar(1))
    np.testing.assert_array_equal(second.image, frames[1])


def test_interlacing_may_start_and_change_size_within_a_clip(tmp_path):
    parts = [
        write(tmp_path / "0.ts", [moving_bar(number) for number in range(5)]),
        *(
            write(tmp_path / f"{w}.ts", [woven(number, width=w) for number in range(5)], **{"x264-params": "tff=1"})
            for w in (64, 96)
        ),
    ]
    (tmp_path / "all.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    pictures = list(Video(tmp_path / "all.ts"))
    assert [each.number for each in pictures] == list(range(15))
    assert np.abs(pictures[7].image.astype(int) - moving_bar(2)).mean() < 4


def test_drawing_on_a_frame_does_not_spoil_the_next(tmp_path):
    for picture in Video(
        write(tmp_path / "screen.mov", [quarters()] * 2 + [quarters()[::-1].copy()], "qtrle", "rgb24")
    ):
        assert picture.image.min() == COLOURS.min()
        picture.image[:] = 0
