"""Scores of a classifier or a regressor. Lower is better for all but the coverage."""

from typing import Literal

import numpy as np

from beliefbox.core.data import Array, balanced_weights
from beliefbox.core.decision import Decision

MetricName = Literal["error", "balanced_error", "log_loss", "cost", "rmse"]
#: Rows are true classes and columns predicted ones.
Costs = list[list[float]]
#: The log-probability of a class that a classifier rules out, or lacks.
LOG_FLOOR = float(np.log(1e-15))


def confusion_matrix(labels: Array, predictions: Array, classes: int) -> Array:
    """Counts with a row for each true class and a column for each predicted one."""
    pairs = labels.astype(np.int64) * classes + predictions
    return np.bincount(pairs, minlength=classes**2).reshape(classes, classes)


def confusion_scores(confusion: Array, costs: Costs | None = None) -> dict[str, float]:
    """Error, balanced error over the classes that are present, and the mean cost if it has any."""
    counts = confusion.sum(axis=1)
    missed = counts - confusion.diagonal()
    present = counts > 0
    scores = {
        "error": float(missed.sum() / counts.sum()),
        "balanced_error": float(np.mean(missed[present] / counts[present])),
    }
    if costs is not None:
        scores["cost"] = float((confusion * np.asarray(costs)).sum() / counts.sum())
    return scores


def scores(
    log_probabilities: Array,
    labels: Array,
    costs: Costs | None = None,
    decision: Decision | None = None,
) -> dict[str, float]:
    if decision:
        log_probabilities = decision.calibrated(log_probabilities)
    predictions = (
        decision.decide(np.exp(log_probabilities)) if decision else log_probabilities.argmax(axis=1)
    )
    return scores_of(predictions, log_probabilities, labels, costs)


def scores_of(
    predictions: Array, log_probabilities: Array, labels: Array, costs: Costs | None = None
) -> dict[str, float]:
    rows, classes = log_probabilities.shape
    confusion = confusion_matrix(labels, predictions, classes)
    log_loss = -log_probabilities[np.arange(rows), labels].mean(dtype=np.float64)
    return {**confusion_scores(confusion, costs), "log_loss": float(log_loss)}


def regression_scores(means: Array, targets: Array, ends: Array | None = None) -> dict[str, float]:
    """With `ends`, (rows, 2), also the share of the targets that their intervals hold."""
    errors = np.abs(means - targets)
    found = {"rmse": float(np.sqrt(np.square(errors).mean())), "mae": float(errors.mean())}
    if ends is not None:
        found["coverage"] = float(np.mean((ends[:, 0] <= targets) & (targets <= ends[:, 1])))
    return found


def rank(row: dict[str, float], metric: MetricName) -> tuple[float, float]:
    """What checkpoints, trials and methods are ordered by: the metric, then log loss for ties."""
    return row[f"validation_{metric}"], row.get("validation_log_loss", 0.0)


def row_losses(
    predictions: Array,
    log_probabilities: Array,
    labels: Array,
    metric: MetricName,
    costs: Costs | None,
) -> Array:
    """A loss for each row, whose mean is the metric."""
    if metric == "rmse":  # its linear part, so that intervals follow by the delta method
        squares = np.square(predictions - labels)
        root = np.sqrt(squares.mean())
        return np.asarray((root + squares / root) / 2 if root else squares)
    if metric == "log_loss":
        return np.asarray(-log_probabilities[np.arange(len(labels)), labels])
    if metric == "cost":
        return np.asarray(np.asarray(costs)[labels, predictions])
    weights = balanced_weights(labels) if metric == "balanced_error" else 1.0
    return np.asarray((predictions != labels) * weights)
