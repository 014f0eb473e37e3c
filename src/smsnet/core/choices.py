"""The names that users choose among. The command line imports these before anything heavy."""

from typing import Literal

BackendName = Literal["auto", "fused", "torch"]
SkeletonName = Literal["coco", "full", "mpii"]
