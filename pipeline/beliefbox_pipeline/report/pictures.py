"""The pictures of a study of images, for the report and for MLflow."""

from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure

from beliefbox.core.data import Array
from beliefbox.inputs.images import sheet_of
from beliefbox_pipeline.report import page
from beliefbox_pipeline.report.figures import WIDTH, as_file
from beliefbox_pipeline.report.words import Names, shortened, with_minus
from beliefbox_pipeline.stored.results import Results
from beliefbox_pipeline.stored.split_files import read_array

#: By the stem of its files, each kind's title and note.
_KINDS = {
    "delta-images": (
        "What each box keeps",
        "Each δ’s error and log-likelihood, beside what its first RBM draws in 500 Gibbs steps "
        "with the first seed. A column’s chains start at one validation image.",
    ),
    "wrong-images": (
        "Wrong images",
        "The most confident mistakes. Under each is its label, and then the prediction.",
    ),
    "drawn": ("Drawn images", "New images of each class, which the pretrained stack draws."),
    "reconstructions": (
        "Reconstructions",
        "Validation images, and what is left of them after a pass up each DBN and back down. "
        "Fine-tuning does not train the way down, so a good classifier may give only blots.",
    ),
    "filters": (
        "Filters",
        "The weights into the strongest hidden units: light is positive, and dark is negative.",
    ),
    "samples": (
        "Samples",
        "Drawn from each DBN by Gibbs sampling. A column’s chains start at one image. Only "
        "pretraining teaches a DBN to draw.",
    ),
}
_WRONG_ACROSS = 8


def picture_figures(results: Results) -> Iterator[page.Figure]:
    for kind, svg in picture_files(results, "svg"):
        title, note = _KINDS[kind]
        yield page.Figure(kind, title, svg, note)


def picture_files(results: Results, form: str) -> Iterator[tuple[str, bytes]]:
    for kind in _KINDS:
        path = results.folder / "details" / f"{kind}.npy"
        if results.details.get("image") and path.is_file():
            bands = read_array(path)
            bands = bands.reshape(*bands.shape[:2], *results.details["image"])
            draw = _captioned if kind == "wrong-images" else _in_bands
            yield kind, as_file(draw, form)(results, kind, bands)


def _band_titles(results: Results, kind: str) -> list[str]:
    if kind == "drawn":
        return [shortened(name, 16) for name in results.details["classes"]]
    if kind == "delta-images":
        return [
            f"δ = {delta.replace('inf', '∞')}\n{results.metric.text(point[results.score_name])}, "
            + with_minus(f"{point['log_likelihood']:.0f} nats")
            for delta, point in results.metrics["delta_path"]["points"].items()
        ]
    entries = list(map(Names(results.metrics).short, results.details["pictured"]))
    return ["The images", *entries] if kind == "reconstructions" else entries


def _in_bands(results: Results, kind: str, bands: Array) -> Figure:
    images = bands.reshape(-1, *bands.shape[2:])
    if kind == "filters":
        reach = np.abs(images).max(axis=tuple(range(1, images.ndim)), keepdims=True)
        images = 0.5 + images / np.maximum(2 * reach, 1e-12)
    sheet = sheet_of(images, bands.shape[1])
    inches = min((WIDTH - 1.1) * len(sheet) / sheet.shape[1], 0.8 * len(bands))
    figure = Figure(figsize=(WIDTH, max(inches, 0.28 * len(bands)) + 0.1), layout="compressed")
    panel = figure.subplots()
    panel.imshow(sheet, "gray", vmin=0, vmax=255, interpolation="none")
    middles = (np.arange(len(bands)) + 0.5) * len(sheet) / len(bands) - 0.5
    panel.set_yticks(middles, _band_titles(results, kind)[: len(bands)], fontsize=8)
    panel.tick_params(length=0)
    panel.set(xticks=[], frame_on=False)
    return figure


def _captioned(results: Results, _: str, bands: Array) -> Figure:
    rows = -(-bands.shape[1] // _WRONG_ACROSS)
    figure = Figure(figsize=(WIDTH, 0.95 * rows))
    lines = results.lines("wrong_rows")[["label", "prediction"]].to_numpy()
    for place, (image, names) in enumerate(zip(bands[0], lines, strict=False), start=1):
        panel = figure.add_subplot(rows, _WRONG_ACROSS, place, xticks=[], yticks=[], frame_on=False)
        panel.imshow(sheet_of(image[None], 1), "gray", vmin=0, vmax=255, interpolation="none")
        panel.set_xlabel("\n→ ".join(shortened(name, 8) for name in names), fontsize=7)
    return figure
