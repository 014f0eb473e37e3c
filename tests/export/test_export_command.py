import sys

import numpy as np
import pytest
from PIL import Image

import smsnet
from smsnet.core.errors import MissingExtraError
from smsnet.export import export_model, to_onnx
from smsnet.models.catalogue import open_model
from smsnet.models.model_file import ModelSpec


def test_the_command_writes_one_file_and_says_how_well_it_agrees(run_smsnet, tmp_path):
    result = run_smsnet("export", "--model", "tiny", "--format", "onnx", "--out", "new folder/pose.onnx")
    assert result.returncode == 0, result.stderr
    assert "compared with its source" in result.stdout
    assert [path.name for path in (tmp_path / "new folder").iterdir()] == ["pose.onnx"]


@pytest.mark.parametrize(
    ("model", "name", "options", "message"),
    [
        ("tiny", "m.bin", {}, "tells no format"),
        ("tiny", "m.onnx", {"format": "tensorrt"}, "must be one of onnx, ncnn"),
        ("tiny", "m.safetensors", {"format": "onnx"}, "must end with .onnx"),
        ("tiny", "m.onnx", {"precision": "int4"}, "offers fp32, fp16, int8"),
        ("tiny", "m.onnx", {"precision": "int8"}, "--photos"),
        ("tiny", "m.onnx", {"precision": "int8", "photos": "nowhere"}, "nowhere: no such file"),
        ("tiny", "m.onnx", {"size": (128, 128)}, "Only a detector's size"),
        ("detector", "m.onnx", {"size": (100, 128)}, "multiples of 32"),
        ("medium", "m.onnx", {}, "no such model"),
    ],
)
def test_bad_requests_write_nothing(tmp_path, model, name, options, message):
    with pytest.raises(smsnet.InputError, match=message):
        export_model(model, tmp_path / name, **options)
    assert not any(tmp_path.iterdir())


def test_photos_of_nobody_cannot_calibrate_a_pose_network(tmp_path):
    Image.new("RGB", (64, 48), "grey").save(tmp_path / "wall.png")
    with pytest.raises(smsnet.InputError, match="found in 0 of these photos"):
        export_model("tiny", tmp_path / "m.onnx", precision="int8", photos=tmp_path)


def test_a_folder_is_never_replaced(tmp_path):
    (tmp_path / "mine.mlpackage").mkdir()
    with pytest.raises(smsnet.InputError, match="is a folder"):
        export_model("tiny", tmp_path / "mine.mlpackage")


def test_a_missing_converter_names_its_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "litert_torch", None)
    with pytest.raises(MissingExtraError, match=r'pip install ".\[litert\]"'):
        export_model("tiny", tmp_path / "m.tflite")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda joints, maps: (joints, maps * 1.02), "map error"),
        (lambda joints, maps: (joints + np.float32([0.01, 0, 0, 0]), maps), "shift"),
        (lambda joints, maps: (joints * np.float32([1, 1, 1, 0.9]), maps), "decoding score"),
        (lambda joints, maps: (joints * np.nan, maps), "nan"),
    ],
)
def test_a_mismatch_is_an_error_and_keeps_the_older_file(onnx_files, tmp_path, monkeypatch, spoil, message):
    run = to_onnx.load(onnx_files[0], "pose")
    monkeypatch.setattr(to_onnx, "write", lambda model, path, *_: path.write_text("newer"))
    monkeypatch.setattr(to_onnx, "load", lambda *_: lambda picture: spoil(*run(picture)))
    (tmp_path / "m.onnx").write_text("older")
    with pytest.raises(smsnet.SmsnetError, match=f"nothing was written.*{message}"):
        export_model("tiny", tmp_path / "m.onnx")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["older"]


@pytest.mark.parametrize(("model", "precision"), [("small", "fp32"), ("detector", "fp16")])
def test_ncnn(tmp_path, model, precision):
    pytest.importorskip("pnnx")
    export = export_model(model, tmp_path / "my model-1.param", precision=precision)
    assert sorted(tmp_path.iterdir()) == [tmp_path / f"my model-1.{end}" for end in ("bin", "param", "param.json")]
    assert 0 < export.agreement.worst_shift < 1
    assert ModelSpec.from_json(export.files[2].read_text(), "test") == open_model(model).spec


def test_ncnn_keeps_an_unrelated_file_that_has_its_weights_name(tmp_path, monkeypatch):
    pytest.importorskip("pnnx")

    def write(model, path, *_):
        path.touch()
        path.with_suffix(".bin").touch()

    monkeypatch.setattr("smsnet.export.to_ncnn.write", write)
    monkeypatch.setattr("smsnet.export.to_ncnn.load", lambda *_: None)
    (tmp_path / "m.bin").write_text("mine")
    with pytest.raises(smsnet.InputError, match="there already"):
        export_model("tiny", tmp_path / "m.param")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_core_ml_is_marked_as_not_run_and_replaces_an_older_package(tmp_path):
    coremltools = pytest.importorskip("coremltools")
    out = tmp_path / "m.mlpackage"
    out.mkdir()
    (out / "Manifest.json").write_text("{}")
    export = export_model("detector", out, precision="fp16", size=(192, 320))
    assert (export.agreement is None) == (sys.platform != "darwin")
    description = coremltools.utils.load_spec(str(out)).description
    assert [output.name for output in description.output] == ["boxes", "maps"]
    assert ModelSpec.from_json(description.metadata.userDefined["smsnet"], out).input_size == (192, 320)
    assert list(tmp_path.iterdir()) == [out]


def test_litert(tmp_path, few_photos):
    pytest.importorskip("litert_torch")
    from ai_edge_litert.tools.flatbuffer_utils import read_model

    export = export_model("tiny", tmp_path / "m.tflite", precision="int8", photos=few_photos)
    assert 0 < export.agreement.median_shift < 1.5
    file = read_model(str(export.files[0]))
    (entry,) = (entry for entry in file.metadata if entry.name == b"smsnet")
    assert ModelSpec.from_json(bytes(file.buffers[entry.buffer].data).decode(), "test") == export.spec
