"""What an exported file computes: a network with its normalisation before it and its decoding after it."""

import numpy as np
import torch
from torch import Tensor, nn

from smsnet.export.cross_layer_equalisation import equalise
from smsnet.export.gptq import round_weights
from smsnet.export.shaping import fix_positions, reshaped
from smsnet.models.model_file import ModelFile, ModelSpec
from smsnet.nn import SMSNet, load_network
from smsnet.nn.decoding import decode_boxes, decode_heatmaps
from smsnet.nn.teacher import Teacher


class ExportGraph(nn.Module):
    """RGB floats in 0..255 to the decoded results and the maps that they were read from.

    Args:
        calibration: (N, H, W, 3) uint8 pictures. With them, the network is prepared for int8.
        planar: take (N, 3, H, W), as ncnn and Core ML hold pictures, in place of (N, H, W, 3).
        channels_last: the runtime keeps channels last, whatever the graph says.
        weight_steps: how many steps either side of zero the converter gives an int8 weight.
    """

    def __init__(
        self,
        model: ModelFile,
        calibration: np.ndarray | None = None,
        *,
        planar: bool = False,
        channels_last: bool = False,
        weight_steps: int = 127,
    ) -> None:
        super().__init__()
        self.spec, self.planar = model.spec, planar
        self.network = reshaped(load_network(model), channels_last=channels_last, for_int8=calibration is not None)
        if isinstance(self.network, SMSNet):
            for stack in list(self.network.stacks)[:-1]:
                stack.heatmaps = nn.Identity()  # Only the last is read, and pnnx crashes on a layer that nothing reads.
        if isinstance(self.network, Teacher) and self.network.is_transformer:
            fix_positions(self.network, model.spec.input_size)
        self.mean = nn.Buffer(255 * torch.tensor(model.spec.mean).view(1, 3, 1, 1))
        self.scale = nn.Buffer(1 / (255 * torch.tensor(model.spec.std).view(1, 3, 1, 1)))
        self.eval().requires_grad_(False)
        if calibration is not None:
            batches = torch.tensor(calibration).permute(0, 3, 1, 2).split(2)
            equalise(self._maps, batches)
            round_weights(self.network, self._maps, batches, weight_steps)

    def example(self) -> Tensor:
        """An input to trace with."""
        size = self.spec.input_size
        return torch.zeros((1, 3, *size) if self.planar else (1, *size, 3))

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        maps = self._maps(pixels if self.planar else pixels.permute(0, 3, 1, 2))
        return decode(self.spec, maps), maps

    def _maps(self, planes: Tensor) -> Tensor:
        output = self.network((planes - self.mean) * self.scale)
        return output if self.spec.kind == "detector" else output[-1]


def decode(spec: ModelSpec, maps: Tensor) -> Tensor:
    """Boxes, or joints with the skeleton's midpoints in their places."""
    if spec.kind == "detector":
        return decode_boxes(maps)
    if not spec.midpoints:
        return decode_heatmaps(maps)
    joints = list(decode_heatmaps(maps).split(1, 1))
    for joint, first, second in spec.midpoints:
        joints[joint] = (joints[first] + joints[second]) * 0.5
    return torch.cat(joints, 1)
