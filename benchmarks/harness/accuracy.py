"""COCO AP: ours as `smsnet eval` measures it, the peers' as their makers publish it."""

import json
import sys
from pathlib import Path

from .environments import run
from .rows import Contender

PUBLISHED = {
    ("person", "RTMPose-t"): 68.2,  # mmpose 1.3.2, rtmpose_coco.yml
    ("person", "Lite-HRNet-18"): 64.8,  # the README of HRNet/Lite-HRNet
    ("person", "Lite-HRNet-30"): 67.2,
    ("photo", "YOLO11n-pose"): 50.0,  # Ultralytics
}
PUBLISHED_PROTOCOLS = {"person": "val2017, a large detector's boxes, flip test", "photo": "val2017, its own boxes"}
MEASURED_PROTOCOLS = {"person": "true boxes, no flip test", "photo": "its own detector, no flip test"}


def measure_average_precision(contender: Contender, coco: Path, variables: dict[str, str]) -> float:
    options = ["--model", contender.model, "--boxes", "gt" if contender.scene == "person" else "detect", "--json"]
    data: list[str | Path] = [coco / "annotations.json", "--images", coco / "images"]
    output = run([sys.executable, "-m", "smsnet", "eval", *data, *options, *contender.flags], **variables)
    return float(json.loads(output)["AP"])
