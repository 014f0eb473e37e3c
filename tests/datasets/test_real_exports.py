"""Made-up files, each with the trait of a real export or public data set."""

import json

import numpy as np
import pytest

from smsnet.core.errors import InputError
from smsnet.core.skeleton import COCO
from smsnet.datasets import NOT_IN_SET, read_dataset, read_for_evaluation

FEET = ("left_big_toe", "left_small_toe", "left_heel", "right_big_toe", "right_small_toe", "right_heel")


def joints(count, flag=2):
    return [value for joint in range(count) for value in (20 + joint % 70, 30 + joint % 40, flag)]


@pytest.fixture
def people(document):
    document["categories"] = [{"id": 1, "name": "person", "keypoints": list(COCO.names)}]
    for annotation in document["annotations"]:
        annotation["keypoints"] = joints(17)
    return document


@pytest.fixture
def yolo(tmp_path, save_photo):
    def save(splits, line="0 0.5 0.5 0.8 0.8 0.3 0.3 2 0.7 0.7 2"):
        for split in splits:
            (tmp_path / split / "labels").mkdir(parents=True)
            for name in "abc":
                save_photo(tmp_path / split / f"images/{name}.jpg")
                (tmp_path / split / f"labels/{name}.txt").write_text(line)
        places = "train: ../train/images\nval: ../valid/images\ntest: ../test/images\n"
        (tmp_path / "data.yaml").write_text(places + "kpt_shape: [2, 3]\nnode_names: [head, tail]\n")
        return tmp_path

    return save


@pytest.mark.parametrize("box", [[20, 30, 80, 40], [19.6, 29.5, 81, 41]])
def test_a_box_that_is_just_the_joints_extent_is_widened_and_a_drawn_one_is_not(document, save_set, box):
    document["annotations"][0] |= {"bbox": box, "area": box[2] * box[3]}
    dataset = read_dataset(save_set(document)).train
    assert [photo.boxes.tolist() for photo in dataset.photos] == [[[12, 26, 108, 74]], [[10, 20, 110, 80]]]
    assert [photo.areas[0] for photo in dataset.photos] == pytest.approx([0.53 * 96 * 48, 3000])
    assert "1 box widened" in dataset.notes[0]


def test_tight_boxes_are_widened_in_yolo_too(yolo):
    photo = read_dataset(yolo(["train"], "0 0.5 0.5 0.4 0.4 0.3 0.3 2 0.7 0.7 2")).train.photos[0]
    np.testing.assert_allclose(photo.boxes, [[52, 26, 148, 74]])


def test_coco_wholebody_has_133_joints_and_an_invalid_part_is_unknown(people, save_set):
    parts = {"foot": 6, "face": 68, "lefthand": 21, "righthand": 21}
    for annotation in people["annotations"]:
        for part, count in parts.items():
            annotation |= {f"{part}_kpts": joints(count, 0.7), f"{part}_valid": True}
    people["annotations"][1]["face_valid"] = False
    dataset = read_dataset(save_set(people)).train
    skeleton, (whole, faceless) = dataset.skeleton, dataset.photos
    assert (len(skeleton), skeleton.names[17:23], skeleton.can_mirror) == (133, FEET, True)
    assert {("face_0", "face_16"), ("face_36", "face_45"), ("left_thumb1", "right_thumb1")} < set(skeleton.pairs)
    assert (whole.keypoints[0, skeleton.find("right_thumb2")].tolist(), dataset.model_labelled) == ([22, 32], False)
    assert (whole.visibility == 2).all()
    assert np.flatnonzero(faceless.visibility == NOT_IN_SET).tolist() == list(range(23, 91))


@pytest.mark.parametrize("named", [True, False])
def test_human_art_has_21_joints(people, save_set, named):
    people["categories"][0]["keypoints"] += ["left_finger", "right_finger", "left_toe", "right_toe"] * named
    people["annotations"][0]["keypoints_21"] = joints(21)
    dataset = read_dataset(save_set(people)).train
    assert dataset.skeleton.names[-1] == "right_toe"
    assert [photo.visibility[0, 16:].tolist() for photo in dataset.photos] == [[2] * 5, [2] + [NOT_IN_SET] * 4]


def test_joints_in_a_field_that_is_not_known_are_not_dropped_in_silence(people, save_set):
    people["annotations"][0] |= {"tail_keypoints": joints(3), "num_keypoints": 17}
    (note,) = read_dataset(save_set(people)).train.notes
    assert ": tail_keypoints not read" in note


@pytest.mark.parametrize(("count", "last"), [(23, "right_heel"), (26, "right_heel"), (133, "right_pinky_finger4")])
def test_more_joints_than_names_follow_the_data_set_with_that_many(people, save_set, count, last):
    for annotation in people["annotations"]:
        annotation["keypoints"] = joints(count)
    names = read_dataset(save_set(people)).train.skeleton.names
    assert (len(names), names[-1]) == (count, last)


