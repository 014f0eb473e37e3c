"""Small clips made for a test, and ways to tell what was read from them."""

from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from smsnet.core.errors import InputError

COLOURS = np.array([[[220, 30, 30], [30, 200, 30]], [[30, 30, 220], [230, 230, 230]]], np.uint8)


def quarters(width=64, height=48):
    return cv2.resize(COLOURS, (width, height), interpolation=cv2.INTER_NEAREST)


def corners(image):
    height, width = image.shape[:2]
    return image[[height // 4, -height // 4]][:, [width // 4, -width // 4]].astype(int)


def numbered(count):
    """Textured frames whose top rows give their number."""
    frames = np.random.default_rng(0).integers(0, 255, (48, 64, 3), np.uint8)[None].repeat(count, 0)
    for number, frame in enumerate(frames):
        frame[:] = np.roll(frame, number, 1)
        frame[:16] = 255 * np.unpackbits(np.uint8(number)).repeat(8)[:, None]
    return frames


def number_of(image):
    return np.packbits(image[4, 4::8, 1] > 127).item()


def write(path, frames, codec="libx264", pixels="yuv420p", milliseconds=None, setup=None, sound=0, rate=25, **options):
    with av.open(str(path), "w", options={"movflags": "faststart"} if path.suffix == ".mp4" else {}) as file:
        first = frames[0]
        height, width = first.shape[:2] if isinstance(first, np.ndarray) else (first.height, first.width)
        stream = file.add_stream(codec, rate, options, height=height, width=width, pix_fmt=pixels)
        if milliseconds:
            stream.codec_context.time_base = Fraction(1, 1000)
        if setup:
            setup(stream)
        if sound:
            audio = file.add_stream("aac", 8000, layout="mono")
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * sound), np.float32), "fltp", "mono")
            silence.sample_rate, silence.pts = 8000, 0
            file.mux([*audio.encode(silence), *audio.encode()])
        for number, pixels_of_frame in enumerate(frames):
            frame = pixels_of_frame
            if isinstance(frame, np.ndarray):
                frame = av.VideoFrame.from_ndarray(frame, "rgb24")
            frame.pts, frame.time_base = (
                (milliseconds[number], Fraction(1, 1000)) if milliseconds else (number, 1 / Fraction(rate))
            )
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return path


def read_until_error(video):
    pictures = []
    with pytest.raises(InputError) as error:
        for picture in video:
            pictures.append(picture)
    return pictures, str(error.value)


def assert_same_pictures(found, expected):
    assert [each[:2] for each in found] == [each[:2] for each in expected]
    assert all(np.array_equal(a.image, b.image) for a, b in zip(found, expected, strict=True))


def as_hdr(sdr, transfer):
    """BT.2020 R'G'B' in 0..1, with white at 203 nits, by the encoding equations of ITU-R BT.2087 and BT.2100."""
    to_bt2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
    light = (sdr / 255) ** 2.4 @ to_bt2020.T
    if transfer == 16:
        root = (light * 203 / 10_000) ** (2610 / 16384)
        return ((3424 / 4096 + 2413 / 128 * root) / (1 + 2392 / 128 * root)) ** (2523 / 32)
    if transfer == 18:
        scene = (light * 203 / 1000) ** (1 / 1.2)
        upper = 0.17883277 * np.log(np.maximum(12 * scene, 1) - 0.28466892) + 0.55991073
        return np.where(scene <= 1 / 12, np.sqrt(3 * scene), upper)
    return light ** (1 / 2.4)
