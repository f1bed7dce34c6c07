"""Figures made of coloured cells: filters, samples and confusions."""

import matplotlib as mpl
import numpy as np
from matplotlib.colors import ListedColormap, to_rgba
from matplotlib.figure import Figure

from beliefbox.core.data import Array, spread_sample
from beliefbox_pipeline.report.drawing import COLOURS, WIDTH, as_svg
from beliefbox_pipeline.report.entry_names import EntryNames
from beliefbox_pipeline.report.words import shortened
from beliefbox_pipeline.stored.results import Results
from beliefbox_pipeline.stored.split_files import read_array

# Each cell is a shape. These keep a file small, and a cell large enough to see.
MOST_CLASSES, MOST_INPUTS = 30, 128
# Odd, so that zero has a shade of its own.
_SHADES = 11
_LONGEST_CLASS = 12


def pictures(results: Results, kind: str) -> bytes:
    """Filters or samples, in a band for each model: tiles for images, and otherwise strips."""
    stacks = read_array(results.folder / "details" / f"{kind}.npy")
    image = results.details["image"]
    entry_names, names = EntryNames(results.metrics), results.details["pictured"]
    palette, least = ("RdBu_r", -1) if kind == "filters" else ("gray", 0)
    colours = mpl.colormaps[palette].resampled(_SHADES)
    bands = stacks / np.maximum(np.abs(stacks).max(axis=2, keepdims=True), 1e-12)
    if image:
        tiles = _with_spacing(bands.reshape(*bands.shape[:2], *image), axis=3)
        bands = np.array([np.hstack([*each]) for each in tiles])
    else:
        bands = bands[:, :, spread_sample(bands.shape[2], MOST_INPUTS)]
    height, spaced = bands.shape[1], _with_spacing(bands, axis=1)
    # Tiles come out about square. Fixing their aspect would make the layout cut the titles.
    inches = np.clip((WIDTH - 1.1) * spaced.shape[1] / spaced.shape[2], 0.2, 0.5) if image else 0.4
    figure = Figure(figsize=(WIDTH, inches * len(names) + 0.1))
    panel, picture = figure.subplots(), np.vstack([*spaced])
    panel.imshow(picture, colours, vmin=least, vmax=1, aspect="auto", interpolation="none")
    middles = spaced.shape[1] * np.arange(len(names)) + (height - 1) / 2
    panel.set_yticks(middles, [entry_names.short(each) for each in names], fontsize=8)
    panel.tick_params(length=0)
    panel.set(xticks=[], frame_on=False)
    return as_svg(figure)


def confusions(results: Results) -> bytes:
    """The errors of the reference and the selected method. The diagonal is left blank."""
    classes, entry_names = results.details["classes"], EntryNames(results.metrics)
    keys = list(dict.fromkeys([results.selected, entry_names.reference]))
    keys = [key for key in keys if key in results.entries]
    counts = np.array([np.sum(results.details["confusions"][key], axis=0) for key in keys])
    shares = 100 * counts / np.maximum(counts.sum(axis=2, keepdims=True), 1)
    shown = _most_confused(counts.sum(axis=0))
    classes, shares = [classes[each] for each in shown], shares[:, shown][:, :, shown]
    shares[(shares == 0) | np.eye(len(shown), dtype=bool)] = np.nan
    side = np.clip(1.6 + 0.14 * len(classes), 2.2, 4.2)
    figure = Figure(figsize=(WIDTH, side * len(keys)))
    panels = figure.subplots(len(keys), sharex=True, squeeze=False)[:, 0]
    # Translucent, so that few errors are near the page's colour in either theme.
    shades = ListedColormap([to_rgba(COLOURS[3], a) for a in np.linspace(0.1, 1, _SHADES)])
    top = max(np.nan_to_num(shares).max(), 1)
    for panel, key, share in zip(panels, keys, shares, strict=True):
        picture = panel.imshow(share, shades, vmin=0, vmax=top, aspect="auto", interpolation="none")
        panel.set(title=entry_names.short(key), ylabel="True class")
        names = [shortened(each, _LONGEST_CLASS) for each in classes]
        turn = 90 * (len(names) * max(map(len, names)) > 36 and max(map(len, names)) > 1)
        panel.set_xticks(range(len(names)), names, rotation=turn, fontsize=8)
        panel.set_yticks(range(len(names)), names, fontsize=8)
    panels[-1].set_xlabel("Predicted")
    figure.colorbar(picture, ax=panels, label="Share of the class’s rows (%)", aspect=30)
    return as_svg(figure)


def _most_confused(counts: Array) -> Array:
    """The classes to show, in their own order: those of the commonest mistakes."""
    mistakes = counts * (1 - np.eye(len(counts), dtype=int))
    worst = np.maximum(mistakes.max(axis=0), mistakes.max(axis=1))
    partners = np.maximum(mistakes, mistakes.T).argmax(axis=1)
    ranked = [each for k in np.argsort(-worst, kind="stable") for each in (k, partners[k])]
    return np.sort(list(dict.fromkeys(ranked))[:MOST_CLASSES])


def _with_spacing(pictures: Array, axis: int) -> Array:
    padding = [(0, 0)] * pictures.ndim
    padding[axis] = (0, max(1, pictures.shape[axis] // 8))
    return np.pad(pictures, padding, constant_values=np.nan)
