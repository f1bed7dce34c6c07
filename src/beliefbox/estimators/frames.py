"""From what a caller gives an estimator, a data frame and its labels, to a study's rows."""

import warnings
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_consistent_length, column_or_1d

from beliefbox.core import limits
from beliefbox.core.data import Array
from beliefbox.core.errors import BeliefboxError
from beliefbox.core.runtime import check_memory
from beliefbox.inputs.columns import as_numbers
from beliefbox.inputs.identifiers import ADDRESSES, group_numbers, holds_addresses
from beliefbox.inputs.preprocessing import TableReading
from beliefbox.inputs.reader import CellReader, as_text
from beliefbox.inputs.schema import Schema, as_cells, check_unique_names, why_nothing_is_left
from beliefbox.inputs.spelling import spelling_notice, usual_spellings, why_quantity
from beliefbox.inputs.times import time_kind
from beliefbox.study.rows import UNLABELLED, Rows, no_labels, strata_of

# The dense matrix, its training rows, and the network's inputs.
_BYTES_A_CELL = 24
_ADVICE = ". If the column holds categories, give it the category dtype"
_SKIPPED_STEPS = (
    "X_unlabeled is on another scale than X. A Pipeline does not pass it through its earlier "
    'steps unless it has transform_input=["X_unlabeled"], so transform it as X was or, to use it '
    "as it is, set check_inputs=False"
)


def is_other_frame(X: Any) -> bool:
    """Whether it is a data frame of another library than pandas, such as polars."""
    return not isinstance(X, pd.DataFrame) and nw.dependencies.is_into_dataframe(X)


def as_pandas(X: Any) -> Any:
    """A pandas frame, if X is another frame or an array that may hold text. Otherwise X."""
    if isinstance(X, pd.DataFrame):
        check_unique_names(X)
    if is_other_frame(X):
        return nw.from_native(X).to_pandas()
    cells = np.array(X, object) if isinstance(X, list | tuple) else X
    if not (isinstance(cells, np.ndarray) and cells.ndim == 2 and cells.dtype.kind in "OU"):
        return X
    if not (cells.size and all(map(pd.api.types.is_scalar, cells.flat))):
        return X  # scikit-learn names what is wrong
    columns = dict(enumerate(np.asarray(cells).T))
    for place, column in columns.items():
        with suppress(ValueError, TypeError):  # it is no column of numbers
            columns[place] = np.where(pd.isna(column), np.nan, column.astype(object)).astype(float)
    return pd.DataFrame(columns)


def as_dense(X: Any) -> Any:
    """What a sparse matrix leaves out is 0, and not missing."""
    if not sparse.issparse(X):
        return X
    limits.check_limit("X", X.shape[0], "rows", limits.MAX_ROWS)
    limits.check_limit("X", X.shape[-1], "columns", limits.MAX_COLUMNS)
    needed = X.shape[0] * X.shape[-1] * _BYTES_A_CELL
    check_memory("X, made dense,", needed, "use fewer rows or columns")
    return X.toarray()


def with_columns(X: Any, columns: pd.DataFrame) -> Any:
    """Another library's frame with these columns replaced, in their own dtypes."""
    frame = nw.from_native(X)
    given = nw.from_arrow(columns, backend=frame.implementation)

    def typed(name: str) -> Any:
        dtype = frame.schema[name]
        if dtype == nw.Unknown:
            return given[name]
        return (given[name].round() if dtype.is_integer() else given[name]).cast(dtype)

    return frame.with_columns(*map(typed, given.columns)).to_native()


def left_out_columns(table: pd.DataFrame, numbers_too: bool = True) -> dict[str, str]:
    """The columns that name rows or people, each with its reason.

    The `category` dtype, or a float one without missing values, says that a column is an input.
    """
    declared = [
        name
        for name, cells in table.items()
        if cells.dtype == "category"
        or cells.dtype.kind in "mM"
        or (cells.dtype.kind == "f" and not cells.hasnans)
        or (cells.dtype.kind in "iuf" and not numbers_too)
    ]
    left_out = Schema.infer(_file_cells(table.drop(columns=declared))).left_out
    left_out |= {str(name): ADDRESSES for name in declared if holds_addresses(table[name])}
    if len(left_out) == table.shape[1]:
        raise BeliefboxError(f"X: {why_nothing_is_left(left_out)}")
    return left_out


def typed_inputs(table: pd.DataFrame) -> tuple[pd.DataFrame, TableReading]:
    """With numbers, dates and durations that are text or objects read as a file's would be."""
    untyped = [
        name
        for name, dtype in zip(table.columns, table.dtypes, strict=True)
        if not (isinstance(dtype, np.dtype) and dtype.kind in "mM")
        and not (dtype == "category" or pd.api.types.is_numeric_dtype(dtype))
    ]
    schema, reader = Schema.infer(_file_cells(table[untyped]), identifiers=False), CellReader("X")
    return schema.read_frame(table, reader=reader, advice=_ADVICE), reader.reading()


