"""The peers' virtual environments and exported networks, made once in a cache folder."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

SCRIPTS = Path(__file__).resolve().parent.parent / "contenders"


@dataclass(frozen=True)
class Environment:
    """`peers` go in without their declared dependencies; `needs` are the few that they use."""

    name: str
    peers: str
    needs: str


EXPORT = Environment(
    "export",
    # torchvision is stubbed, but Ultralytics reads its version.
    peers="mmpose==1.3.2 mmcv-lite==2.1.0 mmengine==0.10.7 mmdet==3.3.0 ultralytics==8.4.190 torchvision",
    needs="torch==2.13.0 setuptools<80 onnx numpy opencv-python-headless pillow scipy matplotlib"
    " pycocotools addict pyyaml rich termcolor yapf json_tricks munkres shapely terminaltables"
    " six tqdm psutil requests",
)
# Not pinned, so that the peers run on the best that their runtimes have become.
RUNTIMES = Environment("runtimes", peers="openvino", needs="onnxruntime numpy packaging")
MEDIAPIPE = Environment(
    "mediapipe",
    # The last release that carries its model.
    peers="mediapipe==0.10.21",
    needs="numpy<2 protobuf>=4.25.3,<5 absl-py attrs flatbuffers opencv-python-headless<4.12 matplotlib",
)


def python_of(environment: Environment, cache: Path) -> Path:
    """The environment's interpreter, installed first if it is missing or out of date."""
    folder = cache / environment.name
    python, stamp = folder / "bin/python", folder / "installed.txt"
    wanted = f"{environment.needs}\n{environment.peers}\n"
    if not (python.exists() and stamp.exists() and stamp.read_text() == wanted):
        print(f"Installing {environment.peers} in {folder}", file=sys.stderr)
        install: list[str | Path] = [python, "-m", "pip", "install", "--no-compile"]
        run([sys.executable, "-m", "venv", "--clear", folder])
        run([*install, *environment.needs.split()])
        run([*install, "--no-deps", *environment.peers.split()])
        stamp.write_text(wanted)
    return python


def exported_network(name: str, cache: Path) -> Path:
    """The peer's ONNX file, exported first if it is missing."""
    path = cache / "networks" / f"{name}.onnx"
    if not path.exists():
        python = python_of(EXPORT, cache)
        print(f"Exporting {name} to {path}", file=sys.stderr)
        path.parent.mkdir(exist_ok=True)
        unfinished = path.with_suffix(".part")
        run(
            [python, SCRIPTS / "export_network.py", name, unfinished],
            YOLO_OFFLINE="true",
            YOLO_AUTOINSTALL="false",
            YOLO_CONFIG_DIR=str(cache),
        )
        unfinished.rename(path)
    return path


def run(command: list[str | Path], **variables: str) -> str:
    """Return what the command prints, or exit with the end of its errors."""
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr[-2000:]}")
    return done.stdout
