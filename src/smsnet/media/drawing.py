"""Skeletons drawn on pictures."""

import cv2
import numpy as np

from smsnet.core.poses import KEYPOINT_THRESHOLD, Poses
from smsnet.media.photos import Photo, read_photo

Colour = tuple[int, int, int]

WHITE: Colour = (255, 255, 255)
INK: Colour = (24, 24, 32)
# Orange and blue stay apart under every common kind of colour blindness.
SIDE_COLOURS: dict[str, Colour] = {"left": (255, 150, 20), "right": (30, 175, 255), "": (245, 245, 245)}
PERSON_COLOURS: tuple[Colour, ...] = (
    *((0, 200, 90), (255, 60, 150), (20, 150, 255), (255, 135, 0), (165, 95, 255)),
    *((235, 205, 0), (0, 205, 205), (255, 60, 50), (150, 205, 0), (230, 80, 240)),
)
SUBPIXEL_BITS = 4
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_BONE_WIDTH = 1 / 75
_FARTHEST = 1 << 20
_FACE_SIGMA = 0.04
"""Joints with a smaller OKS tolerance lie close together, as in a face. Finer marks leave it in view."""
_CIRCLE = np.exp(2j * np.pi * np.arange(20) / 20).view(float).reshape(-1, 2) * (1 << SUBPIXEL_BITS)


def draw_poses(photo: Photo, poses: Poses, *, by_id: bool = False, threshold: float = KEYPOINT_THRESHOLD) -> np.ndarray:
    """A new RGB array: the photo with its people's skeletons. Joints scoring under `threshold` are left out.

    The left of each body is orange and the right blue. With `by_id`, which suits video, each person has a colour
    and a number instead, and their left side has a white stripe.
    """
    canvas = read_photo(photo).copy()
    paint_poses(canvas, poses, by_id=by_id, threshold=threshold)
    return canvas


def paint_poses(
    canvas: np.ndarray, poses: Poses, *, by_id: bool = False, threshold: float = KEYPOINT_THRESHOLD
) -> None:
    """`draw_poses` in place, on a contiguous (H, W, 3) uint8 array."""
    shown = (poses.scores >= threshold) & (np.abs(poses.keypoints) < _FARTHEST).all(-1)
    sizes = np.hypot(*(poses.boxes[:, 2:] - poses.boxes[:, :2]).T)
    # Small people are usually farther away, so they go underneath.
    for row in np.argsort(sizes):
        if not shown[row].any():
            continue
        width = float(np.fmin(np.fmax(sizes[row] * _BONE_WIDTH, 1), max(min(canvas.shape[:2]) / 90, 2)))
        colour = PERSON_COLOURS[(poses.ids[row] - 1) % len(PERSON_COLOURS)] if by_id else None
        _paint_person(canvas, poses, row, shown[row], width, colour)
        if colour:
            face = shown[row] & np.less(poses.skeleton.sigmas, _FACE_SIGMA)
            _paint_id(
                canvas, str(poses.ids[row]), poses.keypoints[row, face if face.any() else shown[row]], width, colour
            )


def _paint_person(
    canvas: np.ndarray, poses: Poses, row: int, shown: np.ndarray, width: float, own_colour: Colour | None
) -> None:
    skeleton = poses.skeleton
    points = np.rint(np.where(shown[:, None], poses.keypoints[row], 0) * (1 << SUBPIXEL_BITS)).astype(int).tolist()
    widths = [width * (0.55 if sigma < _FACE_SIGMA else 1) for sigma in skeleton.sigmas]
    rim = 1 + width * 0.25

    def bone(a: int, b: int, thickness: float, colour: Colour) -> None:
        cv2.line(canvas, points[a], points[b], colour, max(round(thickness), 1), cv2.LINE_AA, SUBPIXEL_BITS)

    def dot(joint: int, radius: float, colour: Colour) -> None:
        # OpenCV's own small circles come out as diamonds.
        outline = (_CIRCLE * radius + points[joint]).astype(np.int32)
        cv2.fillConvexPoly(canvas, outline, colour, cv2.LINE_AA, SUBPIXEL_BITS)

    bones = [
        (a, b, min(widths[a], widths[b]), _side_of_bone(skeleton.sides[a], skeleton.sides[b]))
        for a, b in skeleton.edges
        if shown[a] and shown[b]
    ]
    for a, b, thickness, side in bones:
        if thickness >= 2:
            bone(a, b, thickness + 2 * round(rim / 2), INK)
        bone(a, b, thickness, own_colour or SIDE_COLOURS[side])
        if own_colour and side == "left":
            bone(a, b, thickness * 0.3, WHITE)
    for joint in np.flatnonzero(shown).tolist():
        side, radius = skeleton.sides[joint], widths[joint] * 0.9 + 0.3
        if radius >= 2:
            dot(joint, radius + rim / 2, INK)
        dot(joint, radius, own_colour or SIDE_COLOURS[side])
        if own_colour and side == "left":
            dot(joint, radius * 0.6, WHITE)


def _side_of_bone(first: str, second: str) -> str:
    return "" if first and second and first != second else first or second


def _paint_id(canvas: np.ndarray, text: str, points: np.ndarray, width: float, colour: Colour) -> None:
    """A numbered tag above the points, kept inside the picture."""
    height = 8 + width * 1.6
    reach = height * 0.4 * (len(text) - 1)
    x, y = float(points[:, 0].mean()), float(points[:, 1].min())
    x = min(max(x, reach + height), canvas.shape[1] - reach - height)
    y = min(max(y - height - width * 8, height), canvas.shape[0] - height)
    cv2.line(
        canvas, (round(x - reach), round(y)), (round(x + reach), round(y)), colour, round(height * 1.7), cv2.LINE_AA
    )
    scale, stroke = height / 21, max(round(height / 10), 1)
    (wide, _), _ = cv2.getTextSize(text, _FONT, scale, stroke)
    cv2.putText(canvas, text, (round(x - wide / 2), round(y + height / 2)), _FONT, scale, INK, stroke, cv2.LINE_AA)
