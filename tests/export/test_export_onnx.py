import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import smsnet
from smsnet.core.skeleton import COCO, MPII
from smsnet.demo.graphs import page_models
from smsnet.export import export_model, to_onnx
from smsnet.models.catalogue import open_model
from smsnet.nn import SMSNet, to_model_file
from smsnet.nn.teacher import Teacher


def assert_same_people(found, expected):
    """Float32 sums in another order move a heatmap by about 1e-5, and a joint by far less than this."""
    assert len(found) == len(expected) > 0
    assert found.skeleton == expected.skeleton
    np.testing.assert_allclose(found.boxes, expected.boxes, atol=0.05)
    np.testing.assert_allclose(found.keypoints, expected.keypoints, atol=0.2)
    np.testing.assert_allclose(found.scores, expected.scores, atol=0.01)


@pytest.mark.parametrize("options", [{}, {"flip": True}, {"fast": True}], ids=str)
def test_the_estimator_gives_the_same_people_from_onnx_at_every_size(onnx_files, astronaut, options):
    photo, (pose, detector) = astronaut[:, :400], onnx_files
    source = smsnet.PoseEstimator("tiny", 1, backend="torch", **options)
    exported = smsnet.PoseEstimator(pose, 1, detector=detector, **options)
    assert exported.pipeline.backend.input_sizes == [(256, 192), (192, 128)]
    assert_same_people(exported(photo), source(photo))
    far, boxes = astronaut[::5, ::5].copy(), [[4, 2, 74, 102], [0, 0, 140, 140]]
    assert_same_people(exported(far, boxes), source(far, boxes))


def test_an_export_carries_the_models_own_detector_and_its_midpoints(astronaut, tmp_path):
    detector = open_model("detector")
    smaller = replace(detector, spec=replace(detector.spec, input_size=(192, 192)))
    model = replace(open_model("tiny", skeleton="full"), parts={"detector": smaller})
    assert export_model(model, tmp_path / "m.onnx", skeleton="mpii").carried == ("detector",)
    exported = smsnet.PoseEstimator(tmp_path / "m.onnx", 1)
    assert exported.pipeline.detector.spec == smaller.spec
    assert_same_people(exported(astronaut), smsnet.PoseEstimator(model, 1, skeleton="mpii", backend="torch")(astronaut))
    assert (
        smsnet.PoseEstimator(tmp_path / "m.onnx", 1, detector=detector, backend="torch").pipeline.detector.spec
        == detector.spec
    )

    (pose,), _, finder = page_models(str(tmp_path / "m.onnx"), None, None, tmp_path, print)
    assert [graph.spec for graph in pose.graphs + finder.graphs] == [exported.pipeline.backend.spec, smaller.spec]

    # For programs that run the file themselves.
    joints = dict(zip(MPII.names, to_onnx.load(tmp_path / "m.onnx", "pose")(astronaut[::2, :384:2])[0], strict=True))
    np.testing.assert_allclose(joints["thorax"], (joints["left_shoulder"] + joints["right_shoulder"]) / 2, atol=1e-6)


def test_an_export_of_the_first_release_gives_the_joints_that_it_gave(astronaut):
    folder = Path(__file__).parents[1] / "data/released/export"
    then = json.loads((folder / "astronaut.json").read_bytes())
    now = smsnet.PoseEstimator(folder / "tiny.onnx", 1)(astronaut, [then["box"]])
    clear = np.array(then["scores"]) > 0.5
    assert clear.sum() >= 5 and now.skeleton == COCO
    # OpenCV's versions round a crop's pixels differently. Half a pixel is a twentieth of a heatmap's cell.
    np.testing.assert_allclose(now.keypoints[0, clear], np.array(then["keypoints"])[clear], atol=0.5)
    np.testing.assert_allclose(now.scores[0], then["scores"], atol=0.02)


@pytest.mark.parametrize(("index", "size"), [(0, (256, 192)), (1, (64, 160))])
def test_the_batch_and_the_detectors_size_are_free(onnx_files, astronaut, index, size):
    session = onnxruntime.InferenceSession(onnx_files[index])
    batch = np.float32([astronaut[top : top + size[0], 130 : 130 + size[1]] for top in (0, 50, 100)])
    for together, alone in zip(*(session.run(None, {"pixels": part}) for part in (batch, batch[2:])), strict=True):
        assert len(together) == 3
        np.testing.assert_allclose(together[2:], alone, atol=1e-3)


