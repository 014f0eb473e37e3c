"""A model as deep as huge, for timing only."""

from copy import deepcopy
from pathlib import Path

from smsnet.model_file import STACKS_BY_SIZE, open_model


def write_huge(path: Path) -> Path:
    """Repeats large's stacks, which keeps the activations in a trained network's range."""
    from smsnet.nn import SMSNet, load_network, to_model_file

    large = open_model("large")
    network = load_network(large)
    assert isinstance(network, SMSNet)
    added = STACKS_BY_SIZE["huge"] - large.spec.stacks
    network.stacks.extend(deepcopy(network.stacks[-added:]))
    network.architecture["stacks"] += added
    to_model_file(network, large.spec.input_size, large.spec.skeleton).write(path)
    return path
