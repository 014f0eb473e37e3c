import sys

import numpy as np
import pytest
from PIL import Image

import smsnet
from smsnet.backends import open_backend
from smsnet.core.errors import MissingExtraError
from smsnet.core.skeleton import FULL
from smsnet.export import export_model, to_onnx
from smsnet.formats.claims import replacing
from smsnet.formats.ledger import LEDGER_NAME
from smsnet.models.catalogue import open_model
from smsnet.models.model_file import ModelSpec


def names_in(folder):
    return sorted(path.name for path in folder.iterdir() if path.name != LEDGER_NAME)


def test_the_command_writes_one_file_and_says_how_well_it_agrees(run_smsnet, tmp_path):
    result = run_smsnet(
        "export", "--model", "tiny", "--skeleton", "full", "--part", "192x128", "--out", "new folder/pose.onnx"
    )
    assert result.returncode == 0, result.stderr
    assert "compared with its source" in result.stdout
    assert names_in(tmp_path / "new folder") == ["pose.onnx"]
    backend = open_backend(tmp_path / "new folder/pose.onnx", "pose")
    assert (backend.spec.skeleton, backend.input_sizes) == (FULL, [(192, 128)])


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
        ("tiny", "m.onnx", {"part": "detector"}, "no part 'detector'. It has 256x192, 192x128"),
        ("tiny", "m.onnx", {"skeleton": "hand"}, "must be one of coco"),
        ("detector", "m.onnx", {"skeleton": "full"}, "a pose model is needed"),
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


@pytest.mark.parametrize(
    ("out", "mine"),
    [("m.onnx", "m.onnx"), ("m.onnx", "m.onnx/notes"), ("m.param", "m.bin"), ("m.param", "m.param.json")],
)
def test_a_users_file_is_reported_before_the_work_and_kept(tmp_path, monkeypatch, out, mine):
    monkeypatch.setattr("smsnet.export.formats.ExportFormat.converter", lambda _: None)
    (tmp_path / mine).parent.mkdir(exist_ok=True)
    (tmp_path / mine).write_text("mine")
    with pytest.raises(smsnet.InputError, match="may hold your work"):
        export_model("tiny", tmp_path / out)
    assert (tmp_path / mine).read_text() == "mine" and len(names_in(tmp_path)) == 1


def test_an_earlier_export_is_replaced_unless_it_was_edited(tmp_path, monkeypatch):
    monkeypatch.setattr("smsnet.export.write_checked", lambda network, format, path, *_: path.write_text(network.name))
    out = tmp_path / "m.onnx"
    for model in ("tiny", "small"):
        assert export_model(model, out, part="256x192").files[0].read_text() == model
    out.write_text("edits")
    with pytest.raises(smsnet.InputError, match="may hold your work"):
        export_model("tiny", out)
    assert out.read_text() == "edits"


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
    with replacing(tmp_path / "m.onnx", "export") as draft:
        draft.write_text("older")
    monkeypatch.setattr("smsnet.export.pictures.CHECKED", 1)
    monkeypatch.setattr(to_onnx, "write", lambda model, path, *_: path.write_text("newer"))
    monkeypatch.setattr(to_onnx, "load", lambda *_: lambda picture: spoil(*run(picture)))
    with pytest.raises(smsnet.SmsnetError, match=f"nothing was written.*{message}"):
        export_model("tiny", tmp_path / "m.onnx")
    assert [(tmp_path / name).read_text() for name in names_in(tmp_path)] == ["older"]


@pytest.mark.parametrize(
    ("model", "precision", "skeleton", "left_out"),
    [("small", "fp32", "mpii", ("192x128",)), ("detector", "fp16", None, ())],
)
def test_ncnn(tmp_path, model, precision, skeleton, left_out):
    pytest.importorskip("pnnx")
    export = export_model(model, tmp_path / "my model-1.param", precision=precision, skeleton=skeleton)
    assert names_in(tmp_path) == [f"my model-1.{end}" for end in ("bin", "param", "param.json")]
    assert 0 < export.agreement.worst_shift < 1 and export.left_out == left_out
    assert ModelSpec.from_json(export.files[2].read_text(), "test") == open_model(model, skeleton=skeleton).spec


def test_core_ml_is_marked_as_not_run_and_replaces_an_older_package(tmp_path):
    coremltools = pytest.importorskip("coremltools")
    out = tmp_path / "m.mlpackage"
    with replacing(out, "export") as draft:
        draft.mkdir()
        (draft / "Manifest.json").write_text("{}")
    export = export_model("detector", out, precision="fp16", size=(192, 320))
    assert (export.agreement is None) == (sys.platform != "darwin")
    description = coremltools.utils.load_spec(str(out)).description
    assert [output.name for output in description.output] == ["boxes", "maps"]
    assert ModelSpec.from_json(description.metadata.userDefined["smsnet"], out).input_size == (192, 320)
    assert names_in(tmp_path) == [out.name]


def test_litert(tmp_path, few_photos):
    pytest.importorskip("litert_torch")
    from ai_edge_litert.tools.flatbuffer_utils import read_model

    export = export_model("tiny", tmp_path / "m.tflite", precision="int8", photos=few_photos)
    assert 0 < export.agreement.median_shift < 1.5
    file = read_model(str(export.files[0]))
    (entry,) = (entry for entry in file.metadata if entry.name == b"smsnet")
    assert ModelSpec.from_json(bytes(file.buffers[entry.buffer].data).decode(), "test") == export.spec