@pytest.mark.parametrize("layout", ["CMU's", "a list"])
def test_feet_alone_gain_the_bodies_that_lie_with_their_photos(people, tmp_path, save_photo, layout):
    for image in people["images"]:
        image["file_name"] = f"{image['id']:012}.jpg"
        save_photo(tmp_path / "val2017" / image["file_name"])
    people["annotations"].append(people["annotations"][0] | {"id": 9, "bbox": [120, 10, 50, 80]})
    (tmp_path / "annotations").mkdir()
    (tmp_path / "annotations/person_keypoints_val2017.json").write_text(json.dumps(people))
    first = people["annotations"][0] | {"keypoints": joints(6)}
    feet = people | {"categories": people["categories"][0], "annotations": [first]}
    if layout == "a list":
        feet = [{"image_id": 1, "bbox": first["bbox"], "feet": np.reshape(joints(6), (6, 3)).tolist()}]
    path = tmp_path / "annotations/person_keypoints_val2017_foot_v1.json"
    path.write_text(json.dumps(feet))
    dataset = read_for_evaluation(path)
    assert dataset.skeleton.names == (*COCO.names, *FEET)
    assert dataset.photos[0].keypoints[0, [16, 22]].tolist() == [[36, 46], [25, 35]]
    assert dataset.photos[0].posed.tolist() == [True, False]


@pytest.mark.parametrize("leftover", [None, "valid/images", "valid/labels"])
def test_a_validation_split_that_the_export_lacks_is_held_out_instead(yolo, leftover):
    folder = yolo(["train"])
    if leftover:
        (folder / leftover).mkdir(parents=True)
    splits = read_dataset(folder)
    assert (len(splits.train), splits.validation, splits.train.skeleton.names) == (3, None, ("head", "tail"))
    assert "val" in splits.train.notes[-1]
    scored = read_for_evaluation(folder)
    assert [photo.path for photo in scored.photos] == [
        photo.path for photo in splits.train.hold_out().validation.photos
    ]
    assert "holds out" in scored.portion


def test_without_validation_photos_the_test_split_is_scored_and_without_training_photos_nothing_trains(yolo):
    folder = yolo(["test"])
    assert "its test split is scored" in read_for_evaluation(folder).portion
    with pytest.raises(InputError, match=r"train is '\.\./train/images', which is not in"):
        read_dataset(folder)


@pytest.mark.parametrize(
    ("stated", "on_disk"),
    [
        ("/data/upload/3/1a2b3c4d-a.jpg", "a.jpg"),
        ("/data/upload/3/1a2b3c4d-my_dog_1.jpg", "my dog (1).jpg"),
        ("/data/upload/3/1a2b3c4d-%C3%A9t%C3%A9.JPG", "été.jpg"),
        ("images/0f1e2d3c__1a2b3c4d-a.jpg", "a.jpg"),
        ("/data/upload/3/1a2b3c4d-20240102-a.jpg", "20240102-a.jpg"),
    ],
)
def test_a_photo_is_found_under_the_name_it_had_before_its_upload(document, tmp_path, save_photo, stated, on_disk):
    document["images"][0]["file_name"] = stated
    (tmp_path / "labels.json").write_text(json.dumps(document))
    for name in {on_disk, "a.jpg", "b.jpg"}:
        save_photo(tmp_path / "photos" / name)
    assert [photo.path.name for photo in read_dataset(tmp_path).train.photos] == [on_disk, "b.jpg"]


def test_two_uploads_of_one_name_do_not_share_a_photo(document, save_set):
    document["images"] += [{"id": n, "file_name": f"/data/upload/3/{n}a2b3c4d-b.jpg"} for n in (3, 4)]
    document["images"][1]["file_name"] = "gone.jpg"
    assert len(read_dataset(save_set(document)).train.missing) == 3


def test_a_run_of_the_released_version_resumes_on_labels_that_are_now_repaired(document, save_set):
    pytest.importorskip("accelerate")
    from smsnet.training.mixture import Sources, read_mixture
    from smsnet.training.plan import TrainingPlan
    from smsnet.training.recipes import Recipe
    from smsnet.training.resuming import resumed

    document["categories"][0]["keypoints"] = ["tail", "LF_paw", "RF_paw"]
    for annotation in document["annotations"]:
        annotation["bbox"] = [20, 30, 80, 40]
    plan = TrainingPlan("fast", Recipe(), read_mixture(Sources([save_set(document)]), Recipe()))
    assert plan.mixture.notes[-1].endswith("swapped in mirrored photos: LF_paw/RF_paw.")
    # The first is what the released version wrote for these labels.
    for data, differences in (("c184e0b5fd2c2dd5", []), ("0" * 16, ["its data differs"])):
        assert resumed(plan, {"data": data, "start": None})[1] == differences
