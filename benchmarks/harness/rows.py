"""Who is compared with whom, and the ratios that the project aims for."""

from dataclasses import dataclass

from .inputs import Scene

SMSNET, MEDIAPIPE = "smsnet", "MediaPipe"
ONNX_RUNTIME, OPENVINO_FP32, OPENVINO_BF16 = "ONNX Runtime", "OpenVINO fp32", "OpenVINO bf16"
NETWORK_RUNTIMES = (ONNX_RUNTIME, OPENVINO_FP32, OPENVINO_BF16)


@dataclass(frozen=True)
class Contender:
    scene: Scene
    model: str
    runtime: str = SMSNET
    option: str = ""
    """Ours only: "exact", or "raw" for video without smoothing."""

    def __str__(self) -> str:
        if self.runtime == SMSNET:
            return f"{self.model}, {self.option}" if self.option else self.model
        return self.model if self.runtime == MEDIAPIPE else f"{self.model}, {self.runtime}"


@dataclass(frozen=True)
class Row:
    """Our time over the peer's, on the fastest of `runtimes`. It must be at most `least`."""

    key: str
    ours: Contender
    peer: str
    runtimes: tuple[str, ...] = NETWORK_RUNTIMES
    least: float | None = None
    goal: float | None = None

    @property
    def rivals(self) -> list[Contender]:
        return [Contender(self.ours.scene, self.peer, runtime) for runtime in self.runtimes]


LARGE = Contender("person", "large")
LARGE_EXACT = Contender("person", "large", option="exact")

ROWS = (
    Row("large", LARGE, "Lite-HRNet-18", least=0.6, goal=0.5),
    Row("huge", Contender("person", "huge"), "Lite-HRNet-30", least=0.6, goal=0.5),
    Row("rtmpose", LARGE, "RTMPose-t", (ONNX_RUNTIME,), least=0.8, goal=0.5),
    Row("video", Contender("video", "large"), "MediaPipe Pose", (MEDIAPIPE,), least=0.5, goal=0.33),
    Row("photo", Contender("photo", "large"), "YOLO11n-pose", least=0.9, goal=0.5),
    Row("large", LARGE, "Lite-HRNet-18", (ONNX_RUNTIME,), least=0.75),
    Row("rtmpose", LARGE, "RTMPose-t", (OPENVINO_FP32,)),
    Row("rtmpose", LARGE, "RTMPose-t", (OPENVINO_BF16,)),
    Row("video", Contender("video", "large", option="raw"), "MediaPipe Pose", (MEDIAPIPE,)),
    Row("crowd", Contender("crowd", "large"), "YOLO11n-pose"),
    Row("exact", LARGE_EXACT, "Lite-HRNet-18"),
    Row("exact", LARGE_EXACT, "RTMPose-t", (ONNX_RUNTIME,)),
    Row("exact", Contender("video", "large", option="exact"), "MediaPipe Pose", (MEDIAPIPE,)),
)
