"""COCO AP: ours as `smsnet eval` measures it, the peers' as their makers publish it."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path

from .environments import run
from .inputs import Scene
from .rows import NETWORK_RUNTIMES, Contender

SIZES = ("tiny", "small", "large", "huge")
EVAL_BOXES: dict[Scene, str] = {"person": "gt", "photo": "detect"}
MEASURED = [Contender(scene, size) for scene in EVAL_BOXES for size in SIZES]


@dataclass(frozen=True)
class Published:
    scene: Scene
    model: str
    average_precision: float

    @property
    def contenders(self) -> list[Contender]:
        return [Contender(self.scene, self.model, runtime) for runtime in NETWORK_RUNTIMES]


PUBLISHED = (
    Published("person", "RTMPose-t", 68.2),  # mmpose 1.3.2, rtmpose_coco.yml
    Published("person", "Lite-HRNet-18", 64.8),  # the README of HRNet/Lite-HRNet
    Published("person", "Lite-HRNet-30", 67.2),
    Published("photo", "YOLO11n-pose", 50.0),  # Ultralytics
)
PUBLISHED_PROTOCOLS: dict[Scene, str] = {
    "person": "val2017, a large detector's boxes, flip test",
    "photo": "val2017, its own boxes",
}
MEASURED_PROTOCOLS: dict[Scene, str] = {
    "person": "true boxes, no flip test",
    "photo": "its own detector, no flip test",
}


def measure_average_precision(contender: Contender, coco: Path, variables: dict[str, str]) -> float:
    smsnet = [sys.executable, "-m", "smsnet"]
    options = ["--model", contender.model, "--boxes", EVAL_BOXES[contender.scene], "--json"]
    data: list[str | Path] = [coco / "annotations.json", "--images", coco / "images"]
    return float(json.loads(run([*smsnet, "eval", *data, *options], **variables))["AP"])
