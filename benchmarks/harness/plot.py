"""The README's plot of accuracy against time."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .accuracy import MEASURED, MEASURED_PROTOCOLS, PUBLISHED, PUBLISHED_PROTOCOLS
from .inputs import Scene
from .results import Results

OUR_COLOUR, PEER_COLOUR = "#0b6bcb", "#555555"
PANELS: dict[Scene, tuple[str, str]] = {
    "person": ("One person, given a box", "ms a person"),
    "photo": ("A whole photo, finding everyone", "ms a photo"),
}
CAPTION = (
    "Times measured side by side on one core of {processor}. Ours include cropping and decoding;"
    " the peers' are the network alone,\non its fastest runtime. Measured and published accuracies"
    " come from different photos and protocols, so they compare only roughly."
)


def draw_ours(axes: Axes, scene: Scene, results: Results) -> None:
    ours = [contender for contender in MEASURED if contender.scene == scene]
    times = [results.timings[contender].milliseconds for contender in ours]
    precisions = [results.average_precision[contender] for contender in ours]
    legend = f"SMS-Net, measured: {results.data}, {MEASURED_PROTOCOLS[scene]}"
    axes.plot(times, precisions, "o-", color=OUR_COLOUR, markersize=8, label=legend)
    for contender, point in zip(ours, zip(times, precisions, strict=True), strict=True):
        axes.annotate(contender.model, point, (8, -8), textcoords="offset points", color=OUR_COLOUR)


def draw_peers(axes: Axes, scene: Scene, results: Results) -> None:
    points = []
    for peer in PUBLISHED:
        if peer.scene == scene and (fastest := results.fastest(peer.contenders)):
            point = results.timings[fastest].milliseconds, peer.average_precision
            axes.annotate(peer.model, point, (0, 8), textcoords="offset points", ha="center", color=PEER_COLOUR)
            points.append(point)
    times, precisions = zip(*points, strict=True)
    legend = f"Published: {PUBLISHED_PROTOCOLS[scene]}"
    axes.plot(times, precisions, "D", color=PEER_COLOUR, markerfacecolor="white", label=legend)


def draw_plot(results: Results, path: Path) -> None:
    figure = Figure(figsize=(11, 4.8))
    figure.subplots_adjust(left=0.06, right=0.98, top=0.92, bottom=0.21, wspace=0.08)
    panels = figure.subplots(1, len(PANELS), sharey=True)
    for axes, (scene, (title, unit)) in zip(panels, PANELS.items(), strict=True):
        draw_ours(axes, scene, results)
        draw_peers(axes, scene, results)
        axes.set(title=title, xlabel=unit, xlim=(0, 1.15 * axes.dataLim.xmax))
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(loc="lower right", fontsize=8.5)
    lowest = min(axes.dataLim.ymin for axes in panels)
    highest = max(axes.dataLim.ymax for axes in panels)
    panels[0].set(ylabel="COCO keypoint AP", ylim=(lowest - 8, highest + 4))
    processor = results.processor + (", restricted to AVX2" if results.avx2 else "")
    figure.text(0.06, 0.02, CAPTION.format(processor=processor), fontsize=8.5, color=PEER_COLOUR)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=130)
