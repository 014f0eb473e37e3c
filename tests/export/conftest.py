import numpy as np
import pytest
from PIL import Image

from smsnet.export import export_model


@pytest.fixture(scope="session")
def onnx_files(tmp_path_factory):
    """The paths of the tiny pose network and of the detector."""
    folder = tmp_path_factory.mktemp("onnx")
    return tuple(export_model(name, folder / f"{name}.onnx").files[0] for name in ("tiny", "detector"))


@pytest.fixture
def few_photos(astronaut, tmp_path, monkeypatch):
    """A folder of four different photos of a person, and calibration cut down to match."""
    monkeypatch.setattr("smsnet.export.pictures.CALIBRATED", 6)
    monkeypatch.setattr("smsnet.export.pictures.CHECKED", 2)
    folder = tmp_path / "photos"
    folder.mkdir()
    views = (
        astronaut,
        astronaut[:, ::-1],
        astronaut[:440, :400],
        np.pad(astronaut, ((40, 0), (90, 0), (0, 0)), "edge"),
    )
    for index, view in enumerate(views):
        Image.fromarray(view).save(folder / f"{index}.jpg")
    return folder
