import copy
import json
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from smsnet.core.errors import InputError
from smsnet.datasets import read_dataset, read_for_evaluation


def test_a_plain_file_gives_its_people_and_skeleton(document, save_set):
    splits = read_dataset(save_set(document))
    photo, skeleton = splits.train.photos[0], splits.train.skeleton
    assert splits.validation is None
    assert (photo.id, photo.path.name, photo.size) == (1, "a.jpg", (100, 200))
    assert photo.boxes.tolist() == [[10, 20, 110, 80]]
    assert photo.keypoints.tolist() == [[[20, 30], [100, 70], [0, 0]]]
    assert (photo.visibility.tolist(), photo.areas.tolist()) == ([[2, 1, 0]], [3000])
    assert (skeleton.edges, skeleton.mirror) == (((0, 1), (0, 2)), (0, 2, 1))


@pytest.mark.parametrize(
    ("labels", "photos"),
    [
        ("annotations/person_keypoints_{}2017.json", "{}2017"),
        ("annotations/person_keypoints_{}2017.json", "images/{}2017"),
        ("Annotations/person_keypoints_{}.JSON", "Images/{}"),
        ("{}/_annotations.coco.json", "{}"),
        ("export/annotations/{}.json", "export/images/{}"),
    ],
)
def test_each_split_gets_its_own_photos_though_their_names_are_the_same(document, save_set, labels, photos):
    for split in ("train", "val"):
        folder = save_set(document, labels.format(split), photos.format(split))
    (folder / "instances.json").write_text("[]")
    splits = read_dataset(folder)
    assert splits.train.photos[0].path.parent == folder / photos.format("train")
    assert splits.validation.photos[0].path.parent == folder / photos.format("val")
    assert read_for_evaluation(folder).source == splits.validation.source


def test_photos_in_both_splits_are_not_trained_on(document, save_set):
    save_set(document, "train.json")
    document["images"].pop(), document["annotations"].pop()
    splits = read_dataset(save_set(document, "val.json"))
    assert [photo.path.name for photo in splits.train.photos + splits.validation.photos] == ["b.jpg", "a.jpg"]


