import pytest

from smsnet.core.errors import InputError
from smsnet.datasets import read_dataset

LEFT, RIGHT = [10, 10, 60, 80], [120, 10, 60, 80]
JOINTS = [{"id": 1, "name": "default", "keypoints": ["head", "foot"], "skeleton": []}]


def region(id_, value, **more):
    return {"id": id_, "original_width": 200, "original_height": 100, "value": value, **more}


def coco_export(boxes, points, categories=JOINTS):
    records = [{"category_id": 0, "bbox": box, "area": box[2] * box[3]} for box in boxes]
    records += [{"category_id": kind, "keypoints": values, "bbox": [*values[:2], 0, 0]} for kind, values in points]
    return {
        "images": [{"id": 0, "file_name": "../../media/upload/1/a.jpg", "width": 200, "height": 100}],
        "categories": [{"id": 0, "name": "person"}, *categories],
        "annotations": [{"id": n, "image_id": 0, **record} for n, record in enumerate(records)],
        "info": {"contributor": "Label Studio"},
    }


@pytest.mark.parametrize(
    ("points", "categories"),
    [
        ([(1, [140, 20, 2, 150, 80, 2])], JOINTS),
        ([(1, [140, 20, 2, 0, 0, 0]), (1, [0, 0, 0, 150, 80, 2])], JOINTS),
        ([(2, [150, 80, 2]), (1, [140, 20, 2])], [{"id": 1, "name": "head"}, {"id": 2, "name": "foot"}]),
    ],
)
def test_points_join_the_box_around_them(save_set, points, categories):
    dataset = read_dataset(save_set(coco_export([LEFT, RIGHT], points, categories), "result.json")).train
    photo = dataset.photos[0]
    assert dataset.skeleton.names == ("head", "foot")
    assert photo.posed.tolist() == [False, True]
    assert (photo.boxes[1].tolist(), photo.keypoints[1].tolist()) == ([120, 10, 180, 90], [[140, 20], [150, 80]])


@pytest.mark.parametrize(
    ("boxes", "message"), [([LEFT, RIGHT], "no single box holds"), ([[0, 0, 200, 99], [0, 1, 200, 99]], "several")]
)
def test_points_of_unclear_owner_are_named(save_set, boxes, message):
    with pytest.raises(InputError, match=f"annotation 2: .*{message}"):
        read_dataset(save_set(coco_export(boxes, [(1, [20, 20, 2, 150, 80, 2])])))


def test_the_json_export_keeps_overlapping_people_apart(save_set):
    box = {"x": 10, "y": 10, "width": 50, "height": 80, "rectanglelabels": ["person"]}
    result = [
        region("p1", {"x": 20, "y": 20, "keypointlabels": ["head"]}, parentID="second"),
        region("first", box),
        region("second", box),
        region("p2", {"x": 30, "y": 30, "keypointlabels": ["head"]}, parentID="first"),
    ]
    tasks = [
        {"id": 1, "annotations": [{"result": result}], "data": {"image": "/data/upload/1/a.jpg"}},
        {"id": 2, "annotations": [{"result": [], "was_cancelled": True}], "data": {"image": "/data/upload/1/b.jpg"}},
    ]
    (photo,) = read_dataset(save_set(tasks)).train.photos
    assert photo.keypoints.tolist() == [[[60, 30]], [[40, 20]]]
    assert photo.boxes.tolist() == [[20, 10, 120, 90]] * 2


def test_the_json_export_with_parented_points_loose_points_and_a_bare_box(save_set):
    boxes = [
        region(str(x), {"x": x, "y": 0, "width": 20, "height": 90, "rectanglelabels": ["Dog"]}) for x in (0, 40, 80)
    ]
    parented = region("p", {"x": 10, "y": 20, "keypointlabels": ["head"]}, parentID="0")
    loose = region("q", {"x": 50, "y": 30, "keypointlabels": ["head"]})
    tasks = [{"id": 1, "annotations": [{"result": [*boxes, parented, loose]}], "data": {"image": "a.jpg"}}]
    (photo,) = read_dataset(save_set(tasks)).train.photos
    assert photo.keypoints.tolist() == [[[20, 20]], [[100, 30]], [[0, 0]]]
