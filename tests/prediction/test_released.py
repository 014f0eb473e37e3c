"""Results and their ledger, as smsnet 0.1.0 wrote them for /data/a.jpg and /data/clip.mp4."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from smsnet.core.skeleton import COCO
from smsnet.formats.catalog import read_results
from smsnet.formats.ledger import LEDGER_NAME, Ledger

RELEASED = Path(__file__).parents[1] / "data/released/results"


@pytest.mark.parametrize("path", sorted(RELEASED.glob("[!.]*")), ids=lambda path: path.name)
def test_every_file_opens_whole(path):
    is_clip = path.name.startswith("clip")
    records = [json.loads(line) for line in (RELEASED / ("clip.jsonl" if is_clip else "a.jsonl")).open()]
    results = read_results(path)
    assert len(results) == len(records) == 1 + is_clip
    for result, record in zip(results, records, strict=True):
        (person,) = record["people"]
        sure = np.array(person["scores"]) >= 0.3
        assert sure.sum() > 5
        assert (result.poses.skeleton, result.poses.ids.tolist()) == (COCO, [1])
        assert not is_clip or result.index == record["frame"]
        np.testing.assert_allclose(result.poses.keypoints[0, sure], np.array(person["keypoints"])[sure], atol=0.011)


def test_its_ledger_still_tells_results_from_edits(predict, tmp_path):
    out = Path(shutil.copytree(RELEASED, "out"))
    entries = [json.loads(line) for line in (out / LEDGER_NAME).read_text().split("\n")[1:]]
    for entry in entries:  # As if they had been written here.
        entry["source"] = str(tmp_path.resolve() / Path(entry["source"]).name)
        for name, stamp in entry["files"].items():
            if stamp:
                os.utime(out / name, ns=(stamp[1], stamp[1]))
    (out / LEDGER_NAME).write_text("".join("\n" + json.dumps(entry) for entry in entries))
    assert all(Ledger(out).wrote(path.name) for path in out.glob("[!.]*"))
    (out / "a.csv").write_text("edited")
    Image.new("RGB", (24, 16)).save("a.jpg")
    assert predict("a.jpg", "-f", "json,csv", "--out", out)[0] == 0
    assert read_results(out / "a.json")[0].width == 24
    assert (out / "a.csv").read_text() == "edited"
    assert (out / "a-jpg.csv").exists()
