"""Training with few labels: which rows keep theirs. The others still serve as unlabelled data."""

import numpy as np

from beliefbox.core.data import Array, Data

_VALIDATION_SHARE = 0.2
# Apart from the streams of the phases, which are numbered by layer.
_STREAM = 2**31


def labelled_rows(
    data: Data, budget: int | None, seed: int, refit: bool = False
) -> tuple[Array, Array]:
    """The positions of the training and validation rows whose labels may be read.

    Validation is paid for from the budget too, except in a refit, where it chooses nothing.
    A seed's smaller budgets lie within its larger ones.
    """
    training, validation = len(data.labels), len(data.validation_labels)
    if budget is None or budget >= training + validation:
        return np.arange(training), np.arange(validation)
    held = min(max(round(_VALIDATION_SHARE * budget), budget - training, 1), validation)
    random = np.random.default_rng([seed, _STREAM])
    return (
        np.sort(_in_fair_order(data.labels, random)[: budget if refit else budget - held]),
        np.sort(_in_fair_order(data.validation_labels, random)[:held]),
    )


def _in_fair_order(labels: Array, random: np.random.Generator) -> Array:
    """A shuffle that starts with a row of each class, and then keeps the classes' shares."""
    turns = np.empty(len(labels))
    for label in np.unique(labels):
        rows = random.permutation(np.flatnonzero(labels == label))
        turns[rows] = (np.arange(len(rows)) + 0.5) / len(rows)
        turns[rows[0]] -= 1
    return np.argsort(turns, kind="stable")
