"""The report's plots."""

import io
import warnings
from collections.abc import Callable

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from smsnet.evaluation.breakdowns import score_bands
from smsnet.evaluation.scoring import Evaluation

BLUE, GREY = "#1473c8", "#9aa3ad"
# Text stays text, for the browser's fonts to draw, and a "$" in a joint's name starts no formula.
_STYLE = {
    "svg.hashsalt": "smsnet",
    "svg.fonttype": "none",
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def plots(evaluation: Evaluation) -> dict[str, bytes]:
    """SVG pictures by their captions."""
    painters: dict[str, Callable[[Axes, Evaluation], None]] = {
        "Joints within each distance of their label": _accuracy_by_distance,
        "Accuracy by joint": _accuracy_by_joint,
        "How often a joint is right at each score": _accuracy_by_score,
    }
    if evaluation.precision is not None:
        painters = {"Precision and recall at each OKS": _precision_and_recall} | painters
    pictures = {}
    with rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        for caption, paint in painters.items():
            figure, file = Figure((5.4, 3.8), layout="constrained"), io.BytesIO()
            paint(figure.subplots(), evaluation)
            figure.savefig(file, format="svg", metadata={"Date": None})
            pictures[caption] = file.getvalue()
    return pictures


def _precision_and_recall(axes: Axes, evaluation: Evaluation) -> None:
    assert evaluation.precision is not None
    thresholds = np.linspace(0.5, 0.95, len(evaluation.precision))
    for row in (0, 3, 5, 7, 8):
        curve = 100 * evaluation.precision[row]
        axes.plot(np.linspace(0, 100, len(curve)), curve, label=f"{thresholds[row]:.2f}: AP {curve.mean():.1f}")
    axes.set(xlabel="Recall, %", ylabel="Precision, %", xlim=(0, 100), ylim=(0, 101))
    axes.legend(fontsize="small", loc="lower left")


def _accuracy_by_distance(axes: Axes, evaluation: Evaluation) -> None:
    matches, averaged = evaluation.matches, evaluation.averaged_joints
    distances = np.linspace(0, 0.5 if evaluation.uses_heads else 0.2, 41)
    within = [matches.within(distance) for distance in distances]
    for place, joint in enumerate(joint for joint in averaged if matches.labelled[:, joint].any()):
        curve = np.array([matches.percent(right, joint) for right in within])
        axes.plot(distances, curve, color=GREY, linewidth=0.6, label=None if place else "Each joint")
    mean = np.array([matches.percent(right, averaged) for right in within], float)
    axes.plot(distances, mean, color=BLUE, linewidth=2.5, label="Mean")
    unit = "head sizes (PCKh)" if evaluation.uses_heads else "the box's longer side (PCK)"
    axes.set(xlabel=f"Distance, in {unit}", ylabel="Joints, %", xlim=(0, distances[-1]), ylim=(0, 101))
    axes.legend(fontsize="small", loc="lower right")


def _accuracy_by_joint(axes: Axes, evaluation: Evaluation) -> None:
    name = next(iter(next(iter(evaluation.by_joint.values()))))
    values = {joint: value for joint, figures in evaluation.by_joint.items() if (value := figures[name]) is not None}
    axes.get_figure().set_figheight(max(3.8, 0.17 * len(values)))  # type: ignore[union-attr]
    axes.bar_label(axes.barh(list(values), list(values.values()), color=BLUE), fmt="%.1f", padding=2, fontsize="small")
    axes.set(xlabel=f"{name}, %", xlim=(0, 108), ylim=(len(values) - 0.4, -0.6))
    axes.tick_params("y", labelsize="small")


def _accuracy_by_score(axes: Axes, evaluation: Evaluation) -> None:
    bands = score_bands(evaluation)
    centres, total = [(band.low + band.high) / 2 for band in bands], sum(band.joints for band in bands)
    axes.bar(centres, [100 * band.joints / total for band in bands], 0.09, color=GREY, label="Share of all joints")
    axes.plot(centres, [band.right for band in bands], "o-", color=BLUE, label="Right")
    axes.set(xlabel="The joint's score", ylabel="%", xlim=(0, 1), ylim=(0, 101))
    axes.legend(fontsize="small", loc="upper left")
