"""Figures of an experiment's models, as SVG."""

import csv

import numpy as np
from matplotlib.colors import LinearSegmentedColormap, to_rgba
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from beliefbox.core.data import Array
from beliefbox.methods import PRETRAINED
from beliefbox_pipeline.report.colours import RULE
from beliefbox_pipeline.report.drawing import COLOURS, WIDTH, as_svg, panel_grid
from beliefbox_pipeline.report.interval_plot import Estimate, interval_plot
from beliefbox_pipeline.report.marks import marked
from beliefbox_pipeline.report.roster import Roster
from beliefbox_pipeline.report.words import axis_scale, axis_title, shortened, spelt_out, unit_of
from beliefbox_pipeline.stored.results import BASELINES, RECALLS, Results

_MOST_CLASSES = 12
_MOST_NAMED_CLASSES = 30
_LONGEST_TITLE, _LONGEST_CLASS = 28, 12


def against_the_pick(results: Results) -> bytes:
    roster, metric, best = Roster(results.metrics), results.metrics["metric"], results.best[0]
    estimates = []
    for key in dict.fromkeys([best, *results.entrants]):
        found = results.details["against_best"].get(key, {"value": 0, "margin": 0})
        value, margin = (axis_scale(metric) * found[each] for each in ("value", "margin"))
        title = marked(_title(roster, key), results.entrants[key]) + " (the pick)" * (key == best)
        estimates.append(Estimate(title, roster.colour(key), value, value - margin, value + margin))
    label = f"Test {spelt_out(metric)} minus the pick’s, in {unit_of(metric)}\nLeft is better"
    figure, panel = interval_plot(estimates, 0, label)
    panel.xaxis.set_major_locator(MaxNLocator(5))
    return as_svg(figure)


