"""The one way from a picture to its people: detect, crop, run, decode, NMS."""

from smsnet.pipeline.config import PipelineConfig
from smsnet.pipeline.observations import Observations
from smsnet.pipeline.pipeline import Pipeline

__all__ = ["Observations", "Pipeline", "PipelineConfig"]
