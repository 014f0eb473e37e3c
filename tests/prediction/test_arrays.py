import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import smsnet
from smsnet.core.poses import Poses
from smsnet.core.skeleton import COCO, MPII
from smsnet.formats import arrays
from smsnet.formats.results import Result, Subject
from smsnet.formats.table import CsvWriter


def test_nothing_and_nobody_keep_their_shapes(people):
    assert smsnet.to_arrays([])["keypoints"].shape == (0, 0, 17, 2)
    assert smsnet.to_arrays([Poses.empty(MPII)] * 3)["keypoints"].shape == (3, 0, 16, 2)
    assert smsnet.to_dataframe(people()).columns.tolist() == smsnet.to_dataframe(people(1)).columns.tolist()


def test_each_person_has_a_column(people):
    frames = (smsnet.Frame(5 + t, t / 10, None, each) for t, each in enumerate([people(7), people(), people(2, 7)]))
    found = smsnet.to_arrays(frames)
    assert found["ids"].tolist() == [[-1, 7], [-1, -1], [2, 7]]
    assert (found["frames"].tolist(), found["times"].tolist()) == ([5, 6, 7], [0, 0.1, 0.2])
    np.testing.assert_array_equal(found["keypoints"][:, :, 0, 0], [[np.nan, 1300], [np.nan, np.nan], [300, 1300]])
    np.testing.assert_allclose(found["scores"][:, 1, 0], [0.9, 0, 0.9])
    assert found["names"].tolist() == list(COCO.names)


def test_one_picture_is_not_taken_for_a_list_of_its_people(people):
    assert smsnet.to_arrays(people(1, 2))["keypoints"].shape == (1, 2, 17, 2)


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(1, 9)), min_size=1, max_size=12))
def test_in_a_crowd_columns_are_shared_but_nobody_is_lost_or_moved(people, stays):
    frames = [people(*(i for i, (first, length) in enumerate(stays, 1) if 0 <= t - first < length)) for t in range(40)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(arrays, "OWN_COLUMNS", 3)
        ids = smsnet.to_arrays(frames)["ids"]
    assert [sorted(row[row > 0]) for row in ids] == [each.ids.tolist() for each in frames]
    assert all(len(set(np.nonzero(ids == person)[1])) == 1 for person in range(1, len(stays) + 1))
    assert ids.shape[1] <= max(3, *map(len, frames))


def test_the_data_frame_is_the_csv(people, tmp_path):
    results = [Result("a.mp4", people(1, 3, unsure=["left_knee"]), 4, 0.4), Result("a.mp4", people(3), 5, 0.5)]
    writer = CsvWriter(tmp_path / "a.csv", Subject(["a.mp4"], COCO, 10))
    for result in results:
        writer.write(result)
    table = pd.read_csv(tmp_path / "a.csv").drop(columns="version")
    pd.testing.assert_frame_equal(smsnet.to_dataframe(results), table, check_dtype=False, atol=0.05)


@pytest.mark.parametrize("convert", [smsnet.to_arrays, smsnet.to_dataframe])
def test_what_cannot_be_converted_says_why(people, convert):
    for pictures, cause in [
        ("a.jsonl", "read_results"),
        ([people(1), Poses.empty(MPII)], "skeleton"),
        (people(1, 1), "ids"),
    ]:
        with pytest.raises(smsnet.InputError, match=cause):
            convert(pictures)


def test_a_damaged_or_pickled_npz_is_refused(tmp_path):
    np.savez(tmp_path / "a.npz", version=1, ids=np.array([{}]))
    (tmp_path / "b.npz").write_bytes((tmp_path / "a.npz").read_bytes()[:100])
    for name, cause in [("a.npz", "Object arrays"), ("b.npz", "cut off")]:
        with pytest.raises(smsnet.InputError, match=cause):
            smsnet.read_results(tmp_path / name)