def learning_curves(results: Results) -> bytes:
    """A panel for each kind of start, since their epochs do not line up."""
    roster, name = Roster(results.metrics), f"validation_{results.metrics['metric']}"
    by_start: dict[str | None, list[str]] = {}
    for key in results.metrics["methods"]:
        by_start.setdefault(results.details["starts"][key], []).append(key)
    heights = [max(1.5, 0.5 + 0.19 * len(each)) for each in by_start.values()]
    figure, settled = Figure(figsize=(WIDTH, sum(heights) + 0.4)), list[float]()
    panels = figure.subplots(len(heights), sharey=True, squeeze=False, height_ratios=heights)[:, 0]
    for panel, (start, keys) in zip(panels, by_start.items(), strict=True):
        for key in keys:
            epochs, values = _curve(results, key, name)
            line = {"color": roster.colour(key), "linestyle": roster.dashes(key), "linewidth": 1.3}
            line["marker"] = "o" if len(epochs) == 1 else ""
            panel.plot(epochs, values, label=_title(roster, key), **line)
            settled += list(values[np.isfinite(values)][len(values) // 5 :])
        origin = {None: "random weights", PRETRAINED: "the pretrained θ*"}.get(start)
        panel.set_title(f"From {origin or _title(roster, str(start))}", loc="left")
        panel.xaxis.set_major_locator(MaxNLocator(4, integer=True, min_n_ticks=1))
        panel.yaxis.set_major_locator(MaxNLocator(3))
        panel.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize=8, handlelength=1.6)
    # The first epochs would flatten the part that matters.
    if settled and max(settled) > 0:
        panels[0].set_ylim(0, 1.6 * max(settled))
    panels[-1].set_xlabel("Epoch")
    figure.supylabel(axis_title(name), fontsize="medium")
    return as_svg(figure)


def pictures(results: Results, kind: str) -> bytes:
    """Filters or samples, in a band for each model: tiles for images, and otherwise strips."""
    stacks, image = np.load(results.folder / "details" / f"{kind}.npy"), results.details["image"]
    roster, names = Roster(results.metrics), results.details["pictured"]
    colours, least = ("RdBu_r", -1) if kind == "filters" else ("gray", 0)
    bands = stacks / np.maximum(np.abs(stacks).max(axis=2, keepdims=True), 1e-12)
    if image:
        tiles = _with_gap(bands.reshape(*bands.shape[:2], *image), axis=3)
        bands = np.array([np.hstack([*each]) for each in tiles])
    height, spaced = bands.shape[1], _with_gap(bands, axis=1)
    # Tiles come out about square. Fixing their aspect would make the layout cut the titles.
    inches = np.clip((WIDTH - 1.1) * spaced.shape[1] / spaced.shape[2], 0.2, 0.5) if image else 0.4
    figure = Figure(figsize=(WIDTH, inches * len(names) + 0.1))
    panel, picture = figure.subplots(), np.vstack([*spaced])
    panel.imshow(picture, colours, vmin=least, vmax=1, aspect="auto", interpolation="none")
    middles = spaced.shape[1] * np.arange(len(names)) + (height - 1) / 2
    panel.set_yticks(middles, [_title(roster, each) for each in names], fontsize=8)
    panel.tick_params(length=0)
    panel.set(xticks=[], frame_on=False)
    return as_svg(figure)


def precision_recall(results: Results) -> bytes:
    """The pick beside the baselines, for the rarest classes that have test rows."""
    details, roster = results.details, Roster(results.metrics)
    counts = np.array(details["counts"]["test"])
    rarest = [label for label in np.argsort(counts, kind="stable") if counts[label]]
    shown = sorted(rarest[:_MOST_CLASSES])
    rows = -(-len(shown) // 4)
    columns = -(-len(shown) // rows)
    figure = Figure(figsize=(WIDTH, min(4.4 / columns, 2) * rows + 0.9))
    panels = panel_grid(figure, len(shown), rows, columns, sharex=True)
    keys = [results.best[0], *(key for key in BASELINES if key in results.entrants)]
    for panel, label in zip(panels, shown, strict=True):
        for key in keys:
            values, colour = details["precisions"][key][label], roster.colour(key)
            panel.plot(RECALLS, values, roster.dashes(key), color=colour, linewidth=1.3)
        name = shortened(details["classes"][label], 36 // columns)
        panel.set_title(f"{name} ({counts[label]:,})", fontsize=8)
    panels[0].set(xlim=(0, 1.02), ylim=(0, 1.04), xticks=[0, 1], yticks=[0, 1])
    figure.supxlabel("Recall", fontsize="medium")
    figure.supylabel("Precision", fontsize="medium")
    titles = [_title(roster, key) for key in keys]
    figure.legend(panels[0].lines, titles, loc="outside upper center", ncols=3, fontsize=8)
    return as_svg(figure)


def confusions(results: Results) -> bytes:
    """The errors of the reference and the pick. The diagonal is blank, as it would hide them."""
    classes, roster = results.details["classes"], Roster(results.metrics)
    keys = [k for k in dict.fromkeys([results.best[0], roster.reference]) if k in results.entrants]
    counts = np.array([np.sum(results.details["confusions"][key], axis=0) for key in keys])
    shares = 100 * counts / np.maximum(counts.sum(axis=2, keepdims=True), 1)
    shares[:, np.eye(len(classes), dtype=bool)] = np.nan
    side = np.clip(1.6 + 0.14 * len(classes), 2.2, 4.2)
    figure = Figure(figsize=(WIDTH, side * len(keys)))
    panels = figure.subplots(len(keys), sharex=True, squeeze=False)[:, 0]
    # From clear, so that a cell with no errors is the page's colour in either theme.
    shades = LinearSegmentedColormap.from_list("", [to_rgba(COLOURS[3], a) for a in (0, 1)])
    for panel, key, share in zip(panels, keys, shares, strict=True):
        top = max(np.nanmax(shares), 1)
        picture = panel.imshow(share, shades, vmin=0, vmax=top, aspect="auto", interpolation="none")
        panel.set(title=_title(roster, key), ylabel="True class")
        if len(classes) <= _MOST_NAMED_CLASSES:
            names = [shortened(each, _LONGEST_CLASS) for each in classes]
            turn = 90 * (len(names) * max(map(len, names)) > 36 and max(map(len, names)) > 1)
            panel.set_xticks(range(len(names)), names, rotation=turn, fontsize=8)
            panel.set_yticks(range(len(names)), names, fontsize=8)
    panels[-1].set_xlabel("Predicted")
    figure.colorbar(picture, ax=panels, label="Share of the class’s rows (%)", aspect=30)
    return as_svg(figure)


def reliability(results: Results) -> bytes:
    """How often the pick is right, against how sure it is."""
    found, colour = (
        results.details["probabilities"],
        Roster(results.metrics).colour(results.best[0]),
    )
    stated, observed, rows = (
        np.array(found["reliability"][k]) for k in ("stated", "observed", "rows")
    )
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
    label = found["reliability_class"]
    subject = "the likeliest class" if label is None else results.details["classes"][label]
    counts.bar_label(counts.bar(stated, rows, 0.04, color=colour), fontsize=8)
    counts.set(xlabel=f"Probability of {shortened(subject, _LONGEST_TITLE)}", ylabel="Test rows")
    counts.set(yticks=[], ylim=(0, 1.3 * rows.max()))
    return as_svg(figure)


def _title(roster: Roster, key: str) -> str:
    return shortened(roster.name(key), _LONGEST_TITLE)


def _curve(results: Results, key: str, name: str) -> tuple[Array, Array]:
    """Without pandas, whose import would take longer than the drawing."""
    with (results.folder / "curves" / f"{key}.csv").open(encoding="utf-8", newline="") as stream:
        lines = [(each["epoch"], each.get(name) or "nan") for each in csv.DictReader(stream)]
    epochs, values = np.array(lines, float).reshape(-1, 2).T
    return epochs, axis_scale(name) * values


def _with_gap(pictures: Array, axis: int) -> Array:
    gaps = [(0, 0)] * pictures.ndim
    gaps[axis] = (0, max(1, pictures.shape[axis] // 8))
    return np.pad(pictures, gaps, constant_values=np.nan)
