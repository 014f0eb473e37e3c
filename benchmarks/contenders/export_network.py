"""Write a peer's network as ONNX: `export_network.py NAME FILE`, in the export environment.

The weights are random, because only the speed is measured.
"""

import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from unittest.mock import MagicMock

import torch

MMPOSE_CONFIGS = {
    "RTMPose-t": "rtmpose/coco/rtmpose-t_8xb256-420e_coco-256x192.py",
    "Lite-HRNet-18": "topdown_heatmap/coco/td-hm_litehrnet-18_8xb64-210e_coco-256x192.py",
    "Lite-HRNet-30": "topdown_heatmap/coco/td-hm_litehrnet-30_8xb64-210e_coco-256x192.py",
}


class StubImporter(MetaPathFinder, Loader):
    """Stands in for compiled packages that the peers import but these networks never call."""

    PACKAGES = ("mmcv._ext", "torchvision", "xtcocotools")

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name.startswith(self.PACKAGES):
            return ModuleSpec(name, self, is_package=True)
        return None

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return MagicMock(__name__=spec.name, __version__="99.0.0", __path__=[], __spec__=spec)

    def exec_module(self, module: ModuleType) -> None:
        pass


def build_mmpose(name: str) -> torch.nn.Module:
    import mmpose
    from mmengine import Config
    from mmpose.registry import MODELS
    from mmpose.utils import register_all_modules

    register_all_modules()
    configs = Path(mmpose.__file__).parent / ".mim/configs/body_2d_keypoint"
    model = Config.fromfile(configs / MMPOSE_CONFIGS[name]).model
    model.backbone.pop("init_cfg", None)
    return torch.nn.Sequential(MODELS.build(model.backbone), MODELS.build(model.head))


def build_yolo() -> torch.nn.Module:
    from ultralytics.nn.tasks import PoseModel

    network = PoseModel("yolo11n-pose.yaml", nc=1, verbose=False)
    head = network.model[-1]
    head.export, head.format = True, "onnx"
    return network


def fit_normalisation(network: torch.nn.Module, batch: torch.Tensor) -> None:
    """Keep activations near 1, as trained weights do: denormal numbers would slow the peer."""
    network.eval()
    for module in network.modules():
        if isinstance(module, torch.nn.modules.batchnorm._BatchNorm):
            module.reset_running_stats()
            module.momentum = None
            module.train()
    with torch.no_grad():
        network(batch)
    network.eval()


def main(name: str, path: str) -> None:
    sys.meta_path.insert(0, StubImporter())
    torch.manual_seed(0)
    if name in MMPOSE_CONFIGS:
        network, size = build_mmpose(name), (256, 192)
    else:
        network, size = build_yolo(), (640, 640)
    batch = torch.randn(4, 3, *size)
    fit_normalisation(network, batch)
    torch.onnx.export(network, (batch[:1],), path, input_names=["image"], opset_version=17, dynamo=False)
    print(f"{name}: {sum(p.numel() for p in network.parameters()) / 1e6:.2f} M parameters")


if __name__ == "__main__":
    main(*sys.argv[1:])
