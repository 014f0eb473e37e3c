"""Training and fine-tuning: one loop for SMS-Net, its variants, the teacher and the person detector."""

from smsnet.core.errors import require_extra

require_extra("train", "Training", "torch", "timm", "accelerate", "tensorboard", "pydantic", "filelock")

from smsnet.training.loop import Listener, train  # noqa: E402
from smsnet.training.mixture import Sources  # noqa: E402
from smsnet.training.plan import Machine, plan_run  # noqa: E402

__all__ = ["Listener", "Machine", "Sources", "plan_run", "train"]
