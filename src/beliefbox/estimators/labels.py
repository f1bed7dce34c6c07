"""What the classifier makes of its labels: class numbers, weights, and rows to hold out."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d

from beliefbox.core import limits
from beliefbox.core.data import Array, Data, balanced_weights
from beliefbox.core.errors import BeliefboxError
from beliefbox.core.metrics import Costs, MetricName
from beliefbox.inputs.quantities import why_quantity
from beliefbox.inputs.splitting import hold_out, row_groups, with_stand_ins

CALIBRATION_FRACTION = 0.2


def split_rows(
    table: pd.DataFrame, labels: Array, fraction: float, seed: int, groups: Array | None = None
) -> tuple[Array, Array]:
    rows = np.arange(len(table))
    if not fraction:
        return rows, rows[:0]
    groups = row_groups(table) if groups is None else groups
    held = hold_out(labels, groups, fraction, np.random.default_rng(seed))
    return rows[~held], with_stand_ins(labels, rows[~held], rows[held]) if held.any() else rows[:0]


def class_numbers(y: Any) -> tuple[Array, Array]:
    if y is None:
        raise BeliefboxError("DBNClassifier requires y to be passed, but the target y is None")
    if (gaps := np.flatnonzero(pd.isna(np.asarray(y)))).size:
        raise BeliefboxError(f"y is NaN or None in row {gaps[0]}. Pass such rows as X_unlabeled")
    is_categorical = isinstance(getattr(y, "dtype", None), pd.CategoricalDtype)
    y = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)
    check_classification_targets(y)
    classes, labels = np.unique(y, return_inverse=True)
    if len(classes) < 2:
        raise BeliefboxError("y holds only one class, and a classifier needs at least two")
    are_numbers = classes.dtype.kind in "iuf" and not is_categorical
    if are_numbers and (reason := why_quantity(classes, np.bincount(labels))):
        raise BeliefboxError(f"y {reason}. If they are classes, give y as text")
    limits.check_limit("y", len(classes), "classes", limits.MAX_CLASSES)
    return classes, labels.astype(np.int32)


def ranking(metric: MetricName, data: Data, classes: int) -> tuple[MetricName, Costs | None]:
    """Errors weigh as they do in the loss, or the best epoch would ignore the class weights."""
    if metric != "error" or data.row_weights is None:
        return metric, None
    weights = np.ones(classes)
    weights[data.labels] = data.row_weights
    return "cost", (weights[:, None] * (1 - np.eye(classes))).tolist()


def class_row_weights(
    wanted: str | dict[Any, float] | None, classes: Array, labels: Array
) -> Array | None:
    if not isinstance(wanted, dict):
        return balanced_weights(labels) if wanted else None
    weights: Array = compute_class_weight(wanted, classes=classes, y=classes[labels])[labels]
    return np.asarray(weights / weights.mean(), np.float32)


def sample_weights(given: Any, rows: int) -> Array:
    weights = np.asarray(given, np.float64)
    weights = np.full(rows, weights) if weights.ndim == 0 else weights
    if weights.shape != (rows,) or not (np.isfinite(weights).all() and (weights >= 0).all()):
        raise BeliefboxError(f"sample_weight needs a number of 0 or more for each of {rows} rows")
    if not weights.any():
        raise BeliefboxError("sample_weight: every weight is zero")
    return weights
