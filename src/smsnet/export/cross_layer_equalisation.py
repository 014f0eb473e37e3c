"""Rescales a network's channels to one range, without changing what it computes.

Int8 runtimes give a whole tensor one step size, and these networks' channels differ widely in range, so the
small ones would round to nothing. A channel can be divided by any positive number where it is made, if every
convolution that reads it multiplies it back and nothing between them cares about its scale.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import torch
from scipy.cluster.hierarchy import DisjointSet
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.weak import WeakTensorKeyDictionary

_FIXED = 0
"""The label of channels whose scale must stay as it is."""
_LEAST_RANGE = 0.25
"""A channel counts as at least this share of its layer's median range: calibration may have missed its moment."""
_SCALE_FREE = {
    *("relu", "max_pool2d", "adaptive_avg_pool2d", "interpolate"),
    *("cat", "stack", "split", "flatten", "reshape", "permute", "transpose"),
}


def equalise(network: Callable[[Tensor], Tensor], batches: Iterable[Tensor]) -> None:
    """Change the weights that `network` uses so that each free channel reaches about 1 on these inputs."""
    follower = _ChannelFollower()
    for batch in batches:
        follower.run(network, batch)
    scales = follower.scales()
    for weight, bias, labels in follower.makers:
        weight /= scales[labels].view(-1, *[1] * (weight.ndim - 1))
        if bias is not None:
            bias /= scales[labels]
    for weight, labels in follower.readers:
        by_group = scales[labels].view(-1, weight.shape[1])
        weight *= by_group.repeat_interleave(len(weight) // len(by_group), 0)[..., None, None]


class _ChannelFollower(TorchFunctionMode):
    """Labels each channel where it is made and follows it to its readers, in any network, as that network runs.

    A tensor's labels are a tensor of its shape, so an operation that only moves values moves the labels alike.
    """

    def __init__(self) -> None:
        super().__init__()
        self.makers: list[tuple[Tensor, Tensor | None, Tensor]] = []
        self.readers: list[tuple[Tensor, Tensor]] = []
        self._tied = DisjointSet([_FIXED])
        self._ranges: list[tuple[Tensor, Tensor]] = []
        self._labels = WeakTensorKeyDictionary()
        self._count = 1

    def run(self, network: Callable[[Tensor], Tensor], batch: Tensor) -> None:
        # Every run hands out the same labels, so only the ranges add up.
        self.makers, self.readers, self._count = [], [], 1
        with self:
            output = network(batch)
        self._fix(output)

    def scales(self) -> Tensor:
        """For each label, the greatest range among the channels that are tied to it."""
        ranges = np.zeros(self._count, np.float32)
        for labels, reached in self._ranges:
            np.maximum.at(ranges, labels.numpy(), reached.numpy())
        for _, _, labels in self.makers:
            own = ranges[labels.numpy()]
            ranges[labels.numpy()] = own.clip(max(_LEAST_RANGE * np.median(own), 1e-3))
        for tied in self._tied.subsets():
            ranges[list(tied)] = 1 if _FIXED in tied else ranges[list(tied)].max()
        return torch.from_numpy(ranges)

    def __torch_function__(self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        name = func.__name__.rstrip("_")
        result = func(*args, **kwargs)
        labelled = [value for value in tree_leaves((args, kwargs)) if self._is_labelled(value)]
        if func is F.conv2d:
            self.readers.append((args[1], self._by_channel(args[0])))
            self._make(result, args[1], args[2])
        elif func is F.batch_norm:
            self._fix(args[0])
            self._make(result, *(kwargs[key] if key in kwargs else args[i] for i, key in ((3, "weight"), (4, "bias"))))
        elif not labelled or not any(isinstance(value, Tensor) for value in tree_leaves(result)):
            pass
        elif name in _SCALE_FREE:
            moved = func(*tree_map_only(Tensor, self._labels_of, args), **kwargs)
            for value, labels in zip(tree_leaves(result), tree_leaves(moved), strict=True):
                self._labels[value] = labels
        elif name == "mul" and len(labelled) == 1:
            self._labels[result] = self._labels[labelled[0]].expand_as(result)
        elif name == "add" and len(labelled) == 2 and args[0].shape == args[1].shape:
            for first, second in zip(*(self._by_channel(value).tolist() for value in labelled), strict=True):
                self._tied.merge(first, second)
            self._labels[result] = self._labels[labelled[0]]
            self._measure(result)
        else:
            for value in labelled:
                self._fix(value)
        return result

    def _is_labelled(self, value: Any) -> bool:
        return isinstance(value, Tensor) and value in self._labels

    def _labels_of(self, tensor: Tensor) -> Tensor:
        return self._labels.get(tensor, torch.tensor(float(_FIXED)).expand_as(tensor))

    def _by_channel(self, tensor: Tensor) -> Tensor:
        return self._labels_of(tensor)[0, :, 0, 0].round().long()

    def _make(self, result: Tensor, weight: Tensor, bias: Tensor | None) -> None:
        labels = torch.arange(self._count, self._count + len(weight))
        self._count += len(weight)
        for label in labels.tolist():
            self._tied.add(label)
        self.makers.append((weight, bias, labels))
        self._labels[result] = labels.float().view(1, -1, 1, 1).expand_as(result)
        self._measure(result)

    def _measure(self, tensor: Tensor) -> None:
        self._ranges.append((self._by_channel(tensor), tensor.abs().amax((0, 2, 3))))

    def _fix(self, tensor: Tensor) -> None:
        labels = self._labels_of(tensor)
        unexpanded = labels[tuple(slice(None if stride else 1) for stride in labels.stride())]
        for label in unexpanded.round().unique().long().tolist():
            self._tied.merge(label, _FIXED)
