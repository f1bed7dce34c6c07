"""A figure with a row for each method: a dot, and its interval."""

from dataclasses import dataclass

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from beliefbox_pipeline.report.colours import PAPER, RULE
from beliefbox_pipeline.report.drawing import WIDTH


@dataclass(frozen=True)
class Estimate:
    title: str
    colour: str
    value: float
    low: float
    high: float


def interval_plot(estimates: list[Estimate], even: float, label: str) -> tuple[Figure, Axes]:
    """`even` is the value that means no difference. A dot is hollow if its interval holds that."""
    figure = Figure(figsize=(WIDTH, 0.75 + 0.21 * len(estimates)))
    panel, places = figure.subplots(), range(len(estimates))
    colours = [each.colour for each in estimates]
    fills = [PAPER if each.low <= even <= each.high else each.colour for each in estimates]
    panel.axvline(even, color=RULE, linewidth=1, zorder=1)
    lows, highs = [each.low for each in estimates], [each.high for each in estimates]
    panel.hlines(places, lows, highs, colors=colours, linewidth=1.8)
    values = [each.value for each in estimates]
    panel.scatter(values, places, 28, fills, edgecolors=colours, linewidths=1.5, zorder=3)
    panel.set_yticks(places, [each.title for each in estimates])
    panel.set_ylim(len(estimates) - 0.4, -0.6)
    panel.tick_params(axis="y", length=0)
    panel.spines["left"].set_visible(False)
    figure.supxlabel(label, fontsize="medium")
    return figure, panel
