"""The files in data/sleap were written by sleap-io 0.9.5, from made-up labels on a clip like `clip`."""

import shutil
from pathlib import Path

import av
import numpy as np
import pytest

from smsnet.core.errors import InputError
from smsnet.datasets import read_dataset, sleap, stored_frames

h5py = pytest.importorskip("h5py")
FILES = Path(__file__).parents[1] / "data/sleap"
FRAME_2 = [[[10, 20], [30, 10], [30, 30]], [[30, 25], [50, 15], [0, 0]]]
CSV = """\
track,frame_idx,instance.score,head.x,head.y,head.score,wing_a.x,wing_a.y,wing_a.score,wing_b.x,wing_b.y,wing_b.score
a,2,nan,10,20,,30,10,,30,30,
b,2,nan,30,25,,50,15,,,,
a,50,0.9,10,20,0.8,30,10,0.8,30,30,0.8
a,190,nan,11,21,,31,11,,31,31,
"""


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    """200 frames, whose red is their number."""
    path = tmp_path_factory.mktemp("clip") / "day1.avi"
    with av.open(str(path), "w") as container:
        stream = container.add_stream("png", rate=25, width=64, height=48, pix_fmt="rgb24")
        for number in range(200):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.full((48, 64, 3), (number, 0, 255), np.uint8))))
        container.mux(stream.encode())
    return path


@pytest.fixture
def project(tmp_path, clip, monkeypatch):
    monkeypatch.setattr(stored_frames, "user_cache_path", lambda *_, **__: tmp_path / "cache")
    folder = shutil.copytree(FILES, tmp_path / "project")
    (folder / "videos").mkdir()
    shutil.copy(clip, folder / "videos")
    (folder / "flies.000_day1.analysis.csv").write_text(CSV)
    return folder


def colours(dataset):
    return [photo.read()[0, 0].tolist() for photo in dataset.photos if len(photo)]


@pytest.mark.parametrize(
    "name", ["", "flies.slp", "flies.pkg.slp", *(f"flies.000_day1.analysis.{e}" for e in ("h5", "csv"))]
)
def test_every_export_gives_the_frames_that_people_labelled(project, name):
    dataset = read_dataset(project / name).train
    assert (dataset.skeleton.names, dataset.model_labelled) == (("head", "wing_a", "wing_b"), False)
    assert colours(dataset) == [[2, 0, 255], [190, 0, 255]]
    assert dataset.photos[0].keypoints.tolist() == FRAME_2
    assert dataset.photos[0].visibility.tolist() == [[2, 2, 2], [2, 2, 0]]
    if not name.endswith("csv"):
        assert (dataset.skeleton.edges, dataset.skeleton.pairs) == (((0, 1),), (("wing_a", "wing_b"),))
        assert dataset.skeleton.can_mirror


def test_a_frame_marked_as_empty_is_a_photo_of_nobody(project):
    assert list(map(len, read_dataset(project / "flies.slp").train.photos)) == [2, 1, 0]


def test_the_first_format_counts_from_the_pixels_corner(project):
    with h5py.File(project / "flies.slp", "a") as file:
        file["metadata"].attrs["format_id"] = 1.0
    assert read_dataset(project / "flies.slp").train.photos[0].keypoints[0, 0].tolist() == [9.5, 19.5]


def test_predictions_alone_are_model_labelled_and_thinned(project, monkeypatch):
    monkeypatch.setattr(sleap, "MOST_PREDICTED_FRAMES", 3)
    rows = [f"a,{number},0.9,10,20,0.8,30,10,1.1,,,0" for number in range(9)]
    (project / "day1.csv").write_text("\n".join([CSV.splitlines()[0], *rows]))
    dataset = read_dataset(project / "day1.csv").train
    assert ([red for red, *_ in colours(dataset)], dataset.model_labelled) == ([0, 3, 6], True)
    assert dataset.photos[0].scores[0] == pytest.approx([0.8, 1, 0])


def test_a_video_that_is_elsewhere_is_named_and_found_with_images(project, tmp_path):
    (project / "videos").rename(tmp_path / "disk")
    with pytest.raises(InputError, match=r"frame 2 of day1\.avi.*--images"):
        read_dataset(project / "flies.slp")
    assert len(colours(read_dataset(project / "flies.slp", tmp_path / "disk").train)) == 2


@pytest.mark.parametrize("share", [0, 0.5])
def test_a_cut_off_file_gets_a_message(project, share):
    whole = (project / "flies.pkg.slp").read_bytes()
    (project / "flies.pkg.slp").write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(InputError, match="or a damaged one"):
        read_dataset(project / "flies.pkg.slp")
