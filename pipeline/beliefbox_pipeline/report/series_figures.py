"""Figures of the δ path and the label curve. They read metrics.json alone."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogFormatter

from beliefbox.core.data import Array
from beliefbox_pipeline.report.comparison_tables import seed_likelihoods
from beliefbox_pipeline.report.drawing import INK, RULE, WIDTH, as_svg
from beliefbox_pipeline.report.entry_names import EntryNames
from beliefbox_pipeline.report.words import axis_scale, axis_title
from beliefbox_pipeline.stored.likelihoods import STANDARD_ERRORS
from beliefbox_pipeline.stored.result_types import Metrics
from beliefbox_pipeline.stored.results import scored_name

_LINE: dict[str, Any] = {"marker": "o", "markersize": 3, "linewidth": 1.2, "capsize": 2}


def series_figures(metrics: Metrics) -> dict[str, bytes]:
    drawers = {"delta_path": _delta_path, "label_curve": _label_curve}
    return {key.replace("_", "-"): draw(metrics) for key, draw in drawers.items() if key in metrics}


def _delta_path(metrics: Metrics) -> bytes:
    path, name = metrics["delta_path"], scored_name(metrics)
    labels, points = list(path["points"]), list(path["points"].values())
    figure, colour = Figure(figsize=(WIDTH, 4.8)), EntryNames(metrics).colour(path["method"])
    panels = figure.subplots(3, sharex=True)

    def column(key: str) -> Array:
        return np.array([each.get(key, np.nan) for each in points])

    def draw(panel: Axes, title: str, values: Array, bars: Array | None = None) -> None:
        panel.errorbar(range(len(points)), values, bars, color=colour, **_LINE)
        panel.axvline(labels.index(path["delta"]), color=RULE, zorder=0)
        panel.set_title(title, loc="left")

    draw(
        panels[0], axis_title(name), *(axis_scale(name) * column(k) for k in (name, "test_margin"))
    )
    draw(panels[1], "Weights at the bound (%)", 100 * column("share_at_wall"))
    margins = STANDARD_ERRORS * column("log_likelihood_error")
    draw(panels[2], "Log-likelihood (nats)", column("log_likelihood"), margins)
    panels[2].set_xticks(range(len(labels)), [each.replace("inf", "∞") for each in labels])
    panels[2].set_xlabel("δ")
    for place, values in enumerate(map(seed_likelihoods, points)):
        panels[2].plot([place] * len(values), values, "_", color=colour, alpha=0.5)
    floor = column("independent_log_likelihood")[0]
    panels[2].axhline(floor, color=INK, linestyle=":")
    panels[2].set_title("Dotted: independent inputs", loc="right")
    return as_svg(figure)


def _label_curve(metrics: Metrics) -> bytes:
    curve, name = metrics["label_curve"], scored_name(metrics)
    methods, figure = list(next(iter(curve.values()))), Figure(figsize=(WIDTH, 4))
    panel, names = figure.subplots(), EntryNames(metrics)
    for index, method in enumerate(methods):
        values, bars = (
            axis_scale(name) * np.array([each[method].get(key, np.nan) for each in curve.values()])
            for key in (name, "test_margin")
        )
        # Side by side, so that the intervals do not hide one another.
        places = np.arange(len(curve)) + 0.02 * (index - len(methods) / 2)
        line = {"color": names.colour(method), "label": names.name(method), **_LINE}
        panel.errorbar(places, values, bars, linestyle=names.dashes(method), **line)
    panel.set_xticks(range(len(curve)), [f"{int(e):,}" if e.isdigit() else e for e in curve])
    panel.set(xlabel="Labels, validation included", ylabel=axis_title(name))
    if all(
        entry[name] > entry.get("test_margin", 0) for e in curve.values() for entry in e.values()
    ):
        panel.set_yscale("log")
        panel.yaxis.set_major_formatter(LogFormatter())
        panel.yaxis.set_minor_formatter(LogFormatter(minor_thresholds=(2, 0.5)))
    figure.legend(loc="outside upper center", ncols=3, fontsize=8)
    return as_svg(figure)
