"""`beliefbox score`. It streams, and never imports TensorFlow."""

from collections import Counter
from pathlib import Path

import numpy as np

from beliefbox.core.data import Array
from beliefbox.core.errors import BeliefboxError
from beliefbox.core.metrics import LOG_FLOOR, Costs, confusion_matrix, confusion_scores
from beliefbox.trained.model import Model
from beliefbox.trained.model_file import load_model
from beliefbox_pipeline.datasets.labels import NO_LABEL
from beliefbox_pipeline.datasets.model_rows import ModelRows
from beliefbox_pipeline.report.card import card_lines
from beliefbox_pipeline.report.words import as_score, spelt_out
from beliefbox_pipeline.terminal import say, show_table, warn

_CLASSES_SHOWN = 30


def score(
    path: Path,
    file: Path | None,
    label: str | None,
    sheet: str | None,
    decimal: str,
    encoding: str | None,
    check_inputs: bool,
) -> None:
    model = load_model(path)
    if not model.has_head:
        raise BeliefboxError(f"{path}: is a pretrained stack, and only a classifier has scores")
    if file is None:
        say("\n".join(card_lines(model)))
        return
    reading = model.preprocessing.reading
    if not (label := label or (reading.label if reading else None)):
        raise BeliefboxError(f"{path}: does not name its label. Name {file}'s with --label")
    rows = ModelRows(model, file, sheet, decimal, encoding, label, (), check_inputs)
    confusion, log_loss, unknown = _tally(model, rows)
    if not (known := int(confusion.sum())):
        raise BeliefboxError(f"{file}: column {label!r} has no labels")
    found = _scores(confusion, log_loss, list(unknown.values()), model.decision.costs)
    say("\n".join(card_lines(model)))
    say(f"\n{file}: {known + unknown.total():,} labelled rows")
    say(", ".join(f"{spelt_out(name)} {as_score(value, name)}" for name, value in found.items()))
    show_classes(model, confusion)
    for name, count in unknown.most_common(5):
        warn(f"{count:,} rows are of {name!r}, a class that the model lacks, and count as wrong")
    for notice in rows.notices():
        warn(notice)


def _scores(
    confusion: Array, log_loss: float, unknown: list[int], costs: Costs | None
) -> dict[str, float]:
    """`unknown` counts the rows of each class that the model lacks. They cost the most there is."""
    found, known = confusion_scores(confusion, costs), int(confusion.sum())
    found["log_loss"] = log_loss / known
    worst = {
        "error": 1.0,
        "balanced_error": 1.0,
        "log_loss": -LOG_FLOOR,
        "cost": float(np.max(costs or 0)),
    }
    classes = [int(np.count_nonzero(confusion.sum(axis=1))), len(unknown)]
    return {
        name: float(
            np.average(
                [value, worst[name]],
                weights=classes if name == "balanced_error" else [known, sum(unknown)],
            )
        )
        for name, value in found.items()
    }


def show_classes(model: Model, confusion: Array) -> None:
    def share(part: int, whole: int) -> str:
        return f"{part / whole:.1%}" if whole else "–"

    counts = zip(
        model.classes, confusion.diagonal(), confusion.sum(1), confusion.sum(0), strict=True
    )
    rows = [(k, f"{own:,}", share(hits, own), share(hits, given)) for k, hits, own, given in counts]
    show_table(("Class", "Rows", "Recall", "Precision"), rows[:_CLASSES_SHOWN])
    if len(rows) > _CLASSES_SHOWN:
        say(f"… and {len(rows) - _CLASSES_SHOWN} more classes.")


def _tally(model: Model, rows: ModelRows) -> tuple[Array, float, Counter[str]]:
    numbers = {str(name): number for number, name in enumerate(model.classes)}
    confusion, log_loss = np.zeros((len(numbers),) * 2, np.int64), 0.0
    unknown = Counter[str]()
    for chunk in rows:
        assert chunk.labels is not None
        known = chunk.labels.isin(list(numbers))
        unknown.update(chunk.labels[~known & ~chunk.labels.isin(["", *NO_LABEL])])
        truth = chunk.labels[known].map(numbers).to_numpy(np.int64)
        probabilities = model.predict_proba(chunk.inputs[known], check_inputs=False)
        confusion += confusion_matrix(truth, model.decision.decide(probabilities), len(numbers))
        log_loss -= np.log(
            probabilities[np.arange(len(truth)), truth].clip(np.exp(LOG_FLOOR))
        ).sum()
    return confusion, log_loss, unknown