@pytest.mark.parametrize(
    "parts",
    [{"backbone": "mobilenetv3_small_100", "encoder": "soft-gated", "decoder": "3x3"}, {"extractor": "deep"}],
    ids=["ablation", "deep"],
)
def test_a_variant_with_its_own_skeleton_and_size(tmp_path, astronaut, parts):
    skeleton = smsnet.Skeleton.from_names(["snout", "левая лапа", "tail"])
    network = SMSNet(1, 3, **parts)
    export_model(to_model_file(network, (64, 128), skeleton), tmp_path / "dog.onnx")
    poses = smsnet.PoseEstimator(tmp_path / "dog.onnx", 1)(astronaut, boxes=[[0, 0, 300, 200]])
    assert poses.skeleton == skeleton
    assert poses.keypoints.shape == (1, 3, 2)


def test_a_transformer_teacher(tmp_path):
    model = to_model_file(Teacher(17, "vit_tiny_patch16_224"), (128, 64), open_model("tiny").spec.skeleton)
    assert export_model(model, tmp_path / "teacher.onnx").agreement.map_error < 1e-3


def test_fp16_is_about_half_the_size(onnx_files, tmp_path):
    export = export_model("detector", tmp_path / "half.onnx", precision="fp16")
    assert export.size < 0.55 * onnx_files[1].stat().st_size
    assert 0 < export.agreement.worst_shift < 1


def test_int8_runs_in_integers_and_stays_close(few_photos, tmp_path):
    export = export_model("tiny", tmp_path / "small.onnx", precision="int8", photos=few_photos, part="192x128")
    operations = [node.op_type for node in onnx.load(export.files[0]).graph.node]
    assert operations.count("QuantizeLinear") > 100
    assert 0 < export.agreement.median_shift < 1.5


def test_the_example_needs_only_onnxruntime_and_numpy(onnx_files, astronaut, tmp_path):
    (pose, detector), photo = onnx_files, astronaut[:, :400]
    np.save(tmp_path / "photo.npy", photo)
    example = Path(__file__).parents[2] / "examples/onnx_only.py"
    launch = (
        "import runpy, sys; sys.modules.update(dict.fromkeys(['smsnet', 'torch', 'cv2', 'PIL', 'onnx']));"
        f"runpy.run_path({str(example)!r}, run_name='__main__')"
    )
    output = subprocess.check_output([sys.executable, "-c", launch, detector, pose, tmp_path / "photo.npy"], text=True)
    (person,) = map(json.loads, output.splitlines())
    estimator = smsnet.PoseEstimator(pose, 1, detector=detector)
    np.testing.assert_allclose(person["box"], estimator(photo).boxes[0], atol=8)
    expected, joints = estimator(photo, boxes=[person["box"]]), np.array(list(person["joints"].values()))
    sure = expected.scores[0] > 0.5
    assert tuple(person["joints"]) == expected.skeleton.names
    assert sure.sum() >= 5
    np.testing.assert_allclose(joints[sure, :2], expected.keypoints[0, sure], atol=0.5)


def foreign(description=None):
    value = onnx.helper.make_tensor_value_info
    node, kind = onnx.helper.make_node("Relu", ["x"], ["y"]), onnx.TensorProto.FLOAT
    graph = onnx.helper.make_graph([node], "other", [value("x", kind, [1])], [value("y", kind, [1])])
    model = onnx.helper.make_model(graph, ir_version=8, opset_imports=[onnx.helper.make_opsetid("", 17)])
    onnx.helper.set_model_props(model, {"smsnet": description} if description else {})
    return model.SerializeToString()


def carrying(path, name, text):
    model = onnx.load(path)
    model.metadata_props.add(key=f"{name}/smsnet.onnx", value=text)
    return model.SerializeToString()


def redescribed(path, change):
    model = onnx.load(path)
    model.metadata_props[0].value = json.dumps(json.loads(model.metadata_props[0].value) | change)
    return model.SerializeToString()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda files: None, "no such model"),
        (lambda files: b"", "not an ONNX model"),
        (lambda files: files[0].read_bytes()[:100_000], "not an ONNX model"),
        (lambda files: files[1].read_bytes(), "is a detector model"),
        (lambda files: carrying(files[0], "detector", "é"), "part 'detector/smsnet.onnx' is damaged"),
        (lambda files: carrying(files[0], "64x64", "AAAA"), "not an ONNX model"),
        (lambda files: foreign(), "not one from smsnet export"),
        (lambda files: foreign("{"), "description is damaged"),
        (lambda files: foreign(open_model("tiny").spec.to_json()), "do not fit its description"),
        (lambda files: redescribed(files[0], {"input_size": [128, 128]}), "do not fit its description"),
        (lambda files: redescribed(files[0], {"skeleton": {"names": ["a", "b"]}}), "do not fit its description"),
    ],
)
def test_unusable_files_are_refused_by_name(onnx_files, tmp_path, content, message):
    if (data := content(onnx_files)) is not None:
        (tmp_path / "bad.onnx").write_bytes(data)
    with pytest.raises(smsnet.InputError, match=f"bad.onnx.*{message}"):
        smsnet.PoseEstimator(tmp_path / "bad.onnx", 1)
