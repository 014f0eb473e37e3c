"""Times a bare ONNX network on one thread: `network_worker.py RUNTIME FILE`.

Its crop, resize and decoding are not counted, which favours the peer.
"""

import sys
from collections.abc import Callable
from itertools import repeat

import numpy as np
from turns import serve

Run = Callable[[], object]


def noise(shape: list[int]) -> np.ndarray:
    return np.random.default_rng(0).standard_normal(shape, dtype=np.float32)


def load_onnx_runtime(path: str) -> tuple[Run, str]:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.add_session_config_entry("session.set_denormal_as_zero", "1")
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    image = session.get_inputs()[0]
    feed = {image.name: noise(image.shape)}
    return lambda: session.run(None, feed), onnxruntime.__version__


def load_openvino(path: str, precision: str) -> tuple[Run, str]:
    import openvino

    settings = {
        "INFERENCE_NUM_THREADS": 1,
        "INFERENCE_PRECISION_HINT": precision,
        "PERFORMANCE_HINT": "LATENCY",
        "CPU_DENORMALS_OPTIMIZATION": True,
    }
    model = openvino.Core().compile_model(path, "CPU", settings)
    request = model.create_infer_request()
    image = noise(list(model.input().shape))
    return lambda: request.infer([image], share_outputs=True), openvino.__version__


def main(runtime: str, path: str) -> None:
    run, version = {
        "ONNX Runtime": lambda: load_onnx_runtime(path),
        "OpenVINO fp32": lambda: load_openvino(path, "f32"),
        "OpenVINO bf16": lambda: load_openvino(path, "bf16"),
    }[runtime]()

    def call() -> int:
        run()
        return 0

    serve(lambda: repeat(call), version)


if __name__ == "__main__":
    main(*sys.argv[1:])
