"""What the figures share."""

import io
import warnings
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#000000")
STYLE: dict[Any, Any] = {
    "svg.hashsalt": "beliefbox",  # the same results give the same bytes
    "text.parse_math": False,  # a class may be named "$5"
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
    "savefig.bbox": "tight",  # the layout alone can cut the titles of square panels
}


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
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(content, format="svg", metadata={"Date": None, "Creator": None})
    return content.getvalue()
