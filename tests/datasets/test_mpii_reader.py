import numpy as np
import pytest
from scipy.io import loadmat, savemat

from smsnet.core.errors import InputError
from smsnet.core.geometry import crop_transforms
from smsnet.datasets import read_dataset
from smsnet.evaluation import predict
from smsnet.evaluation.result_files import write_results

JOINTS = np.column_stack([np.arange(16) + 90, np.arange(16) * 4 + 11])


def person(image, **more):
    return {"image": image, "joints": JOINTS.tolist(), "joints_vis": [0] + [1] * 15, **more}


def save_truth(path, joints):
    heads = np.array([[10, 10], [40, 50]])[..., None]
    savemat(path, {"pos_gt_src": joints[..., None], "jnt_missing": np.zeros((16, 1)), "headboxes_src": heads})


@pytest.mark.parametrize(
    "names",
    [
        ("annot/train.json", "annot/valid.json", "annot/gt_valid.mat"),
        ("annotations/mpii_train.json", "annotations/mpii_val.json", "annotations/mpii_gt_val.mat"),
    ],
)
def test_hrnet_and_mmpose_layouts_follow_the_protocol(save_set, names):
    save_set([person("a.jpg"), person("a.jpg", center=[-1, -1], scale=1)], names[0])
    folder = save_set([person("b.jpg", center=[100.5, 40.5], scale=0.4)], names[1])
    save_truth(folder / names[2], JOINTS)
    splits = read_dataset(folder)
    (train,), (validation,) = splits.train.photos, splits.validation.photos
    assert train.keypoints[0, 1].tolist() == [90, 14]
    assert train.visibility[:, 0].tolist() == [0, 0]
    assert (train.boxes[:, :2] < [90, 14]).all()
    assert validation.head_sizes.tolist() == [30]
    # A square of 200 x 0.4 x 1.25 about the centre, moved down by 15 x 0.4.
    assert crop_transforms(validation.boxes, (100, 100)).ravel() == pytest.approx([1, 0, 50, 0, 1, -4])


def test_truth_about_other_people_is_refused(save_set):
    folder = save_set([person("a.jpg")], "annot/valid.json")
    save_truth(folder / "annot/gt_valid.mat", JOINTS + 30)
    with pytest.raises(InputError, match=r"valid\.json, record 1 \(a\.jpg\): its joints are not those in gt_valid"):
        read_dataset(folder)


def test_the_test_set_gets_a_row_of_results_for_everyone(save_set, estimator):
    folder = save_set([{"image": name, "center": [90, 40], "scale": 0.4} for name in ("a.jpg", "b.jpg")], "test.json")
    dataset = read_dataset(folder).train
    write_results(folder / "preds.mat", dataset, predict(estimator, dataset))
    assert loadmat(folder / "preds.mat")["preds"].shape == (2, 16, 2)
