"""The report's figures, as SVG."""

import io
import math
import warnings
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, to_rgba
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter, MaxNLocator, NullLocator

from beliefbox.core.baselines import BASELINES
from beliefbox.core.data import Array
from beliefbox.core.metrics import METRICS
from beliefbox.methods import PRETRAINED
from beliefbox.statistics.paired import plot_intervals
from beliefbox_pipeline.report.words import Names, heading, marked, shortened
from beliefbox_pipeline.stored.artifacts import STANDARD_ERRORS
from beliefbox_pipeline.stored.results import RECALLS, Results, score_table
from beliefbox_pipeline.stored.training_records import validation_side

INK, PAPER, RULE, BAND = "#1c1f23", "#ffffff", "#b9bfc6", "#e7ebef"
#: What stands in for each of those in the dark theme, which finds them by their values.
DARK = {INK: "#e3e6ea", PAPER: "#15181c", RULE: "#59616b", BAND: "#2b3138"}
BLUE, RED = "#0072b2", "#d55e00"
#: The width of an article's text, in inches. It can still be read on a phone.
WIDTH = 4.8
MOST_CURVES, MOST_CONFUSED = 12, 20
_STYLE: dict[Any, Any] = {
    "svg.hashsalt": "beliefbox",  # the same results give the same bytes
    "svg.fonttype": "none",
    "text.parse_math": False,  # a class may be named "$5"
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.titley": 1.0,  # or Matplotlib measures every tick to place it
    "axes.spines.top": False,
    "axes.spines.right": False,
    "figure.labelsize": 9,
    "figure.constrained_layout.use": True,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "lines.linewidth": 1.3,
    **dict.fromkeys(["figure.facecolor", "axes.facecolor"], PAPER),
    **dict.fromkeys(["text.color", "axes.edgecolor", "axes.labelcolor"], INK),
    **dict.fromkeys(["xtick.color", "ytick.color"], INK),
}
_ERROR_BARS: dict[str, Any] = {"marker": "o", "markersize": 3, "capsize": 2}
# A ratio's interval that goes beyond this factor runs off the plot, so that the rest can be read.
_FURTHEST = 4.0
_ROUND_RATIOS = (1, 2, 0.5, 10, 0.1, 4, 0.25, 1.5, 0.7, 1.2, 0.8, 1.1, 0.9, 1.3, 1.05, 0.95)

Arguments = ParamSpec("Arguments")


def as_file(draw: Callable[Arguments, Figure], form: str = "svg") -> Callable[Arguments, bytes]:
    """Make a function draw in the report's style, and give its figure as SVG or PNG."""

    @wraps(draw)
    def drawn(*arguments: Arguments.args, **named: Arguments.kwargs) -> bytes:
        content = io.BytesIO()
        with mpl.rc_context(_STYLE), warnings.catch_warnings():
            # The browser draws the text, with fonts that Matplotlib may lack.
            warnings.filterwarnings("ignore", "(?s)Glyph .* missing")
            figure = draw(*arguments, **named)
            figure.savefig(content, format=form, dpi=200, metadata={"Date": None, "Creator": None})
        return content.getvalue()

    return drawn


def panel_grid(figure: Figure, count: int, columns: int, sharex: bool = False) -> list[Axes]:
    """Panels with one y axis. The grid's spare cells stay blank."""
    rows = math.ceil(count / columns)
    panels = figure.subplots(rows, columns, sharex=sharex, sharey=True, squeeze=False).ravel()
    for spare in panels[count:]:
        spare.remove()
    return list(panels[:count])


def _interval_figure(intervals: pd.DataFrame, even: float, label: str) -> Figure:
    figure = Figure(figsize=(WIDTH, 0.75 + 0.21 * len(intervals)))
    plot_intervals(figure.subplots(), intervals, even)
    figure.axes[0].locator_params(axis="x", nbins=5)
    figure.supxlabel(label)
    return figure


def _axis_title(name: str) -> str:
    return heading(name) + (" (%)" if "error" in name else "")


