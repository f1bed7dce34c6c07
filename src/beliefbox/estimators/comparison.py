"""What `compare` returns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from beliefbox.core.data import Array
from beliefbox.core.metrics import MetricName
from beliefbox.statistics.paired import Difference, mean_margin

_COLOURS = {"better": "#009e73", "worse": "#d55e00", "tied": "#0072b2", "reference": "0.4"}


@dataclass(frozen=True, repr=False)
class Comparison:
    """Cross-validated scores. Lower is better, so a negative difference beats the reference."""

    #: A row an entry: `error`, the metric if that is another, and the `margin` of the metric's 95%
    #: interval. Then the `difference` in the metric from the reference, between `low` and `high`
    #: with 95% confidence for all rows at once, and the `verdict`: better, tied or worse.
    #: In regression, `mae` takes the place of `error`.
    table: pd.DataFrame
    metric: MetricName
    reference: str
    #: The reference, unless others clearly beat it. Then the best of those.
    pick: str
    #: The selected entry, fitted on all rows.
    best_: Any
    #: Each entry's prediction for each tested row, by the row's position in X.
    predictions: pd.DataFrame

    def plot(self, ax: Any = None) -> Any:
        """Draw the differences with their intervals. Returns the Matplotlib axes."""
        if ax is None:
            from matplotlib import pyplot

            size = (6, 1 + 0.3 * len(self.table))
            _, ax = pyplot.subplots(figsize=size, layout="constrained")
        scale = self._scale
        for place, (_, row) in enumerate(self.table.iterrows()):
            colour = _COLOURS[row["verdict"]]
            ax.hlines(place, scale * row["low"], scale * row["high"], color=colour)
            ax.plot(scale * row["difference"], place, "o", color=colour)
        ax.axvline(0, color="0.8", zorder=0)
        ax.set_yticks(range(len(self.table)), self.table.index, parse_math=False)
        ax.set_ylim(len(self.table) - 0.5, -0.5)
        words = "RMSE" if self.metric == "rmse" else self.metric.replace("_", " ").capitalize()
        label = f"{words} minus {self.reference}'s{self._unit}. Left is better"
        ax.set_xlabel(label, parse_math=False)
        ax.spines[["top", "right"]].set_visible(False)
        return ax

    def __repr__(self) -> str:
        return f"{self._shown.to_string()}\n{self._caption}"

    def _repr_html_(self) -> str:
        from html import escape

        return f"{self._shown.to_html()}<p>{escape(self._caption)}</p>"

    @property
    def _scale(self) -> int:
        return 100 if "error" in self.metric else 1

    @property
    def _unit(self) -> str:
        return ", in points" if "error" in self.metric else ""

    @property
    def _shown(self) -> pd.DataFrame:
        own, digits = self.table, 2 if "error" in self.metric else 4
        if self.metric == "rmse":  # four digits of the least, in the target's own units
            digits = max(0, 3 - int(np.floor(np.log10(own["rmse"].min() or 1))))

        def text(column: str, sign: str = "") -> "pd.Series[str]":
            return (self._scale * own[column]).map(f"{{:{sign}.{digits}f}}".format)

        interval = text("difference", "+") + " (" + text("low", "+") + " to " + text("high", "+")
        columns = {
            self.metric + ", %" * (self._scale > 1): text(self.metric) + " ± " + text("margin"),
            "difference": (interval + ")").where(own.index != self.reference, ""),
            "verdict": own["verdict"],
        }
        return pd.DataFrame(columns).rename_axis(None)

    @property
    def _caption(self) -> str:
        return (
            f"The selected entry is {self.pick}. Differences are from {self.reference}"
            f"{self._unit}, and negative is better. Intervals are 95%. Tied means that these rows "
            "show no difference."
        )


def tabulate(
    losses: dict[str, Array],
    differences: dict[str, Difference],
    errors: dict[str, float],
    metric: str,
    groups: Array,
    folds: Array,
) -> pd.DataFrame:
    """From each entry's loss on each row. The reference is the one without a difference."""
    rows = []
    for name, own in losses.items():
        found = differences.get(name)
        value, margin = (found.value, found.margin) if found else (0.0, 0.0)
        scores = {
            "mae" if metric == "rmse" else "error": errors[name],
            metric: own.mean(),
            "margin": mean_margin(own, groups, folds, metric),
        }
        interval = {"difference": value, "low": value - margin, "high": value + margin}
        rows.append({**scores, **interval, "verdict": found.verdict if found else "reference"})
    return pd.DataFrame(rows, pd.Index(list(losses), name="entry"))
