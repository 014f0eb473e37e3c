import pytest

from smsnet.core.errors import InputError
from smsnet.core.skeleton import COCO
from smsnet.datasets import read_dataset

BOX = "0 0.3 0.5 0.5 0.6"
LINE = f"{BOX} 0.1 0.3 2 0.5 0.7 1 0 0 0"
SPLITS = "train: images/train\nval: images/val\n"


@pytest.fixture
def save_yolo(tmp_path, save_photo):
    def save(settings=SPLITS + "kpt_shape: [3, 3]", text=LINE, layout="{kind}/{split}", splits=("train", "val")):
        (tmp_path / "data.yaml").write_text(settings, "utf-8-sig")
        for split in splits:
            save_photo(tmp_path / layout.format(kind="images", split=split) / "a b.1.JPG")
            labels = tmp_path / layout.format(kind="labels", split=split)
            labels.mkdir(parents=True, exist_ok=True)
            (labels / "A b.1.txt").write_bytes(text.encode())
        return tmp_path

    return save


@pytest.mark.parametrize(
    ("values", "text", "visibility"),
    [
        (3, LINE, [2, 1, 0]),
        (3, "\ufeff " + LINE.replace(" ", " \t") + " \r\n\r\n", [2, 1, 0]),
        (3, f"{BOX} 1e-1 0.3 2.000000 0.5 0.7 1.000000 0 0 0.0", [2, 1, 0]),
        (3, f"{BOX} 0.1 0.3 0.9 0.5 0.7 0.6 0.2 0.2 0.01", [2, 2, 0]),
        (2, f"{BOX} 0.1 0.3 0.5 0.7 0 0", [2, 2, 0]),
        (2, f"{BOX} 0.1 0.3 0.5 0.7 -1 -1", [2, 2, 0]),
    ],
)
def test_lines_become_pixels(save_yolo, values, text, visibility):
    splits = read_dataset(save_yolo(f"{SPLITS}kpt_shape: [3, {values}]", text))
    for (photo,) in (splits.train.photos, splits.validation.photos):
        assert photo.boxes[0] == pytest.approx([10, 20, 110, 80])
        assert photo.keypoints.ravel() == pytest.approx([20, 30, 100, 70, 0, 0])
        assert photo.visibility.tolist() == [visibility]


@pytest.mark.parametrize(
    ("places", "layout"),
    [
        ("train: ../train/images\nval: ../valid/images", "{split}/{kind}"),
        ("path: ../datasets/gone\ntrain: images/train\nval: [images/valid]", "{kind}/{split}"),
        ("Train: C:\\sets\\dogs\\Images\\train\nVal: C:\\sets\\dogs\\Images\\valid", "{kind}/{split}"),
        ("train: train.txt\nval: valid.txt", "{kind}/{split}"),
    ],
)
def test_layouts(save_yolo, places, layout):
    folder = save_yolo(f"{places}\nkpt_shape: [3, 3]", layout=layout, splits=("train", "valid"))
    for split in ("train", "valid"):
        (folder / f"{split}.txt").write_text(f"data/images/{split}/a b.1.JPG\r\n")
    splits = read_dataset(folder)
    assert splits.validation.photos[0].path.parent == folder / layout.format(kind="images", split="valid")
    assert (splits.train.people, splits.validation.people) == (1, 1)


@pytest.mark.parametrize(
    ("settings", "mirror", "can_mirror"),
    [
        ("", (0, 1, 2), False),
        ("flip_idx: [0, 1, 2]", (0, 1, 2), False),
        ("flip_idx: [1, 0, 2]", (1, 0, 2), True),
        ("kpt_names: [tail, left_paw, right_paw]", (0, 2, 1), True),
        ("flip_idx: [0, 1, 2]\nkpt_names: {0: [tail, left_paw, right_paw]}", (0, 2, 1), True),
    ],
)
def test_a_flip_is_never_silently_the_identity(save_yolo, settings, mirror, can_mirror):
    skeleton = read_dataset(save_yolo(f"{SPLITS}kpt_shape: [3, 3]\n{settings}")).train.skeleton
    assert (skeleton.mirror, skeleton.can_mirror) == (mirror, can_mirror)


@pytest.mark.parametrize(("kind", "is_coco"), [("person", True), ("tiger", False)])
def test_only_a_persons_17_joints_are_taken_for_cocos(save_yolo, kind, is_coco):
    folder = save_yolo(f"{SPLITS}kpt_shape: [17, 2]\nnames: [{kind}]", BOX + " 0.3 0.4" * 17)
    assert (read_dataset(folder).train.skeleton == COCO) == is_coco


def test_labels_without_a_photo_and_photos_without_labels_are_reported(save_yolo, save_photo):
    folder = save_yolo()
    (folder / "labels/train/lost.txt").write_text(LINE)
    save_photo(folder / "images/train/nobody.jpg")
    train = read_dataset(folder).train
    assert (train.missing, list(map(len, train.photos))) == (("lost",), [1, 0])
    assert any("nobody.jpg" in note for note in train.notes)


def test_one_folder_for_both_splits_is_no_validation_split(save_yolo):
    splits = read_dataset(save_yolo("train: images/train\nval: images/train\nkpt_shape: [3, 3]"))
    assert (len(splits.train), splits.validation) == (1, None)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{BOX} 0.1 0.3", r"7 values, but data\.yaml has kpt_shape \[3, 3\]"),
        (LINE.replace(".", ","), "the line is .* must be 14 numbers"),
        ("0 60 50 100 60 20 30 2 0 0 0 0 0 0", "its box is 60 50 100 60, but must be in fractions"),
    ],
)
def test_a_fault_names_the_file_and_line(save_yolo, line, message):
    with pytest.raises(InputError, match=rf"A b\.1\.txt, line 3: {message}"):
        read_dataset(save_yolo(text=f"{LINE}\n\n{line}"))
