"""The PyTorch modules: the only definition of each network."""

from smsnet.core.errors import require_extra

require_extra("torch", "Working with the PyTorch networks", "torch", "timm")

from smsnet.nn.detector import PersonDetector  # noqa: E402
from smsnet.nn.pose import SMSNet  # noqa: E402
from smsnet.nn.storage import load_network, to_model_file  # noqa: E402

__all__ = ["PersonDetector", "SMSNet", "load_network", "to_model_file"]
