"""What the tests of whole runs share."""

import signal

import numpy as np

from smsnet.models.model_file import ModelFile
from smsnet.training import Callbacks, Machine

CPU = Machine("cpu", threads=1)
CTRL_C = Callbacks(on_step=lambda state, _: state.step == 1 and signal.raise_signal(signal.SIGINT))
"""Stops a run after its second step."""


def weights(out, name="last"):
    return ModelFile.read(out / f"{name}.safetensors").weights


def same(first, second):
    return all(np.array_equal(value, second[name]) for name, value in first.items())