@as_file
def against_the_selected(results: Results) -> Figure:
    names, metric, differences = Names(results.metrics), results.metric, results.against_selected
    rows = metric.scale * differences[["difference", "low", "high"]]
    rows = rows.reindex([results.selected, *rows.index], fill_value=0)
    # A constant is often so far behind that the others would shrink to one spot.
    for constant in (name for name in results.baselines if BASELINES[name].is_constant):
        others = rows.drop(constant)
        span = others["high"].max() - others["low"].min()
        if metric.sign * rows["difference"][constant] > 1.5 * span > 0:
            rows = others
    kept_start = results.scores["seeds_that_kept_start"]
    titles = [marked(names.short(name), kept_start[name]) for name in rows.index]
    titles[0] += " (selected)"
    rows = rows.assign(value=rows["difference"], colour=rows.index.map(names.colour))
    label = f"{heading(results.score_name)} minus the selected method’s,\nin {metric.unit}. "
    label += metric.better_side
    return _interval_figure(rows.set_axis(titles), 0, label)


@as_file
def column_errors(columns: pd.DataFrame) -> Figure:
    rows = (100 * columns[["relative_error", "low", "high"]]).rename(index=shortened)
    label = "Error, as a percentage of the median’s or mode’s.\nLeft is better"
    return _interval_figure(rows.assign(value=rows["relative_error"], colour=BLUE), 100, label)


