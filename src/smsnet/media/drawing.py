"""Skeletons drawn on pictures."""

import itertools

import cv2
import numpy as np

from smsnet.core.poses import KEYPOINT_THRESHOLD, Poses
from smsnet.core.skeleton import Skeleton
from smsnet.media.photos import Photo, read_photo

Colour = tuple[int, int, int]
Points = list[list[int]]
"""x and y, in units of which a pixel has 2 ** SUBPIXEL_BITS."""

WHITE: Colour = (255, 255, 255)
INK: Colour = (24, 24, 32)
# Orange and blue stay apart under every common kind of colour blindness.
SIDE_COLOURS: dict[str, Colour] = {"left": (255, 150, 20), "right": (30, 175, 255), "": (245, 245, 245)}
PERSON_COLOURS: tuple[Colour, ...] = (
    *((0, 200, 90), (255, 60, 150), (20, 150, 255), (255, 135, 0), (165, 95, 255)),
    *((235, 205, 0), (0, 205, 205), (255, 60, 50), (150, 205, 0), (230, 80, 240)),
)
_CENTRAL_COLOURS: tuple[Colour, ...] = (
    (255, 60, 150),
    (255, 240, 60),
    (165, 95, 255),
    WHITE,
    (0, 230, 210),
    (200, 0, 0),
)
SUBPIXEL_BITS = 4
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_BONE_WIDTH = 1 / 75
_FARTHEST = 1 << 20
_FACE_SIGMA = 0.04
"""Joints with a smaller OKS tolerance lie close together, as in a face. Finer marks leave it in view."""
_LEAST_LONE_RADIUS = 3
_CIRCLE = np.exp(2j * np.pi * np.arange(20) / 20).view(float).reshape(-1, 2) * (1 << SUBPIXEL_BITS)


def draw_poses(photo: Photo, poses: Poses, *, by_id: bool = False, threshold: float = KEYPOINT_THRESHOLD) -> np.ndarray:
    """A new RGB array: the photo with its people's skeletons. Joints scoring under `threshold` are left out.

    The left of each body is orange and the right blue. With `by_id`, which suits video, each person has a colour
    and a number instead, and their left side has a white stripe. In a skeleton without bones, each central joint has
    a colour of its own.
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
        points = np.rint(np.where(shown[row, :, None], poses.keypoints[row], 0) * (1 << SUBPIXEL_BITS)).astype(int)
        paint = _paint_body if poses.skeleton.edges else _paint_lone_joints
        paint(canvas, poses.skeleton, points.tolist(), shown[row], width, colour)
        if colour:
            face = shown[row] & _is_fine(poses.skeleton)
            _paint_id(
                canvas, str(poses.ids[row]), poses.keypoints[row, face if face.any() else shown[row]], width, colour
            )


def _is_fine(skeleton: Skeleton) -> np.ndarray:
    """The joints of a face, and the top of the head, whose bone runs across it."""
    fine = np.less(skeleton.sigmas, _FACE_SIGMA) | np.equal(skeleton.names, "head_top")
    return fine & bool(skeleton.edges)


def _dot(canvas: np.ndarray, point: list[int], radius: float, colour: Colour) -> None:
    # OpenCV's own small circles come out as diamonds.
    cv2.fillConvexPoly(canvas, (_CIRCLE * radius + point).astype(np.int32), colour, cv2.LINE_AA, SUBPIXEL_BITS)


def _paint_lone_joints(
    canvas: np.ndarray, skeleton: Skeleton, points: Points, shown: np.ndarray, width: float, own_colour: Colour | None
) -> None:
    """With no bones to go by, only colour tells a snout from a tail."""
    radius, colours = max(width, _LEAST_LONE_RADIUS), itertools.cycle(_CENTRAL_COLOURS)
    for point, side, is_shown in zip(points, skeleton.sides, shown, strict=True):
        colour = SIDE_COLOURS[side] if side else next(colours)
        if is_shown:
            _dot(canvas, point, radius * 1.3, own_colour or INK)
            _dot(canvas, point, radius * 0.8, colour)


def _paint_body(
    canvas: np.ndarray, skeleton: Skeleton, points: Points, shown: np.ndarray, width: float, own_colour: Colour | None
) -> None:
    widths = (width * np.where(_is_fine(skeleton), 0.55, 1)).tolist()
    rim = 1 + width * 0.25

    def bone(a: int, b: int, thickness: float, colour: Colour) -> None:
        cv2.line(canvas, points[a], points[b], colour, max(round(thickness), 1), cv2.LINE_AA, SUBPIXEL_BITS)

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
            _dot(canvas, points[joint], radius + rim / 2, INK)
        _dot(canvas, points[joint], radius, own_colour or SIDE_COLOURS[side])
        if own_colour and side == "left":
            _dot(canvas, points[joint], radius * 0.6, WHITE)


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
