"""Who is compared with whom."""

from dataclasses import dataclass
from pathlib import Path

SMSNET, MEDIAPIPE = "smsnet", "MediaPipe"
ONNX_RUNTIME, OPENVINO_FP32, OPENVINO_BF16 = "ONNX Runtime", "OpenVINO fp32", "OpenVINO bf16"
OPENVINO = (OPENVINO_FP32, OPENVINO_BF16)
NETWORK_RUNTIMES = (ONNX_RUNTIME, *OPENVINO)


@dataclass(frozen=True)
class Contender:
    scene: str
    """One of person, photo and video, or `crowd_scene` of a clip."""
    model: str
    runtime: str = SMSNET
    option: str = ""
    """Ours only: "fast", "exact", or "raw" for video without smoothing."""

    @property
    def flags(self) -> list[str]:
        return [f"--{self.option}"] if self.option else []

    def __str__(self) -> str:
        if self.runtime == SMSNET:
            return f"{self.model}, {self.option}" if self.option else self.model
        return self.model if self.runtime == MEDIAPIPE else f"{self.model}, {self.runtime}"


@dataclass(frozen=True)
class Row:
    """Our time over the peer's, on the fastest of `runtimes`."""

    job: str
    ours: Contender
    peer: str
    runtimes: tuple[str, ...] = OPENVINO

    @property
    def rivals(self) -> list[Contender]:
        return [Contender(self.ours.scene, self.peer, runtime) for runtime in self.runtimes]


def crowd_scene(clip: Path) -> str:
    return f"crowd: {clip.parent.name if clip.stem == 'clip' else clip.stem}"


def rows_for(has_video: bool, crowds: list[Path]) -> list[Row]:
    large, fast, exact = (Contender("person", "large", option=option) for option in ("", "fast", "exact"))
    rows = [
        Row("one large person, from a box", large, "RTMPose-t", (ONNX_RUNTIME,)),
        Row("one large person, from a box", large, "RTMPose-t"),
        Row("one large person, from a box", large, "Lite-HRNet-18"),
        Row("the same, `fast=True`", fast, "RTMPose-t"),
        Row("the same, `exact=True`", exact, "RTMPose-t"),
        Row("everyone in a COCO photo", Contender("photo", "large"), "YOLO11n-pose"),
        Row("the same, `fast=True`", Contender("photo", "large", option="fast"), "YOLO11n-pose"),
    ]
    for job, option in (("a video frame, one person", ""), ("the same, `smooth=False`", "raw")) if has_video else ():
        rows.append(Row(job, Contender("video", "large", option=option), "MediaPipe Pose", (MEDIAPIPE,)))
    for scene in map(crowd_scene, crowds):
        rows.append(Row(f"a video frame, {scene}", Contender(scene, "large"), "YOLO11n-pose"))
    return rows
