"""Training and fine-tuning: one loop for SMS-Net, its variants, the teacher and the person detector."""

from smsnet.errors import require_extra

require_extra("train", "Training", "torch", "timm", "accelerate", "tensorboard", "pydantic", "filelock")