def class_numbers(y: Any) -> tuple[Array, Array]:
    if y is None:
        raise BeliefboxError("DBNClassifier requires y to be passed, but the target y is None")
    if (missing := np.flatnonzero(pd.isna(np.asarray(y)))).size:
        raise BeliefboxError(f"y is NaN or None in row {missing[0]}. Pass such rows as X_unlabeled")
    is_categorical = has_category_dtype(y)
    y = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)
    check_classification_targets(y)
    is_text = pd.api.types.infer_dtype(y) == "string" and not is_categorical
    if is_text and (respelt := usual_spellings(Counter(map(str, y)))):
        warnings.warn(f"y: {spelling_notice(respelt, 'give y the category dtype')}", stacklevel=3)
        y = pd.Series(y, dtype=object).replace(respelt).to_numpy(y.dtype)
    classes, labels = np.unique(y, return_inverse=True)
    if len(classes) < 2:
        raise BeliefboxError("y holds only one class, and a classifier needs at least two")
    are_numbers = classes.dtype.kind in "iuf" and not is_categorical
    if are_numbers and (reason := why_quantity(classes, np.bincount(labels))):
        raise BeliefboxError(
            f"y {reason}. Use DBNRegressor or, if they are classes, give y as text"
        )
    limits.check_limit("y", len(classes), "classes", limits.MAX_CLASSES)
    return classes, labels.astype(np.int32)


def is_quantity(y: Any) -> bool:
    """Whether it holds numbers that cannot be classes."""
    if (values := np.asarray(y)).dtype.kind not in "iuf" or has_category_dtype(y):
        return False
    distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    return bool((distinct % 1).any() or why_quantity(distinct, counts))


def targets_of(y: Any) -> Array:
    """Numbers that are text, such as $6,829, are read as a file's would be."""
    if y is None:
        raise BeliefboxError("DBNRegressor requires y to be passed, but the target y is None")
    cells = pd.Series(column_or_1d(y, warn=True))
    if time_kind(cells.dtype):
        raise BeliefboxError("y holds dates or durations. Give them as numbers, such as days")
    advice = ". If y holds classes, use DBNClassifier"
    targets = CellReader().numbers(pd.DataFrame({"y": as_cells(cells)}), ["y"], advice)["y"]
    if (missing := np.flatnonzero(~np.isfinite(targets))).size:
        raise BeliefboxError(
            f"y is NaN, None or infinite in row {missing[0]}. Pass such rows as X_unlabeled"
        )
    return as_numbers(pd.Series(targets, name="y"))


def target_rows(
    table: pd.DataFrame,
    inputs: list[str],
    targets: Array,
    groups: Any = None,
    sample_weight: Any = None,
) -> Rows:
    one_class = np.zeros(len(targets), np.int32)
    rows = labelled_rows(table, inputs, np.zeros(1), one_class, groups, sample_weight)
    if sample_weight is not None:
        targets = targets[_sample_weights(sample_weight, len(targets)) > 0]
    return replace(rows, labels=strata_of(targets), targets=targets)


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
    typed, reading = typed_inputs(table[inputs])
    others = table.drop(columns=inputs)[kept]
    return Rows(
        typed[kept],
        pd.Categorical.from_codes(labels[kept], pd.Index(classes.tolist())),
        None if groups is None else group_numbers(pd.Series(np.ravel(groups)))[kept],
        left_out=pd.DataFrame(_file_cells(others), range(len(others))),
        weights=None if weights is None else weights[kept],
        reading=reading,
    )


def unlabelled_rows(table: pd.DataFrame, inputs: list[str], groups: Any) -> Rows:
    rows = labelled_rows(table, inputs, np.zeros(1), np.zeros(len(table), np.int32), groups)
    return replace(rows, labels=no_labels(len(table)))


def with_unlabelled(rows: Rows, table: pd.DataFrame, check_scales: bool) -> Rows:
    # The labelled rows alone decide which columns are categories.
    schema = Schema.of_table(rows.table, rows.reading)
    table = schema.read_frame(table, "X_unlabeled")
    text = dict.fromkeys(schema.categories, object)
    numbers = {name: float for name, kind in schema.kinds.items() if not kind}
    labelled = rows.table.astype(text | numbers)
    further = table[schema.names].astype(text | numbers)
    if check_scales and _on_other_scales(labelled[[*numbers]], further[[*numbers]]):
        raise BeliefboxError(_SKIPPED_STEPS)
    codes = np.pad(rows.codes, (0, len(table)), constant_values=UNLABELLED)
    labels = pd.Categorical.from_codes(codes, rows.labels.categories)
    if (targets := rows.targets) is not None:
        targets = np.pad(targets, (0, len(table)), constant_values=np.nan)
    return replace(rows, table=pd.concat([labelled, further]), labels=labels, targets=targets)


def has_category_dtype(y: Any) -> bool:
    return isinstance(getattr(y, "dtype", None), pd.CategoricalDtype)


def _file_cells(table: pd.DataFrame) -> "dict[str, pd.Series[Any]]":
    """As a file would give them: whatever is no number is text, and "" where it is missing."""
    return {
        str(name): cells if pd.api.types.is_numeric_dtype(cells) else as_text(cells)
        for name, cells in table.reset_index(drop=True).items()
    }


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
