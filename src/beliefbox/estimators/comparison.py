"""What `compare` returns."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from beliefbox.core.data import Array
from beliefbox.core.metrics import METRICS, MetricName
from beliefbox.statistics.paired import Difference, mean_margin, plot_intervals

_COLOURS = {"better": "#009e73", "worse": "#d55e00", "tied": "#0072b2", "reference": "0.4"}


@dataclass(frozen=True, repr=False)
class Comparison:
    """Cross-validated scores. Lower is better, except that a higher `roc_auc` is."""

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
        metric = METRICS[self.metric]
        intervals = metric.scale * self.table[["difference", "low", "high"]]
        colours = self.table["verdict"].map(_COLOURS)
        plot_intervals(ax, intervals.assign(value=intervals["difference"], colour=colours))
        title = metric.title[0].upper() + metric.title[1:]
        label = f"{title} minus {self.reference}'s, in {metric.unit}. {metric.better_side}"
        ax.set_xlabel(label, parse_math=False)
        return ax

    def __repr__(self) -> str:
        return f"{self._shown.to_string()}\n{self._caption}"

    def _repr_html_(self) -> str:
        from html import escape

        return f"{self._shown.to_html()}<p>{escape(self._caption)}</p>"

    @property
    def _shown(self) -> pd.DataFrame:
        metric, lines = METRICS[self.metric], {}
        for name, row in self.table.iterrows():
            value, low, high = (
                metric.number(row[key], "+") for key in ("difference", "low", "high")
            )
            lines[name] = {
                metric.title: metric.text(row[self.metric], row["margin"]),
                "difference": "" if name == self.reference else f"{value} ({low} to {high})",
                "verdict": row["verdict"],
            }
        return pd.DataFrame(lines).T

    @property
    def _caption(self) -> str:
        return (
            f"The selected entry is {self.pick}. Differences are from {self.reference}, "
            f"{METRICS[self.metric].about_differences}. Intervals are 95%. Tied means that these "
            "rows show no difference."
        )


def tabulate(
    losses: dict[str, Array],
    differences: dict[str, Difference],
    errors: dict[str, float],
    groups: Array,
    folds: Array,
    metric: str,
    labels: Array,
) -> pd.DataFrame:
    """From each entry's loss on each row. The reference is the one without a difference."""
    rows = []
    for name, entry in losses.items():
        difference = differences.get(name)
        value, margin = (difference.value, difference.margin) if difference else (0.0, 0.0)
        low, high = METRICS[metric].of_differences.ends(value, margin)
        rows.append(
            {
                "mae" if metric == "rmse" else "error": errors[name],
                metric: entry.mean(),
                "margin": mean_margin(entry, groups, folds, metric, labels),
                "difference": value,
                "low": low,
                "high": high,
                "verdict": difference.verdict if difference else "reference",
            }
        )
    return pd.DataFrame(rows, pd.Index(list(losses), name="entry"))
