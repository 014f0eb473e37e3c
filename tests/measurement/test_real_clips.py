"""The whole way from a clip. Bounds are the product's promises, and not recorded outputs."""

import json
import pickle
import pickletools

import av
import numpy as np
import pytest
from PIL import Image

import smsnet
from smsnet.measurement import measuring_estimator
from smsnet.media.video import Video


@pytest.fixture(scope="module")
def measuring():
    return measuring_estimator(threads=1)


def write_clip(path, images, fps=10):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as clip:
        stream = clip.add_stream(
            "libx264", fps, {"preset": "ultrafast"}, width=images[0].shape[1], height=images[0].shape[0]
        )
        for frame in [*(av.VideoFrame.from_ndarray(np.array(image)) for image in images), None]:
            clip.mux(stream.encode(frame))
    return path


def test_the_walker_and_her_mirror_image(shared, measuring):
    clip = shared / "data/videos/sports.mp4"
    # The lower half holds only her, which halves the time.
    frames = [each.image[450:, 300:1500] for each in Video(clip, start=90 / 30, end=160 / 30)]
    motion, mirrored = (
        smsnet.measure(each, 1.65, estimator=measuring) for each in (frames, [frame[:, ::-1] for frame in frames])
    )
    assert motion.angles["left_hip_flexion"][116 - 90] > 10
    assert motion.angles["left_hip_flexion"][138 - 90] < -10
    for side, other in (("left", "right"), ("right", "left")):
        for kind in ("hip_flexion", "knee_flexion"):
            assert np.nanmean((motion.angles[f"{side}_{kind}"] - mirrored.angles[f"{other}_{kind}"]) ** 2) < 3**2
    # In the pictures, her heels land at frames 115 and 134, give or take one.
    strikes = {round(90 + 30 * each.heel_strike): each.side for each in motion.gait.strides}
    assert [side for frame, side in strikes.items() if min(abs(frame - 115), abs(frame - 134)) <= 2] == [
        "left",
        "right",
    ]


def test_the_command_on_someone_seen_from_the_waist_up(astronaut, tmp_path, run_smsnet):
    clip = write_clip(tmp_path / "a b.mp4", [astronaut[::2, ::2]] * 12)
    result = run_smsnet(
        "measure", clip, "--height", 1.7, "--angle", "left_eye,nose,right_eye", "--threads", 1, "--json"
    )
    summary = json.loads(result.stdout)
    assert list(summary["angles"]) == ["left_eye-nose-right_eye"]
    assert {"left_knee_flexion", "metres", "steps"} <= summary["left_out"].keys()
    folder = tmp_path / summary["folder"]
    assert {each.name for each in folder.iterdir()} == {
        "report.html",
        "people.png",
        "summary.json",
        "a b.csv",
        "a b.mp4",
    }
    assert len(list(Video(folder / "a b.mp4"))) == 12
    assert Image.open(folder / "people.png").height > 240


def test_nobody_is_an_error_that_names_the_clip(tmp_path, measuring):
    clip = write_clip(tmp_path / "empty.mp4", [np.full((64, 64, 3), 128, np.uint8)] * 6)
    with pytest.raises(smsnet.InputError, match=r"empty\.mp4: nobody"):
        smsnet.measure(clip, estimator=measuring)


def test_slow_motion_takes_its_true_clock(astronaut, tmp_path, measuring):
    clip = write_clip(tmp_path / "slow.mp4", [astronaut[::2, ::2]] * 10, fps=5)
    np.testing.assert_allclose(smsnet.measure(clip, fps=20, estimator=measuring).times, np.arange(10) / 20)


def test_arrays_for_action_recognition(astronaut, tmp_path, run_smsnet):
    for name in ("train/wave/a.mp4", "train/nod/a.mp4", "val/wave/b.mp4"):
        write_clip(tmp_path / "clips" / name, [astronaut[::2, ::2][:, :240]] * 3)
    (tmp_path / "clips/train/nod/broken.mp4").write_text("no clip")
    result = run_smsnet("actions", "clips", "--threads", 1)
    assert result.returncode == 1 and "broken.mp4" in result.stderr
    content = (tmp_path / "actions.pkl").read_bytes()
    assert not any("_core" in str(value) for _, value, _ in pickletools.genops(content))  # NumPy 1 has no such module.
    data = pickle.loads(content)
    assert (data["split"]["train"], data["split"]["val"]) == (["train/nod/a", "train/wave/a"], ["val/wave/b"])
    assert [data["labels"][each["label"]] for each in data["annotations"]] == ["nod", "wave", "wave"]
    first = data["annotations"][0]
    assert (first["keypoint"].shape, first["keypoint_score"].shape) == ((1, 3, 17, 2), (1, 3, 17))
    assert (first["total_frames"], first["img_shape"]) == (3, (256, 240))
    np.testing.assert_allclose(first["keypoint"][0, 0, 0], (112, 62), atol=6)  # Her nose
