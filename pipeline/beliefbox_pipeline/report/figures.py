"""Figures of the trained models, as SVG."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from beliefbox.methods import METHODS
from beliefbox_pipeline.report.drawing import COLOURS, as_svg, panel_grid
from beliefbox_pipeline.report.words import axis_scale, axis_title, title_of
from beliefbox_pipeline.stored.results import BASELINES, RECALLS, Results
from beliefbox_pipeline.study.claims import REFERENCE

_MOST_CLASSES = 12
_MOST_NAMED_CLASSES = 30


def learning_curves(results: Results) -> bytes:
    """A panel for each kind of start, since their epochs do not line up."""
    metric, methods = results.details["metric"], list(results.metrics["methods"])
    starts = list(dict.fromkeys(results.details["starts"][method] for method in methods))
    figure = Figure(figsize=(9, 3.6))
    panels = figure.subplots(1, len(starts), sharey=True, squeeze=False)[0]
    scale, settled = axis_scale(metric), []
    for panel, start in zip(panels, starts, strict=True):
        own = [method for method in methods if results.details["starts"][method] == start]
        for index, method in enumerate(own):
            curve = pd.read_csv(results.folder / "curves" / f"{method}.csv")
            values = scale * curve.reindex(columns=[f"validation_{metric}"]).iloc[:, 0]
            line = {"color": COLOURS[index % len(COLOURS)], "linewidth": 1.2}
            line["linestyle"] = "--" if METHODS[method].control else "-"
            panel.plot(curve["epoch"], values, label=title_of(method), **line)
            settled += list(values.dropna().iloc[len(values) // 5 :])
        origin = {None: "random weights", "pretrained": "pretrained θ*"}.get(start)
        panel.set(title=f"From {origin or title_of(str(start))}", xlabel="Epoch")
        panel.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        panel.legend(loc="upper right")
    # The first epochs would flatten the part that matters.
    if settled and max(settled) > 0:
        panels[0].set_ylim(0, 1.6 * max(settled))
    panels[0].set_ylabel(axis_title(f"validation_{metric}"))
    return as_svg(figure)


def pictures(results: Results, kind: str) -> bytes:
    """Filters or samples: tiles for images, and for other inputs a strip each."""
    stacks, image = np.load(results.folder / "details" / f"{kind}.npy"), results.details["image"]
    names = results.details["pictured"]
    colours, least = ("RdBu_r", -1) if kind == "filters" else ("gray", 0)
    figure = Figure(figsize=(9, 0.55 * len(names) + 0.3))
    panels = figure.subplots(len(names), squeeze=False)[:, 0]
    for panel, name, stack in zip(panels, names, stacks, strict=True):
        picture = stack / np.maximum(np.abs(stack).max(axis=1, keepdims=True), 1e-12)
        if image:
            gap = ((0, 0), (0, 0), (0, max(1, image[1] // 8)))
            picture = np.hstack([*np.pad(picture.reshape(-1, *image), gap, constant_values=np.nan)])
        aspect = "equal" if image else "auto"
        panel.imshow(picture, colours, vmin=least, vmax=1, aspect=aspect, interpolation="none")
        panel.set_ylabel(title_of(name), rotation=0, ha="right", va="center")
        panel.set(xticks=[], yticks=[], frame_on=False)
    return as_svg(figure)


def precision_recall(results: Results) -> bytes:
    """The pick beside the baselines, for the rarest classes that have test rows."""
    details = results.details
    counts = np.array(details["counts"]["test"])
    rarest = [label for label in np.argsort(counts, kind="stable") if counts[label]]
    shown = sorted(rarest[:_MOST_CLASSES])
    rows = -(-len(shown) // 6)
    columns = -(-len(shown) // rows)
    figure = Figure(figsize=(9, (2.4 if columns <= 4 else 1.7) * rows + 0.8))
    panels = panel_grid(figure, len(shown), rows, columns, sharex=True)
    keys = [results.best[0], *(key for key in BASELINES if key in results.entrants)]
    for panel, label in zip(panels, shown, strict=True):
        for key, colour, dashes in zip(keys, COLOURS, ("-", "--", ":", "-.", "--"), strict=False):
            values = details["precisions"][key][label]
            panel.plot(RECALLS, values, dashes, color=colour, label=title_of(key))
        short = _short(details["classes"][label])
        panel.set(title=f"{short} ({counts[label]:,})", xlim=(0, 1.02), ylim=(0, 1.04))
    figure.supxlabel("Recall", fontsize=9)
    figure.supylabel("Precision", fontsize=9)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=5)
    return as_svg(figure)


def confusions(results: Results) -> bytes:
    """The errors of DBN-FFN and of the pick. The diagonal is blank, as it would hide them."""
    classes, methods = results.details["classes"], results.metrics["methods"]
    keys = [key for key in dict.fromkeys([REFERENCE, results.best[0]]) if key in methods]
    counts = np.array([np.sum(results.details["confusions"][key], axis=0) for key in keys])
    shares = 100 * counts / np.maximum(counts.sum(axis=2, keepdims=True), 1)
    shares[:, np.eye(len(classes), dtype=bool)] = np.nan
    figure = Figure(figsize=(9, 4.2))
    panels = figure.subplots(1, len(keys), sharey=True, squeeze=False)[0]
    for panel, key, share in zip(panels, keys, shares, strict=True):
        top = max(np.nanmax(shares), 1)
        picture = panel.imshow(share, "Oranges", vmin=0, vmax=top, interpolation="none")
        panel.set(title=title_of(key), xlabel="Predicted")
        if len(classes) <= _MOST_NAMED_CLASSES:
            names = list(map(_short, classes))
            panel.set_xticks(range(len(names)), names, rotation=90 * (max(map(len, names)) > 2))
            panel.set_yticks(range(len(names)), names)
    panels[0].set_ylabel("True class")
    figure.colorbar(picture, ax=panels, label="Share of the class's rows (%)", shrink=0.8)
    return as_svg(figure)


def reliability(results: Results) -> bytes:
    """How often the pick is right, against how sure it is."""
    found = results.details["probabilities"]
    stated, observed, rows = (
        np.array(found["reliability"][k]) for k in ("stated", "observed", "rows")
    )
    figure = Figure(figsize=(9, 3.2))
    panel, counts = figure.subplots(1, 2, sharex=True)
    # Wilson's interval, which stays within 0 and 1 and does not vanish at either.
    spread = 1.96**2 / rows
    middle = (observed + spread / 2) / (1 + spread)
    reach = np.sqrt(spread * (observed * (1 - observed) + spread / 4)) / (1 + spread)
    panel.plot([0, 1], [0, 1], color="0.7", linewidth=1)
    panel.vlines(stated, middle - reach, middle + reach, color=COLOURS[0], linewidth=1)
    panel.plot(stated, observed, "o", color=COLOURS[0], markersize=4)
    label = found["reliability_class"]
    subject = "the likeliest class" if label is None else _short(results.details["classes"][label])
    panel.set(xlabel=f"Probability of {subject}", ylabel="Share of rows that are of that class")
    counts.bar_label(counts.bar(stated, rows, 0.04, color=COLOURS[0]), fontsize=8)
    counts.set(xlabel=f"Probability of {subject}", ylabel="Test rows")
    return as_svg(figure)


def _short(name: str) -> str:
    return name if len(name) <= 16 else name[:15] + "…"
