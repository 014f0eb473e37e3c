"""The variants of SMS-Net that Noh, Moon and Lee (2024) report, and their published figures."""

from typing import Any, NamedTuple

DEFAULT_PARTS = {
    "backbone": "efficientnet_b0.ra_in1k",
    "encoder": "shuffle-gated",
    "decoder": "multi-dilation",
    "extractor": "shallow",
}
VARIANTS = {
    "sms-net": DEFAULT_PARTS,
    "mobilenetv2": DEFAULT_PARTS | {"backbone": "mobilenetv2_100.ra_in1k"},
    "mobilenetv3": DEFAULT_PARTS | {"backbone": "mobilenetv3_small_100.lamb_in1k"},
    "soft-gated": DEFAULT_PARTS | {"encoder": "soft-gated"},
    "3x3": DEFAULT_PARTS | {"decoder": "3x3"},
    "soft-gated-3x3": DEFAULT_PARTS | {"encoder": "soft-gated", "decoder": "3x3"},
}
COCO_CROP, MPII_CROP = (256, 192), (256, 256)


class Published(NamedTuple):
    """One row: millions of parameters, billions of multiply-adds (the paper's "GFLOPs"), and AP or PCKh@0.5."""

    parameters: float
    multiply_adds: float
    accuracy: float


# By variant and stacks: COCO (Tables 2, 5 and 7), then MPII (Tables 1, 4 and 6).
_ROWS = {
    ("sms-net", 1): ((0.26, 0.16, 54.5), (0.26, 0.22, 83.2)),
    ("sms-net", 2): ((0.38, 0.22, 61.1), (0.38, 0.30, 85.6)),
    ("sms-net", 4): ((0.63, 0.35, 66.0), (0.63, 0.46, 87.7)),
    ("sms-net", 8): ((1.14, 0.59, 69.6), (1.13, 0.78, 88.5)),
    ("mobilenetv2", 2): ((0.31, 0.22, 58.1), (0.31, 0.29, 85.5)),
    ("mobilenetv2", 4): ((0.56, 0.34, 65.3), (0.55, 0.46, 86.9)),
    ("mobilenetv3", 2): ((0.26, 0.13, 53.8), (0.26, 0.17, 82.2)),
    ("mobilenetv3", 4): ((0.51, 0.25, 60.9), (0.51, 0.34, 84.0)),
    ("soft-gated", 2): ((2.87, 1.17, 67.3), (2.80, 1.50, 87.7)),
    ("soft-gated", 4): ((5.61, 2.25, 70.6), (5.61, 3.00, 88.4)),
    ("3x3", 2): ((3.24, 1.59, 65.7), (3.24, 2.12, 87.2)),
    ("3x3", 4): ((6.35, 3.09, 69.6), (6.53, 4.11, 87.9)),
    ("soft-gated-3x3", 2): ((6.23, 3.26, 67.4), (6.23, 4.34, 88.3)),
    ("soft-gated-3x3", 4): ((12.3, 6.42, 70.8), (12.3, 8.55, 88.6)),
}


def variant_of(architecture: dict[str, Any]) -> str | None:
    """The name of the paper's variant that a pose model's architecture is, if it is one."""
    parts = {part: architecture.get(part, default) for part, default in DEFAULT_PARTS.items()}
    return next((name for name, variant in VARIANTS.items() if variant == parts), None)


def published(architecture: dict[str, Any], crop: tuple[int, int]) -> Published | None:
    """The paper's row for this architecture: COCO's at 256x192, MPII's at 256x256."""
    rows = _ROWS.get((variant_of(architecture) or "", architecture.get("stacks", 0)))
    if rows is None or crop not in (COCO_CROP, MPII_CROP):
        return None
    return Published(*rows[crop == MPII_CROP])
