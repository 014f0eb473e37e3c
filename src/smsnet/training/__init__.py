"""Training and fine-tuning: one loop for SMS-Net, its variants, the teacher and the detector."""

from smsnet.core.errors import require_extra

require_extra("train", "Training", "torch", "timm", "accelerate", "tensorboard", "pydantic")

from smsnet.training.loop import Callbacks  # noqa: E402
from smsnet.training.machine import Machine  # noqa: E402
from smsnet.training.mixture import Sources  # noqa: E402
from smsnet.training.parts import train  # noqa: E402
from smsnet.training.plan import plan_run  # noqa: E402

__all__ = ["Callbacks", "Machine", "Sources", "plan_run", "train"]
