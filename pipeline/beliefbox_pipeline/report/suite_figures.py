"""A suite's two figures, as SVG, from its metrics.json alone."""

import math

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator

from beliefbox_pipeline.report.drawing import (
    BAND,
    INK,
    RULE,
    STYLE,
    WIDTH,
    Estimate,
    as_svg,
    interval_plot,
)
from beliefbox_pipeline.report.entry_names import EntryNames
from beliefbox_pipeline.report.suite_tables import ranked_rows, row_mark
from beliefbox_pipeline.report.words import spelt_out
from beliefbox_pipeline.stored.result_types import SuiteMetrics

#: An interval that goes beyond this factor runs off the plot, so that the rest can be read.
_FURTHEST = 4.0
_ROUND_RATIOS = (1, 2, 0.5, 10, 0.1, 4, 0.25, 1.5, 0.7, 1.2, 0.8, 1.1, 0.9, 1.3, 1.05, 0.95)


@mpl.rc_context(STYLE)
def forest_plot(metrics: SuiteMetrics) -> bytes:
    """Each row's ratio to the reference with its interval, over the band that does not matter."""
    names, edge, estimates = EntryNames(metrics), 1 + metrics["margin"], []
    for key in ranked_rows(metrics):
        row = metrics["rows"][key]
        title = names.short(key) + row_mark(metrics, key)
        ends = row["low"] or row["ratio"], row["high"] or row["ratio"]
        estimates.append(Estimate(title, names.colour(key), row["ratio"], *ends))
    label = (
        f"Test {spelt_out(metrics['metric'])} divided by that of {names.short(names.reference)}\n"
        f"Left is better. The band is the margin of {100 * metrics['margin']:g}%"
    )
    figure, panel = interval_plot(estimates, 1, label)
    panel.axvspan(1 / edge, edge, color=BAND, linewidth=0, zorder=0)
    low = min(1 / edge, *(min(each.value, max(each.low, 1 / _FURTHEST)) for each in estimates))
    high = max(edge, *(max(each.value, min(each.high, _FURTHEST)) for each in estimates))
    spare = (high / low) ** 0.04
    panel.set(xscale="log", xlim=(low / spare, high * spare))
    ticks = _ratio_ticks(low / spare, high * spare)
    panel.set_xticks(ticks, [f"{each:g}" for each in ticks])
    panel.xaxis.set_minor_locator(NullLocator())
    return as_svg(figure)


@mpl.rc_context(STYLE)
def critical_difference_diagram(metrics: SuiteMetrics) -> bytes:
    """Each row hangs from its mean rank, and a bar joins those that cannot be told apart.

    The names are all on one side, unlike Demšar's, so that it fits a narrow page.
    """
    names, cliques = EntryNames(metrics), metrics["cliques"]
    ranks = {key: each["rank"] for key, each in metrics["rows"].items()}
    keys, first_row = sorted(ranks, key=ranks.__getitem__), 0.45 * len(cliques) + 1
    depth = first_row + len(keys) - 0.4
    figure = Figure(figsize=(WIDTH, 0.6 + 0.19 * depth))
    panel, places = figure.subplots(), [first_row + at for at in range(len(keys))]
    left, right = math.floor(ranks[keys[0]] - 0.1), math.ceil(ranks[keys[-1]] + 0.1)
    for key, place in zip(keys, places, strict=True):
        corner = [ranks[key], ranks[key], left], [0, place, place]
        panel.plot(*corner, color=names.colour(key), linewidth=1.2)
    for at, clique in enumerate(cliques):
        ends = [extreme(ranks[key] for key in clique) for extreme in (min, max)]
        height = [0.45 * (at + 1)] * 2
        panel.plot(ends, height, color=INK, linewidth=3, solid_capstyle="round", zorder=3)
    titles = [f"{names.short(key)}{row_mark(metrics, key)} ({ranks[key]:.1f})" for key in keys]
    panel.set_yticks(places, titles)
    panel.set(xlim=(left, right), ylim=(depth, 0))
    panel.xaxis.set_major_locator(MaxNLocator(8, integer=True))
    panel.xaxis.tick_top()
    panel.tick_params(axis="y", length=0)
    panel.spines[["left", "bottom"]].set_visible(False)
    panel.spines["top"].set(visible=True, color=RULE)
    figure.suptitle("Mean rank over the tables. Left is better", fontsize="medium")
    return as_svg(figure)


def _ratio_ticks(low: float, high: float) -> list[float]:
    """The roundest numbers that a logarithmic axis keeps apart."""
    ticks, nearest = list[float](), math.log(high / low) / 8
    for tick in _ROUND_RATIOS:
        if low <= tick <= high and all(abs(math.log(tick / each)) > nearest for each in ticks):
            ticks.append(tick)
    return sorted(ticks)
