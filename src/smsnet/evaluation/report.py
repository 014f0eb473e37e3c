"""An evaluation as one self-contained HTML page: tables, plots, and the best and worst poses drawn."""

import base64
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from jinja2 import Template

from smsnet.core.geometry import HALF_PIXEL, crop_transforms, warp
from smsnet.core.poses import Poses
from smsnet.evaluation import summary
from smsnet.evaluation.matching import MISSED, Matches
from smsnet.evaluation.plots import plots
from smsnet.evaluation.scoring import Evaluation
from smsnet.media.drawing import draw_poses

EXAMPLES = 8
TILE = (320, 240)


@dataclass(frozen=True)
class Example:
    picture: str
    photo: str
    verdict: str


def write_report(path: Path, evaluation: Evaluation, settings: dict[str, Any]) -> None:
    template = Template((Path(__file__).parent / "report.html").read_text("utf-8"), autoescape=True)
    page = template.render(
        headline=evaluation.headline,
        conditions=summary.conditions(evaluation, settings),
        main_tables=summary.main_tables(evaluation),
        tables=[summary.joint_table(evaluation), summary.score_table(evaluation)],
        right="within half a head" if evaluation.uses_heads else "at an OKS of 0.5 or more for that joint alone",
        plots={caption: _address(svg, "svg+xml") for caption, svg in plots(evaluation).items()},
        galleries=_galleries(evaluation),
    )
    path.write_text(page, "utf-8", "replace")


def _galleries(evaluation: Evaluation) -> dict[str, list[Example]]:
    """People with few labelled joints would fill both ends of the ranking, so they are not drawn."""
    matches, photos = evaluation.matches, evaluation.dataset.photos
    joints = matches.labelled.sum(1)
    drawable = np.flatnonzero([photos[index].path.is_file() for index in matches.photo])
    if not len(drawable):
        return {}
    well_labelled = drawable[joints[drawable] >= np.median(joints[drawable])]
    quality = (matches.within(0.5) * matches.labelled).sum(1) / joints if evaluation.uses_heads else matches.oks
    ranked = well_labelled[np.lexsort((-matches.oks[well_labelled], -quality[well_labelled]))]
    is_missed = matches.pose[ranked] == MISSED
    better, worse = np.array_split(ranked[~is_missed], 2)
    orders = {"Best poses": better, "Worst poses": worse[::-1], "Not found": ranked[is_missed]}
    measure = "PCKh@0.5" if evaluation.uses_heads else "OKS"
    return {
        title: [_example(evaluation, row, f"{measure} {100 * quality[row]:.1f}") for row in _firsts(rows, matches)]
        for title, rows in orders.items()
        if len(rows)
    }


def _firsts(rows: np.ndarray, matches: Matches) -> np.ndarray:
    """The first few of these people, no two from one photo."""
    return rows[np.sort(np.unique(matches.photo[rows], return_index=True)[1])[:EXAMPLES]]


def _example(evaluation: Evaluation, row: int, verdict: str) -> Example:
    """One person's crop twice: with the prediction, and with the label."""
    matches, skeleton = evaluation.matches, evaluation.dataset.require_skeleton()
    photo, person = evaluation.dataset.photos[matches.photo[row]], matches.person[row]
    transform = crop_transforms(photo.boxes[[person]], TILE)[0]
    tile = warp(photo.read(), transform, TILE)

    def drawn(keypoints: np.ndarray, scores: np.ndarray) -> np.ndarray:
        points = (keypoints + HALF_PIXEL - transform[:, 2]) / transform[0, 0] - HALF_PIXEL
        return draw_poses(tile, Poses([points], [scores], [[0, 0, *TILE[::-1]]], [1], skeleton))

    predicted = tile
    if matches.pose[row] != MISSED:
        # Every joint that was scored is drawn, however unsure the model was of it.
        keypoints = evaluation.predictions[matches.photo[row]].keypoints[matches.pose[row]]
        predicted = drawn(keypoints, matches.labelled[row])
    pair = np.hstack([predicted, drawn(photo.keypoints[person], matches.labelled[row])])
    _, jpeg = cv2.imencode(".jpg", pair[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 88])
    return Example(_address(jpeg.tobytes(), "jpeg"), photo.path.name, verdict)


def _address(picture: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(picture).decode()}"
