import numpy as np
import pytest

from smsnet.core.errors import InputError
from smsnet.datasets import read_dataset, read_for_evaluation

ONE_ANIMAL = """\
scorer,me,me,me,me,me,me
bodyparts,tail,tail,leftear,leftear,rightear,rightear
coords,x,y,x,y,x,y
labeled-data/{video}/img0.png,20.5,50,120.5,40,120.5,60
labeled-data\\{video}\\img1.png,30,50,,,130,60
labeled-data/{video}/img2.png,,,,,,
"""
TWO_ANIMALS = """\
scorer,,,me,me,me,me,me,me,me,me,me,me
individuals,,,a,a,a,a,b,b,b,b,single,single
bodyparts,,,no,no,tail,tail,no,no,tail,tail,corner,corner
coords,,,x,y,x,y,x,y,x,y,x,y
labeled-data,{video},img0.png,20,20,60,20,120,70,160,70,1,1
labeled-data,{video},img1.png,,,,,120,70,160,70,1,1
"""
CONFIG = "scorer: me\nbodyparts: [leftear, rightear, tail]\nskeleton: [[leftear, tail], [gone, tail]]\n"
FIRST = [[[120.5, 40], [120.5, 60], [20.5, 50]]]


@pytest.fixture
def project(tmp_path, save_photo):
    def save(table=ONE_ANIMAL, config=CONFIG, videos=("v1",), encoding="utf-8"):
        (tmp_path / "config.yaml").write_text(config)
        for video in videos:
            folder = tmp_path / "labeled-data" / video
            for number in range(3):
                save_photo(folder / f"img{number}.png")
            (folder / "CollectedData_me.csv").write_text(table.format(video=video), encoding)
            (folder / "CollectedData_me.h5").write_bytes(b"never opened")
        return tmp_path

    return save


@pytest.mark.parametrize("way", ["", "config.yaml", "labeled-data/v1", "labeled-data/v1/CollectedData_me.csv"])
def test_a_project_is_read_in_the_configs_order_with_room_around_the_joints(project, way):
    dataset = read_dataset(project() / way).train
    assert dataset.skeleton.names == ("leftear", "rightear", "tail")
    assert (dataset.skeleton.edges, dataset.skeleton.mirror) == (((0, 2),), (1, 0, 2))
    first, second = dataset.photos
    assert first.keypoints.tolist() == FIRST
    margin = 0.15 * np.hypot(100, 20)
    np.testing.assert_allclose(first.boxes, [[21 - margin, 40.5 - margin, 121 + margin, 60.5 + margin]])
    assert second.visibility.tolist() == [[0, 2, 2]]
    assert "1 frame with no label left out" in dataset.notes[0]


@pytest.mark.parametrize(
    ("table", "encoding"),
    [
        (ONE_ANIMAL.replace(",", ";").replace(".5", ",5"), "utf-8-sig"),
        (ONE_ANIMAL.replace(",", "\t").replace("\n", "\r\n\r\n"), "utf-8"),
        ("Mice, day 2\n" + ONE_ANIMAL.replace(",,,130", ",NaN,NaN,130"), "utf-8"),
    ],
)
def test_a_table_that_a_spreadsheet_saved_reads_the_same(project, table, encoding):
    assert read_dataset(project(table, encoding=encoding)).train.photos[0].keypoints.tolist() == FIRST


def test_several_animals_are_subjects_and_the_scenery_is_not(project):
    config = "scorer: me\nbodyparts: MULTI!\nmultianimalbodyparts: [no, tail]\nuniquebodyparts: [corner]\n"
    dataset = read_dataset(project(TWO_ANIMALS, config) / "config.yaml").train
    assert dataset.skeleton.names == ("no", "tail")
    assert [photo.keypoints[:, 0].tolist() for photo in dataset.photos] == [[[20, 20], [120, 70]], [[120, 70]]]
    assert "corner left out" in dataset.notes[0]


def test_a_frame_is_never_taken_from_another_video(project):
    root = project(videos=("v1", "v2"))
    (root / "labeled-data/v1/img0.png").unlink()
    (root / "labeled-data/v2").rename(root / "labeled-data/renamed")
    dataset = read_dataset(root).train
    found = [photo.path.relative_to(root / "labeled-data").as_posix() for photo in dataset.photos]
    assert found == ["renamed/img0.png", "renamed/img1.png", "v1/img1.png"]
    assert dataset.missing == ("labeled-data/v1/img0.png",)


def test_eval_takes_the_photos_that_training_holds_out(project):
    root = project()
    held = read_dataset(root).train.hold_out().validation
    assert [photo.path for photo in read_for_evaluation(root).photos] == [photo.path for photo in held.photos]
    assert len(held) == 1


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("120.5,40", "12o,40", "line 4: '12o' is not a number"),
        ("120.5,60\n", "120.5\n", "line 4: only 6 cells"),
        ("120.5", "920.5", "2 of the 5 joints lie outside their photos"),
        ("labeled-data/{video}/img0.png", "0", "a model's results and not labels"),
        ("coords", "other", "not a table of DeepLabCut's"),
    ],
)
def test_a_fault_names_its_place(project, old, new, message):
    with pytest.raises(InputError, match=message):
        read_dataset(project(ONE_ANIMAL.replace(old, new)))


def test_a_table_saved_only_as_h5_is_named_with_the_cure(project):
    root = project()
    (root / "labeled-data/v1/CollectedData_me.csv").unlink()
    with pytest.raises(InputError, match=r"CollectedData_me\.h5 has no \.csv beside it"):
        read_dataset(root)