def test_two_possible_label_files_are_named(document, save_set):
    save_set(document, "first.json")
    with pytest.raises(InputError, match=r"first\.json.*second\.json"):
        read_dataset(save_set(document, "second.json"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows(document, save_set, encoding):
    folder = save_set(document)
    (folder / "labels.json").write_text(json.dumps(document, indent="\t"), encoding, newline="\r\n")
    assert read_dataset(folder).train.people == 2


@pytest.mark.parametrize(
    "name",
    ["A.JPG", " a.jpg ", r"images\a.jpg", r"C:\Users\Zoë\set\a.jpg", "/home/x/a.jpg", "/data/local-files/?d=x%5Ca.jpg"],
)
def test_photo_names_from_other_machines(document, save_set, name):
    document["images"][0]["file_name"] = name
    folder = save_set(document)
    assert [photo.path for photo in read_dataset(folder).train.photos] == [folder / f"images/{n}.jpg" for n in "ab"]


def test_a_missing_photo_is_reported_and_no_namesake_stands_in(document, save_set):
    document["images"][1]["file_name"] = "other_day/a.jpg"
    dataset = read_dataset(save_set(document)).train
    assert (len(dataset), dataset.missing) == (1, ("other_day/a.jpg",))
    assert "1 missing photo left out, with 1 person" in dataset.notes[0]


def test_photos_elsewhere_need_their_folder(document, save_set):
    folder = save_set(document, "set/labels.json", "elsewhere")
    with pytest.raises(InputError, match="none of its 2 photos was found"):
        read_dataset(folder / "set")
    assert len(read_dataset(folder / "set", folder / "elsewhere").train) == 2


def test_cvat_boxes_of_zero_area_are_rebuilt_from_the_labelled_joints(document, save_set):
    document["annotations"][0] |= {"bbox": [0, 0, 0, 0], "area": 0, "keypoints": [20, 30, 2, 100, 70, 1, 190, 5, 0]}
    photo = read_dataset(save_set(document)).train.photos[0]
    assert photo.boxes[0] == pytest.approx([12, 26, 108, 74])
    assert photo.areas[0] > 2000


@pytest.mark.parametrize("extra", [{}, {"keypoints": []}, {"keypoints": ["x"]}])
def test_roboflow_empty_first_category_is_passed_over(document, save_set, extra):
    document["categories"].insert(0, {"id": 0, "name": "dogs", "supercategory": "none", **extra})
    dataset = read_dataset(save_set(document)).train
    assert (len(dataset.skeleton), dataset.category_id, dataset.people) == (3, 1, 2)


def test_a_box_without_joints_takes_nobody_elses(document, save_set):
    for annotation in document["annotations"]:
        del annotation["area"]
    document["annotations"].append({"id": 1, "image_id": 1, "category_id": 1, "bbox": [0, 0, 200, 100]})
    assert read_dataset(save_set(document)).train.photos[0].posed.tolist() == [True, False]


def test_boxes_alone_and_photos_of_nobody(document, save_set):
    document["categories"] = [{"id": 1, "name": "Person"}, {"id": 2, "name": "car"}]
    document["annotations"] = [{"image_id": n, "category_id": n, "bbox": [1, 2, 3, 4]} for n in (1, 2)]
    dataset = read_dataset(save_set(document)).train
    assert dataset.skeleton is None
    assert [photo.keypoints.shape for photo in dataset.photos] == [(1, 0, 2), (0, 0, 2)]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"keypoints": [1, 2, 2] * 13}, '13 keypoints, but the category "dog" names 3'),
        ({"keypoints": [None, 2, 2] * 3}, r"a labelled joint is at \(nan, 2\)"),
        ({"keypoints": [900, 2, 2] * 3}, "a labelled joint .* nowhere near the 200x100 photo"),
        ({"keypoints": [5, 5, 7] * 3}, "a joint's visibility is 7"),
        ({"keypoints": ["x"] * 9}, "keypoints is .* must be 9 numbers"),
        ({"bbox": [1, 2, 3]}, "bbox is .* must be 4 numbers"),
        ({"bbox": [50, 50, -5, 10]}, "its box has a negative"),
        ({"bbox": [500, 50, 5, 10]}, "its box lies outside"),
        ({"image_id": 9}, "its image_id is 9"),
        ({"category_id": 9}, "its category_id is 9"),
    ],
)
def test_a_fault_names_the_file_and_record(document, save_set, change, message):
    document["annotations"][1] |= change
    with pytest.raises(InputError, match=rf"labels\.json, annotation 812: {message}"):
        read_dataset(save_set(document))


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_labels_made_on_sideways_pixels_follow_the_photo_upright(document, save_set, save_photo, orientation):
    document["images"][0]["file_name"] = "a.png"
    folder, pixels = save_set(document), np.zeros((100, 200, 3), np.uint8)
    pixels[20:80, 10:110], pixels[30, 20] = 100, 255
    save_photo(folder / "images/a.png", orientation=orientation, pixels=pixels)
    photo = read_dataset(folder).train.photos[0]
    rgb, (x, y), (x1, y1, x2, y2) = photo.read(), photo.keypoints[0, 0].astype(int), photo.boxes[0].astype(int)
    assert rgb.shape == (200, 100, 3)
    assert rgb[y, x, 0] == 255
    assert rgb[y1:y2, x1:x2].sum() == rgb.sum()


@pytest.mark.parametrize("stated", [{}, {"width": 100, "height": 200}])
def test_labels_made_upright_stay_as_they_are(document, save_set, save_photo, stated):
    document["images"][0] |= stated
    folder = save_set(document)
    save_photo(folder / "images/a.jpg", 100, 200, orientation=6)
    photo = read_dataset(folder).train.photos[0]
    assert (photo.keypoints[0, 0].tolist(), photo.read().shape) == ([20, 30], (100, 200, 3))


def test_a_shrunk_photo_is_read_at_the_labelled_size_and_a_cropped_one_refused(document, save_set, save_photo):
    folder = save_set(document)
    save_photo(folder / "images/a.jpg", 67, 33)
    assert read_dataset(folder).train.photos[0].read().shape == (100, 200, 3)
    save_photo(folder / "images/a.jpg", 150, 100)
    with pytest.raises(InputError, match=r"a\.jpg is 150x100, but its labels were made at 200x100"):
        read_dataset(folder)


JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=2), inner, max_size=2),
    max_leaves=5,
)


@settings(max_examples=200, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(data=st.data(), junk=JUNK)
def test_junk_in_any_field_gives_sound_labels_or_a_message(document, save_set, data, junk):
    document = copy.deepcopy(document)
    record = data.draw(st.sampled_from([document, *(rows[0] for rows in document.values())]))
    record[data.draw(st.sampled_from([*record, "iscrowd", "sigmas", "flip_idx", "info"]))] = junk
    with suppress(InputError):
        for photo in read_dataset(save_set(document)).train.photos:
            assert np.isfinite(photo.keypoints).all()
            assert (photo.boxes[:, 2:] > photo.boxes[:, :2]).all()
            assert (photo.areas > 0).all()
