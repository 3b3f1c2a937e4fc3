"""Each figure that has a target, as a share of what the target allows."""

from pathlib import Path

from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import PercentFormatter

from bench.results import Results
from bench.table import amount

_COLOURS = {True: "#2b7a9b", False: "#d1603d"}
_LONGEST = 2.0


def draw(results: Results, file: Path) -> None:
    bars = [(figure, figure.value / limit) for figure in results.figures if (limit := figure.limit) and figure.value]
    canvas = Canvas(figsize=(10, 1 + 0.27 * len(bars)), layout="constrained")
    axes = canvas.subplots()
    drawn = axes.barh(
        [figure.measure for figure, _ in bars],
        [min(share, _LONGEST) for _, share in bars],
        color=[_COLOURS[bool(figure.met)] for figure, _ in bars],
    )
    labels = [f"{amount(figure.value, figure.unit)} of {amount(figure.limit, figure.unit)}" for figure, _ in bars]
    axes.bar_label(drawn, labels, padding=4, fontsize=8, bbox={"color": "white", "pad": 0.5})
    axes.axvline(1, color="#444444", linewidth=1, zorder=0)
    axes.set_xlim(0, 0.35 + min(_LONGEST, max([1, *(share for _, share in bars)])))
    axes.set_ylim(len(bars) - 0.3, -0.7)
    axes.set_xlabel("Share of what the target allows. Shorter is better; orange is missed.")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.tick_params(labelsize=9, left=False)
    axes.spines[["top", "right"]].set_visible(False)
    canvas.savefig(file, dpi=110)
