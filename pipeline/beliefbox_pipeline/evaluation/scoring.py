"""Scoring one classifier on the validation rows and, if they are open, on the test rows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from beliefbox.core.data import Array, balanced_weights
from beliefbox.core.errors import BeliefboxError
from beliefbox.core.metrics import confusion_matrix, scores
from beliefbox.training.phases import Setup
from beliefbox_pipeline.datasets.dataset import Rows
from beliefbox_pipeline.evaluation.baselines import LOG_FLOOR
from beliefbox_pipeline.stored.results import RECALLS
from beliefbox_pipeline.stored.split_files import Split


@dataclass(frozen=True)
class TestSet:
    inputs: Array
    labels: Array
    #: The model's classes, then any that only the test rows have.
    classes: list[str]
    unseen_rows: Array | None

    @classmethod
    def of(cls, rows: Rows, split: Split, setup: Setup) -> "TestSet":
        unseen = sorted(set(rows.labels.remove_unused_categories().categories) - set(split.classes))
        if unseen and setup.costs:
            raise BeliefboxError(f"the test rows have a class {unseen[0]!r} that has no costs")
        classes = split.classes + unseen
        labels = rows.labels.set_categories(classes).codes.astype(np.int32)
        return cls(split.preprocessing.transform(rows.table), labels, classes, rows.unseen)


@dataclass(frozen=True)
class Tested:
    predictions: Array
    #: A loss for each row, whose mean is the experiment's metric.
    losses: Array
    confusion: Array
    #: (classes, recalls): the best precision at each recall or above. NaN for an absent class.
    precisions: Array


@dataclass(frozen=True)
class Scored:
    scores: dict[str, float]
    tested: Tested | None


def score(
    log_probabilities: Callable[[Array], Array], split: Split, setup: Setup, test: TestSet | None
) -> Scored:
    data = split.data()
    found = scores(log_probabilities(data.validation_inputs), data.validation_labels, setup.costs)
    named = {f"validation_{name}": value for name, value in found.items()}
    if test is None:
        return Scored(named, None)
    unseen = len(test.classes) - setup.classes
    logs = np.pad(log_probabilities(test.inputs), ((0, 0), (0, unseen)), constant_values=LOG_FLOOR)
    found = scores(logs, test.labels, setup.costs)
    predictions = logs.argmax(axis=1).astype(np.int16)
    if test.unseen_rows is not None:
        parts = {"error_seen": ~test.unseen_rows, "error_unseen": test.unseen_rows}
        wrong = predictions != test.labels
        found |= {name: float(wrong[rows].mean()) for name, rows in parts.items() if rows.any()}
    tested = Tested(
        predictions,
        _row_losses(logs, test.labels, setup).astype(np.float32),
        confusion_matrix(test.labels, predictions, len(test.classes)),
        np.array([precisions(own, test.labels == label) for label, own in enumerate(logs.T)]),
    )
    return Scored({f"test_{name}": value for name, value in found.items()} | named, tested)


def precisions(confidence: Array, truth: Array) -> Array:
    """Interpolated precision at each of RECALLS. Rows of equal confidence count together."""
    if not truth.any():
        return np.full(len(RECALLS), np.nan)
    order = np.argsort(-confidence)
    ends = np.flatnonzero(np.diff(confidence[order], append=-np.inf))
    hits = np.cumsum(truth[order])[ends]
    best_from_here = np.maximum.accumulate((hits / (ends + 1))[::-1])[::-1]
    at_recalls: Array = best_from_here[np.searchsorted(hits / hits[-1], RECALLS - 1e-12)]
    return at_recalls


def _row_losses(log_probabilities: Array, labels: Array, setup: Setup) -> Array:
    predictions = log_probabilities.argmax(axis=1)
    losses: Array = predictions != labels
    if setup.metric == "balanced_error":
        losses = losses * balanced_weights(labels)
    elif setup.metric == "log_loss":
        losses = -log_probabilities[np.arange(len(labels)), labels]
    elif setup.metric == "cost":
        losses = np.asarray(setup.costs)[labels, predictions]
    return losses