@as_file
def learning_curves(results: Results) -> Figure:
    """A panel for each kind of start, since their epochs do not line up."""
    names, name = Names(results.metrics), results.metrics["metric"]
    by_start: dict[str | None, list[str]] = {}
    for entry in results.metrics["methods"]:
        by_start.setdefault(results.details["starts"][entry], []).append(entry)
    heights = [max(1.5, 0.5 + 0.19 * len(entries)) for entries in by_start.values()]
    figure, settled = Figure(figsize=(WIDTH, sum(heights) + 0.4)), list[float]()
    panels = figure.subplots(len(heights), sharey=True, squeeze=False, height_ratios=heights)[:, 0]
    for panel, (start, entries) in zip(panels, by_start.items(), strict=True):
        for entry in entries:
            curve = METRICS[name].scale * results.curve(entry, f"validation_{name}")
            line = {"color": names.colour(entry), "linestyle": names.dashes(entry)}
            panel.plot(
                curve, label=names.short(entry), marker="o" if len(curve) == 1 else "", **line
            )
            settled += list(curve.dropna().iloc[len(curve) // 5 :])
        origin = {None: "random weights", PRETRAINED: "the pretrained weights"}.get(start)
        panel.set_title(f"From {origin or names.short(str(start))}", loc="left")
        panel.xaxis.set_major_locator(MaxNLocator(4, integer=True, min_n_ticks=1))
        panel.yaxis.set_major_locator(MaxNLocator(3))
        panel.legend(loc="upper left", bbox_to_anchor=(1, 1), handlelength=1.6)
    # The first epochs would flatten the part that matters.
    worst = max(map(METRICS[name].as_loss, settled), default=0)
    if 0 < worst < math.inf:
        ends = (0, min(1.6 * worst, METRICS[name].scale * METRICS[name].highest))
        panels[0].set_ylim(sorted(map(METRICS[name].as_loss, ends)))
    panels[-1].set_xlabel("Epoch")
    figure.supylabel(_axis_title(f"{validation_side(results.details['refit'])}_{name}"))
    return figure


@as_file
def predicted_against_true(results: Results, target: str) -> Figure:
    true, predicted = np.transpose(results.details["predicted"])
    figure, colour = Figure(figsize=(WIDTH, 3.6)), Names(results.metrics).colour(results.selected)
    panel = figure.subplots()
    panel.axline((true[0], true[0]), slope=1, color=RULE, linewidth=1, zorder=1)
    panel.scatter(predicted, true, 9, colour, alpha=0.5, linewidths=0)
    panel.set(xlabel=f"Predicted {shortened(target)}", ylabel=f"True {shortened(target)}")
    panel.locator_params(nbins=4)
    for axis in (panel.xaxis, panel.yaxis):
        axis.set_major_formatter(lambda value, _: f"{value:,.12g}")
    return figure


@as_file
def precision_recall(results: Results) -> Figure:
    """The selected method and the baselines, for the rarest classes that have test rows."""
    details, names = results.details, Names(results.metrics)
    counts = pd.Series(details["counts"]["test"])
    shown = sorted(counts[counts > 0].nsmallest(MOST_CURVES).index)
    rows = math.ceil(len(shown) / 4)
    columns = math.ceil(len(shown) / rows)
    figure = Figure(figsize=(WIDTH, min(4.4 / columns, 2) * rows + 0.9))
    panels = panel_grid(figure, len(shown), columns, sharex=True)
    entries = [results.selected, *(b for b in results.baselines if not BASELINES[b].is_constant)]
    for panel, label in zip(panels, shown, strict=True):
        for entry in entries:
            precisions = details["precisions"][entry][label]
            panel.plot(RECALLS, precisions, names.dashes(entry), color=names.colour(entry))
        name = shortened(details["classes"][label], 36 // columns)
        panel.set_title(f"{name} ({counts[label]:,})", fontsize=8)
    panels[0].set(xlim=(0, 1.02), ylim=(0, 1.04), xticks=[0, 1], yticks=[0, 1])
    figure.supxlabel("Recall")
    figure.supylabel("Precision")
    titles = list(map(names.short, entries))
    figure.legend(panels[0].lines, titles, loc="outside upper center", ncols=3)
    return figure


@as_file
def confusions(confusion: pd.DataFrame) -> Figure:
    """Each cell has its count. A mistake is shaded by its share of the true class's rows."""
    shown = _most_confused(confusion.to_numpy())
    totals = confusion.sum(axis=1).clip(lower=1).to_numpy()[shown, None]
    counts = confusion.to_numpy()[np.ix_(shown, shown)]
    shares = np.where(np.eye(len(shown)), 0, counts / totals)
    figure = Figure(figsize=(WIDTH, np.clip(1.4 + 0.2 * len(shown), 2.2, 4.6)))
    panel = figure.subplots()
    # Translucent, so that the numbers can be read on it in either theme.
    shades = ListedColormap([to_rgba(RED, alpha) for alpha in np.linspace(0.1, 0.7, 11)])
    edges = np.arange(len(shown) + 1) - 0.5
    panel.pcolor(
        edges,
        edges,
        np.ma.masked_equal(shares, 0),
        cmap=shades,
        vmin=0,
        vmax=max(shares.max(), 0.01),
    )
    size = min(9, 380 / len(shown) / len(str(counts.max())))
    for row, column in np.ndindex(counts.shape):
        if counts[row, column] or len(shown) <= 4:
            weight = "bold" if row == column else "normal"
            panel.text(
                column, row, counts[row, column], ha="center", va="center", size=size, weight=weight
            )
    names = [shortened(name, max(12, 48 // len(shown))) for name in confusion.index[shown]]
    longest = max(map(len, names))
    turn = 90 if longest > 2 and longest * len(names) > 48 else 0
    panel.set_xticks(range(len(names)), names, rotation=turn, fontsize=8)
    panel.set_yticks(range(len(names)), names, fontsize=8)
    panel.set(xlabel="Predicted", ylabel="True class", ylim=(edges[-1], edges[0]))
    return figure


def _most_confused(counts: Array) -> Array:
    """The classes to show, in their own order: those of the commonest mistakes."""
    mistakes = counts * (1 - np.eye(len(counts), dtype=int))
    mistakes = np.maximum(mistakes, mistakes.T)
    worst_first = np.argsort(-mistakes.max(axis=1), kind="stable")
    with_partners = [label for k in worst_first for label in (k, mistakes[k].argmax())]
    return np.sort(list(dict.fromkeys(with_partners))[:MOST_CONFUSED])


@as_file
def reliability(results: Results) -> Figure:
    """How often the selected method is right, against the probability that it gives."""
    colour = Names(results.metrics).colour(results.selected)
    probabilities = results.details["probabilities"]
    bins = probabilities["reliability"]
    stated, observed, rows = np.array([bins[name] for name in ("stated", "observed", "rows")])
    figure = Figure(figsize=(WIDTH, 3.6))
    panel, counts = figure.subplots(2, sharex=True, height_ratios=(3, 1))
    # Wilson's interval, which stays within 0 and 1 and does not vanish at either.
    spread = 1.96**2 / rows
    middle = (observed + spread / 2) / (1 + spread)
    reach = np.sqrt(spread * (observed * (1 - observed) + spread / 4)) / (1 + spread)
    panel.plot([0, 1], [0, 1], color=RULE, linewidth=1)
    panel.vlines(stated, middle - reach, middle + reach, color=colour, linewidth=1)
    panel.plot(stated, observed, "o", color=colour, markersize=4)
    panel.set(ylabel="Share that are of that class", yticks=[0, 0.5, 1], xticks=[0, 0.5, 1])
    label = probabilities["reliability_class"]
    subject = "the likeliest class" if label is None else results.details["classes"][label]
    counts.bar_label(counts.bar(stated, rows, 0.04, color=colour), fontsize=8)
    counts.set(xlabel=f"Probability of {shortened(subject)}", ylabel="Test rows")
    counts.set(yticks=[], ylim=(0, 1.3 * rows.max()))
    return figure


def _plot_scores(
    panel: Axes, results: Results, places: Array, scores: pd.DataFrame, **line: Any
) -> None:
    """The study's metric, with intervals that stay within its range."""
    metric, values = results.metric, scores[results.score_name].to_numpy()
    margins = scores.reindex(columns=["test_margin"])["test_margin"].to_numpy()
    bars = np.abs(np.transpose(list(map(metric.ends, values, margins))) - values)
    panel.errorbar(places, metric.scale * values, metric.scale * bars, **_ERROR_BARS, **line)


@as_file
def delta_path(results: Results) -> Figure:
    path = results.metrics["delta_path"]
    points, places = score_table(path["points"]), np.arange(len(path["points"]))
    names = ["share_at_wall", "log_likelihood", "log_likelihood_error"]
    at_bound, likelihood, error = points.reindex(columns=names).to_numpy().T
    figure, colour = Figure(figsize=(WIDTH, 4.8)), Names(results.metrics).colour(path["method"])
    panels = figure.subplots(3, sharex=True)
    _plot_scores(panels[0], results, places, points, color=colour)
    panels[1].errorbar(places, 100 * at_bound, color=colour, **_ERROR_BARS)
    panels[2].errorbar(places, likelihood, STANDARD_ERRORS * error, color=colour, **_ERROR_BARS)
    for place, point in enumerate(path["points"].values()):
        seeds = [seed.get("log_likelihood", np.nan) for seed in point["seeds"].values()]
        panels[2].plot([place] * len(seeds), seeds, "_", color=colour, alpha=0.5)
    titles = (_axis_title(results.score_name), "Weights at the bound (%)", "Log-likelihood (nats)")
    for panel, title in zip(panels, titles, strict=True):
        panel.axvline(list(points.index).index(path["delta"]), color=RULE, zorder=0)
        panel.set_title(title, loc="left")
    independent = points.iloc[0].get("independent_log_likelihood", np.nan)
    panels[2].axhline(independent, color=INK, linestyle=":")
    panels[2].set_title("Dotted: independent inputs", loc="right")
    panels[2].set_xticks(places, points.index.str.replace("inf", "∞"))
    panels[2].set_xlabel("δ")
    return figure


@as_file
def label_curve(results: Results) -> Figure:
    curve, names = results.metrics["label_curve"], Names(results.metrics)
    methods, figure = list(next(iter(curve.values()))), Figure(figsize=(WIDTH, 4))
    panel = figure.subplots()
    for at, method in enumerate(methods):
        scores = score_table({labels: point[method] for labels, point in curve.items()})
        # Side by side, so that the intervals do not hide one another.
        places = np.arange(len(curve)) + 0.02 * (at - len(methods) / 2)
        line = {"color": names.colour(method), "linestyle": names.dashes(method)}
        _plot_scores(panel, results, places, scores, label=names.short(method), **line)
    panel.set_xticks(range(len(curve)), [f"{int(n):,}" if n.isdigit() else n for n in curve])
    panel.set(xlabel="Labels, validation included", ylabel=_axis_title(results.score_name))
    if panel.dataLim.ymin > 0 and results.metric.sign > 0:
        panel.set_yscale("log")
        panel.yaxis.set_major_formatter(LogFormatter())
        panel.yaxis.set_minor_formatter(LogFormatter(minor_thresholds=(2, 0.5)))
    figure.legend(loc="outside upper center", ncols=3)
    return figure


@as_file
def forest_plot(rows: pd.DataFrame, margin: float, label: str) -> Figure:
    """A suite's ratios with their intervals, over the band that does not matter."""
    ratios, edge = rows["ratio"], 1 + margin
    rows = rows.assign(
        value=ratios, low=rows["low"].fillna(ratios), high=rows["high"].fillna(ratios)
    )
    label += f"\nLeft is better. The band is the margin of {100 * margin:g}%"
    figure = _interval_figure(rows.set_index("short"), 1, label)
    panel = figure.axes[0]
    panel.axvspan(1 / edge, edge, color=BAND, linewidth=0, zorder=0)
    low = min(1 / edge, ratios.min(), max(rows["low"].min(), 1 / _FURTHEST))
    high = max(edge, ratios.max(), min(rows["high"].max(), _FURTHEST))
    spare = (high / low) ** 0.04
    panel.set(xscale="log", xlim=(low / spare, high * spare))
    ticks = _ratio_ticks(low / spare, high * spare)
    panel.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    panel.xaxis.set_minor_locator(NullLocator())
    return figure


def _ratio_ticks(low: float, high: float) -> list[float]:
    """The roundest numbers that a logarithmic axis keeps apart."""
    ticks, nearest = list[float](), math.log(high / low) / 8
    for tick in _ROUND_RATIOS:
        if low <= tick <= high and all(abs(math.log(tick / other)) > nearest for other in ticks):
            ticks.append(tick)
    return sorted(ticks)


@as_file
def critical_differences(rows: pd.DataFrame, cliques: list[list[str]]) -> Figure:
    """Each row hangs from its mean rank, and a bar joins those that cannot be told apart.

    The names are all on one side, unlike Demšar's, so that it fits a narrow page.
    """
    rows = rows.sort_values("rank", kind="stable")
    ranks, places = rows["rank"], 0.45 * len(cliques) + 1 + np.arange(len(rows))
    figure = Figure(figsize=(WIDTH, 0.7 + 0.19 * places[-1]))
    panel = figure.subplots()
    left, right = math.floor(ranks.min() - 0.1), math.ceil(ranks.max() + 0.1)
    for rank, colour, place in zip(ranks, rows["colour"], places, strict=True):
        panel.plot([rank, rank, left], [0, place, place], color=colour)
    for at, clique in enumerate(cliques, start=1):
        ends = [ranks[clique].min(), ranks[clique].max()]
        panel.plot(ends, [0.45 * at] * 2, color=INK, linewidth=3, solid_capstyle="round", zorder=3)
    panel.set_yticks(places, rows["short"] + ranks.map(" ({:.1f})".format))
    panel.set(xlim=(left, right), ylim=(places[-1] + 0.6, 0))
    panel.xaxis.set_major_locator(MaxNLocator(8, integer=True))
    panel.xaxis.tick_top()
    panel.tick_params(axis="y", length=0)
    panel.spines[["left", "bottom"]].set_visible(False)
    panel.spines["top"].set(visible=True, color=RULE)
    figure.suptitle("Mean rank over the tables. Left is better", fontsize="medium")
    return figure
