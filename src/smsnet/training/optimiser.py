"""AdamW on one flat buffer. SMS-Net has hundreds of tiny tensors, and a call for each would cost more than the work."""

from collections import defaultdict

import torch
from torch import Tensor, nn

from smsnet.training.initial_model import is_in_backbone
from smsnet.training.recipes import Recipe

ALIGNMENT = 64


class Optimiser:
    """Moves the network's trainable parameters into one buffer, and their gradients into `gradient`."""

    def __init__(self, network: nn.Module, recipe: Recipe) -> None:
        kinds = defaultdict(list)
        for name, parameter in network.named_parameters():
            if parameter.requires_grad:
                kinds[is_in_backbone(name), parameter.squeeze().ndim > 1].append(parameter)
        self._offsets: dict[Tensor, int] = {}
        spans, end = {}, 0
        for kind, parameters in kinds.items():
            first = end
            for parameter in parameters:
                self._offsets[parameter] = end
                end += parameter.numel() + -parameter.numel() % ALIGNMENT
            spans[kind] = slice(first, end)

        values = torch.zeros(end, device=next(network.parameters()).device)
        self.gradient = torch.zeros_like(values)
        for tensor, place in self.views(values).items():
            tensor.data = place.copy_(tensor.data)
        for tensor, place in self.views(self.gradient).items():
            tensor.grad = place
        groups = []
        for (in_backbone, decays), span in spans.items():
            part = values[span]
            part.grad = self.gradient[span]
            peak = recipe.learning_rate * (recipe.backbone_rate if in_backbone else 1)
            groups.append({"params": [part], "peak": peak, "weight_decay": recipe.weight_decay * decays})
        self._adam = torch.optim.AdamW(groups, betas=(0.9, recipe.beta2))
        self._clip = recipe.clip

    def views(self, flat: Tensor) -> dict[Tensor, Tensor]:
        """Each trainable parameter's place in a buffer like `gradient`."""
        return {
            p: flat.as_strided(p.shape, p.stride(), flat.storage_offset() + offset)
            for p, offset in self._offsets.items()
        }

    def step(self, rate_factor: float) -> bool:
        """Follow `gradient`, unless it is not finite. Returns whether it did."""
        length = self.gradient.norm()
        if not length.isfinite():
            return False
        if self._clip:
            self.gradient *= (self._clip / length).clamp(max=1)
        for group in self._adam.param_groups:
            group["lr"] = group["peak"] * rate_factor
        self._adam.step()
        return True

    def state(self) -> dict[str, Tensor]:
        parts = self._adam.state_dict()["state"]
        return {f"{index}.{name}": value for index, part in parts.items() for name, value in part.items()}

    def restore(self, state: dict[str, Tensor]) -> None:
        parts: dict[int, dict[str, Tensor]] = defaultdict(dict)
        for key, value in state.items():
            index, name = key.split(".")
            parts[int(index)][name] = value
        self._adam.load_state_dict(self._adam.state_dict() | {"state": parts})
