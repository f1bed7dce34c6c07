"""What the figures share."""

import io
import re
import warnings
from typing import Any, NamedTuple

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from beliefbox_pipeline.report.vector import without_bitmaps

INK, PAPER, RULE, BAND = "#1c1f23", "#ffffff", "#b9bfc6", "#e7ebef"
#: What stands in for each of those in the dark theme.
DARK = {INK: "#e3e6ea", PAPER: "#15181c", RULE: "#59616b", BAND: "#2b3138"}
#: The width of an article's text, in inches. It can still be read on a phone.
WIDTH = 4.8
#: For what is not a method: Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#000000")
STYLE: dict[Any, Any] = {
    "svg.hashsalt": "beliefbox",  # the same results give the same bytes
    "text.parse_math": False,  # a class may be named "$5"
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.titley": 1.0,  # or Matplotlib measures every tick to place it
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
    # The dark theme finds these two colours by their values.
    **dict.fromkeys(["figure.facecolor", "axes.facecolor"], PAPER),
    **dict.fromkeys(["text.color", "axes.edgecolor", "axes.labelcolor"], INK),
    **dict.fromkeys(["xtick.color", "ytick.color"], INK),
}
_NOT_XML = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]")


def panel_grid(
    figure: Figure, count: int, rows: int, columns: int, *, sharex: bool = False
) -> list[Axes]:
    """The first `count` panels of a grid with one y axis. Its other cells stay blank."""
    panels = figure.subplots(rows, columns, sharex=sharex, sharey=True, squeeze=False).ravel()
    for spare in panels[count:]:
        spare.remove()
    return list(panels[:count])


def as_svg(figure: Figure) -> bytes:
    content = io.BytesIO()
    with warnings.catch_warnings(), mpl.rc_context({"svg.fonttype": "none"}):
        # The browser draws the text, with fonts that Matplotlib may lack.
        warnings.filterwarnings("ignore", "(?s)Glyph .* missing")
        figure.savefig(content, format="svg", metadata={"Date": None, "Creator": None})
    return without_bitmaps(_NOT_XML.sub(b" ", content.getvalue()))


class Estimate(NamedTuple):
    title: str
    colour: str
    value: float
    low: float
    high: float


def interval_plot(estimates: list[Estimate], even: float, label: str) -> tuple[Figure, Axes]:
    """A dot and an interval for each row. A dot is hollow if its interval holds `even`."""
    figure = Figure(figsize=(WIDTH, 0.75 + 0.21 * len(estimates)))
    panel, places = figure.subplots(), range(len(estimates))
    titles, colours, values, lows, highs = zip(*estimates, strict=True)
    fills = [PAPER if each.low <= even <= each.high else each.colour for each in estimates]
    panel.axvline(even, color=RULE, linewidth=1, zorder=1)
    panel.hlines(places, lows, highs, colors=colours, linewidth=1.8)
    panel.scatter(values, places, 28, fills, edgecolors=colours, linewidths=1.5, zorder=3)
    panel.set_yticks(places, titles)
    panel.set_ylim(len(estimates) - 0.4, -0.6)
    panel.tick_params(axis="y", length=0)
    panel.spines["left"].set_visible(False)
    figure.supxlabel(label, fontsize="medium")
    return figure, panel
