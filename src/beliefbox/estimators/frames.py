"""From what a caller gives an estimator, a data frame and its labels, to a study's rows."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_consistent_length, column_or_1d

from beliefbox.core import limits
from beliefbox.core.data import Array
from beliefbox.core.errors import BeliefboxError
from beliefbox.inputs.identifiers import ADDRESSES, group_numbers, holds_addresses
from beliefbox.inputs.kinds import column_kinds, holds_measurements
from beliefbox.inputs.numerals import is_missing, words_among
from beliefbox.inputs.quantities import why_quantity
from beliefbox.study.rows import UNLABELLED, Rows

_SKIPPED_STEPS = (
    "X_unlabeled is on another scale than X. A Pipeline does not pass it through its earlier "
    'steps unless it has transform_input=["X_unlabeled"], so transform it as X was or, to use it '
    "as it is, set check_inputs=False"
)


def left_out_columns(table: pd.DataFrame, numbers_too: bool = True) -> dict[str, str]:
    """The columns that name rows or people, each with its reason.

    The `category` dtype, or a float one without missing values, says that a column is an input.
    """
    declared = [
        name
        for name, cells in table.items()
        if cells.dtype == "category"
        or cells.dtype.kind == "M"
        or (cells.dtype.kind == "f" and not cells.hasnans)
        or (cells.dtype.kind in "iuf" and not numbers_too)
    ]
    found = column_kinds(_with_text(table.drop(columns=declared))).left_out
    found |= {str(name): ADDRESSES for name in declared if holds_addresses(table[name])}
    if len(found) == table.shape[1]:
        name, reason = next(iter(found.items()))
        raise BeliefboxError(f"X: no column is left to learn from. {name!r} is left out: {reason}")
    return found


def check_categories(table: pd.DataFrame) -> None:
    """A stray word must not turn a column of numbers into categories in silence."""
    untyped = table.select_dtypes(exclude=["number", "bool", "category"])
    for name, cells in _with_text(untyped).items():
        if table[name].dtype.kind == "M":
            problem = "dates"
        elif holds_measurements(cells) and len(filled := cells[~is_missing(cells)]):
            words = pd.concat([words_among(filled), cells[is_missing(cells) & (cells != "")]])
            problem = f"numbers and {words.iloc[0]!r}" if len(words) else "numbers as text"
        else:
            continue
        raise BeliefboxError(
            f"X: column {name!r} holds {problem}. Make it numeric, or give it the category dtype"
        )


def class_numbers(y: Any) -> tuple[Array, Array]:
    if y is None:
        raise BeliefboxError("DBNClassifier requires y to be passed, but the target y is None")
    if (missing := np.flatnonzero(pd.isna(np.asarray(y)))).size:
        raise BeliefboxError(f"y is NaN or None in row {missing[0]}. Pass such rows as X_unlabeled")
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


def labelled_rows(
    table: pd.DataFrame,
    inputs: list[str],
    classes: Array,
    labels: Array,
    groups: Any = None,
    sample_weight: Any = None,
) -> Rows:
    """Without those of weight 0."""
    check_consistent_length(table, labels, groups)
    weights = None if sample_weight is None else _sample_weights(sample_weight, len(labels))
    kept = slice(None) if weights is None else weights > 0
    return Rows(
        table[inputs][kept],
        pd.Categorical.from_codes(labels[kept], pd.Index(classes.tolist())),
        None if groups is None else group_numbers(pd.Series(np.ravel(groups)))[kept],
        left_out=_with_text(table.drop(columns=inputs)[kept]),
        weights=None if weights is None else weights[kept],
    )


def with_unlabelled(rows: Rows, table: pd.DataFrame, check_scales: bool) -> Rows:
    # The labelled rows alone decide which columns are categories.
    text = dict.fromkeys(rows.table.select_dtypes(exclude=["number", "bool"]), object)
    numbers = {name: float for name in rows.table.columns if name not in text}
    own, further = (each[rows.table.columns].astype(text | numbers) for each in (rows.table, table))
    if check_scales and _on_other_scales(own[[*numbers]], further[[*numbers]]):
        raise BeliefboxError(_SKIPPED_STEPS)
    codes = np.pad(rows.codes, (0, len(table)), constant_values=UNLABELLED)
    labels = pd.Categorical.from_codes(codes, rows.labels.categories)
    return replace(rows, table=pd.concat([own, further]), labels=labels)


def _with_text(table: pd.DataFrame) -> pd.DataFrame:
    """As a file would give it: whatever is no number is text, and "" where it is missing."""
    text = table.select_dtypes(exclude=["number", "bool"]).columns
    table = table.reset_index(drop=True)
    table[text] = table[text].astype("str").fillna("")
    return table


def _on_other_scales(labelled: pd.DataFrame, unlabelled: pd.DataFrame) -> bool:
    """Whether, in many columns that vary, the two have ranges far apart or of other sizes."""
    if labelled.empty:
        return False
    low, high = labelled.min(), labelled.max()
    varying, (least, middle, most) = high > low, unlabelled.quantile([0.1, 0.5, 0.9]).to_numpy()
    apart = (middle < low) | (middle > high) | (most - least > 3 * (high - low))
    return bool(len(labelled) >= 10 and varying.any() and apart[varying].mean() >= 0.25)


def _sample_weights(given: Any, rows: int) -> Array:
    weights = np.asarray(given, np.float64)
    weights = np.full(rows, weights) if weights.ndim == 0 else weights
    if weights.shape != (rows,) or not (np.isfinite(weights).all() and (weights >= 0).all()):
        raise BeliefboxError(f"sample_weight needs a number of 0 or more for each of {rows} rows")
    if not weights.any():
        raise BeliefboxError("sample_weight: every weight is zero")
    return weights
