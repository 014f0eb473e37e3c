"""The README's plot of accuracy against time."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .accuracy import MEASURED_PROTOCOLS, PUBLISHED, PUBLISHED_PROTOCOLS
from .processor import IGNORE_AVX2_ONLY
from .results import Results
from .rows import NETWORK_RUNTIMES, Contender

OUR_COLOUR, PEER_COLOUR = "#0b6bcb", "#555555"
PANELS = {
    "person": ("One large person, given a box", "ms a person"),
    "photo": ("A whole photo, finding everyone", "ms a photo"),
}
MEASURED = [Contender(scene, size) for scene in PANELS for size in ("tiny", "small", "large", "huge")]
PEERS = {
    (scene, model): [Contender(scene, model, runtime) for runtime in NETWORK_RUNTIMES] for scene, model in PUBLISHED
}
PLOTTED = [*MEASURED, *(contender for runtimes in PEERS.values() for contender in runtimes)]
CAPTION = (
    "Times measured side by side on one core of {processor}. Ours include cropping and decoding;"
    " the peers' are the network alone,\non its fastest runtime. Measured and published accuracies"
    " come from different photos and protocols, so they compare only roughly."
)


def draw_ours(axes: Axes, scene: str, results: Results) -> None:
    ours = [contender for contender in MEASURED if contender.scene == scene]
    times = [results.timings[contender].milliseconds for contender in ours]
    precisions = [results.average_precision[contender] for contender in ours]
    legend = f"SMS-Net, measured: {results.data}, {MEASURED_PROTOCOLS[scene]}"
    axes.plot(times, precisions, "o-", color=OUR_COLOUR, markersize=8, label=legend)
    for contender, point in zip(ours, zip(times, precisions, strict=True), strict=True):
        axes.annotate(contender.model, point, (8, -8), textcoords="offset points", color=OUR_COLOUR)


def draw_peers(axes: Axes, scene: str, results: Results) -> None:
    points = []
    for (its_scene, model), precision in PUBLISHED.items():
        if its_scene == scene:
            runtimes = [
                each for each in PEERS[scene, model] if not (results.restricted and each.runtime in IGNORE_AVX2_ONLY)
            ]
            point = results.timings[results.fastest(runtimes)].milliseconds, precision
            axes.annotate(model, point, (0, 8), textcoords="offset points", ha="center", color=PEER_COLOUR)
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
    processor = f"{results.processor} ({results.kind})"
    figure.text(0.06, 0.02, CAPTION.format(processor=processor), fontsize=8.5, color=PEER_COLOUR)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=130)
