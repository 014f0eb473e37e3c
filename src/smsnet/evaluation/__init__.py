"""Measuring a model on labelled data."""

from smsnet.evaluation.breakdowns import pixel_error
from smsnet.evaluation.coco_ap import box_ap
from smsnet.evaluation.running import evaluate, predict
from smsnet.evaluation.scoring import Evaluation, score

__all__ = ["Evaluation", "box_ap", "evaluate", "pixel_error", "predict", "score"]
