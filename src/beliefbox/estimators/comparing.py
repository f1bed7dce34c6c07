"""`compare`: cross-validation of any models on the same folds, with paired intervals."""

import sys
import warnings
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from scipy import sparse
from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import TimeSeriesSplit, check_cv
from sklearn.utils.validation import check_consistent_length
from threadpoolctl import threadpool_limits

from beliefbox.core.baselines import baseline_names
from beliefbox.core.data import Array
from beliefbox.core.errors import BeliefboxError
from beliefbox.core.metrics import METRICS, MetricName, row_losses
from beliefbox.core.settings import Finite, Settings
from beliefbox.estimators.arguments import checked, seed_of
from beliefbox.estimators.comparison import Comparison, tabulate
from beliefbox.estimators.entry_fitter import EntryFitter, Predictions, takes_unlabelled
from beliefbox.estimators.frames import (
    as_dense,
    as_pandas,
    class_numbers,
    has_category_dtype,
    is_other_frame,
    is_quantity,
    left_out_columns,
    targets_of,
    typed_inputs,
)
from beliefbox.estimators.runner import sharing_phases
from beliefbox.inputs.images import flattened
from beliefbox.inputs.splitting import (
    FEW_PATTERNS,
    assign_folds,
    has_few_patterns,
    identical_rows,
    row_groups,
)
from beliefbox.methods import METHODS
from beliefbox.statistics.dependence import find_dependence
from beliefbox.statistics.paired import FOR_FEW_ROWS, differences_from, few_rows_notice, select
from beliefbox.study.rows import strata_of


class Fold(NamedTuple):
    training: Array
    tested: Array


class _Scoring(Settings):
    metric: MetricName
    costs: list[list[Finite]] | None


def compare(
    X: Any,
    y: Any,
    entries: Mapping[str, Any] | Iterable[str] | None = None,
    *,
    cv: Any = 5,
    groups: Any = None,
    independent: bool = False,
    X_unlabeled: Any = None,
    groups_unlabeled: Any = None,
    metric: str | None = None,
    costs: Any = None,
    n_jobs: int | None = None,
    random_state: Any = 0,
    progress: bool = False,
) -> Comparison:
    """Cross-validate classifiers or regressors on the same folds, and set each against the first.

    entries: scikit-learn estimators by name, ours among them, or a list of the names of methods
        and baselines. By default, every registered method and the baselines logistic-regression,
        random-forest, boosting and mlp or, for a number, linear-regression, random-forest and
        boosting. Those encode text and fill missing values, while one of your own gets X as it is.
    cv: a number of stratified folds, or a scikit-learn splitter that tests no row twice.
    groups: a value for each row. Rows of one group stay in one fold, and count as one. By
        default, identical rows are a group.
    independent: use random folds even if a column of X shows that the rows come in groups or
        in order of time, which is otherwise refused if it would flatter the scores.
    X_unlabeled: further rows, for the estimators whose `fit` takes them, also at the end of a
        Pipeline. A fold gets none of those that belong to its tested groups.
    groups_unlabeled: the group of each of those rows. It is not needed if `groups` is a column
        that `X_unlabeled` has too.
    metric: "error", "balanced_error", "log_loss", "roc_auc", or "cost" with a matrix of `costs`,
        whose rows are the true classes in sorted order. With "rmse", y is a number to predict. The
        default is "rmse" if the entries are regressors or y cannot be classes, and else "error".
    n_jobs: how many folds run at once, in threads. It changes no result.
    random_state: draws the folds, and seeds each estimator that has no seed of its own.
    progress: count the fits on standard error.

    >>> result = compare(X, y, {"small": DBNClassifier((64,)), "forest": RandomForestClassifier()})
    >>> result.table; result.plot(); result.best_.predict(new_rows)
    """
    matrix = None if costs is None else np.asarray(costs).tolist()
    given = _by_name(entries)
    metric = metric or ("rmse" if _is_regression(y, given or {}) else "error")
    scoring = checked(_Scoring, {"metric": metric, "costs": matrix})
    is_number = metric == "rmse"
    if is_number:
        classes, labels = np.unique(targets_of(y), return_inverse=True)
        values, strata = classes[labels], np.asarray(strata_of(classes[labels]).codes)
    else:
        classes, labels = class_numbers(y)
        values = strata = labels
    if (metric == "cost") != (costs is not None):
        raise BeliefboxError('metric="cost" and a matrix of costs go together')
    if matrix and np.shape(matrix) != (len(classes),) * 2:
        raise BeliefboxError(f"costs: needs a row and a column for each of {len(classes)} classes")
    if groups is not None and np.size(groups) != len(labels):
        raise BeliefboxError(f"groups: needs a value for each of the {len(labels)} rows")
    check_consistent_length(X, labels)
    cells, is_frame = as_pandas(X), isinstance(X, pd.DataFrame) or is_other_frame(X)
    named = _entries(given, is_number)
    units, seed = _units(cells, groups), seed_of(random_state)
    if groups is None and isinstance(cv, int | np.integer) and is_frame and not independent:
        refuse_dependent_rows(cells, values)
    folds = make_folds(cv, X, strata, units, groups, seed)
    own_groups = None if groups is None else units
    aim = (scoring.metric, scoring.costs, seed)
    fitter = EntryFitter(X, classes, labels, own_groups, X_unlabeled, *aim, has_category_dtype(y))
    fitters = [fitter] * len(folds)
    if X_unlabeled is not None and any(map(takes_unlabelled, named.values())):
        kept = unlabelled_by_fold(
            folds, cv, cells, groups, as_pandas(X_unlabeled), groups_unlabeled
        )
        fitters = list(map(fitter.with_unlabelled, kept))

    fits = _Fits(named, len(folds) * len(named) if progress else 0)
    # One thread a product: on small ones, more only wait for one another.
    with (
        warnings.catch_warnings(),
        threadpool_limits(1),
        ThreadPoolExecutor(effective_n_jobs(n_jobs)) as threads,
    ):
        warnings.simplefilter("ignore", ConvergenceWarning)  # the scores judge the result
        try:
            by_fold = list(threads.map(fits.of_fold, fitters, folds))
        finally:
            fits.stopped = True
    tested = np.concatenate([rows for _, rows in folds])
    truth, losses, errors, predicted = values[tested], {}, {}, {}
    for name in named:
        parts = [of_fold[name] for of_fold in by_fold]
        answers, logs = map(np.concatenate, zip(*parts, strict=True))
        losses[name] = row_losses(answers, logs, truth, scoring.metric, scoring.costs)
        errors[name] = float(np.mean(np.abs(answers - truth) if is_number else answers != truth))
        predicted[name] = answers if is_number else classes[answers]
    fold_of_row = np.repeat(np.arange(len(folds)), [len(fold.tested) for fold in folds])
    reference, by_seed = next(iter(named)), {name: by_row[None] for name, by_row in losses.items()}
    rows = (units[tested], fold_of_row, scoring.metric, truth)
    differences = differences_from(reference, by_seed, *rows)
    table = tabulate(by_seed, differences, errors, *rows)
    selected = select(
        reference, differences, lambda name: METRICS[metric].sign * losses[name].mean()
    )
    rows_by_class = dict(zip(map(str, classes), np.bincount(labels[tested]).tolist(), strict=False))
    if notice := few_rows_notice(metric, rows_by_class):
        warnings.warn(f"{notice} {FOR_FEW_ROWS}", stacklevel=2)
    best = fitter.final(selected, named[selected])
    predictions = pd.DataFrame(predicted, tested).sort_index()
    return Comparison(table, scoring.metric, reference, selected, best, predictions)


@dataclass
class _Fits:
    named: dict[str, Any]
    #: With 0, nothing is shown.
    total: int
    #: After a failure or Ctrl-C, the other threads end with the fit that they are in.
    stopped: bool = False

    def __post_init__(self) -> None:
        self._done = count(1)

    def of_fold(self, fitter: EntryFitter, fold: Fold) -> dict[str, Predictions]:
        predictions = {}
        with sharing_phases():
            for name, entry in self.named.items():
                if self.stopped:
                    break
                predictions[name] = fitter.predictions(name, entry, *fold)
                if self.total:
                    end = "\n" if (done := next(self._done)) == self.total else ""
                    print(f"\rFitted {done} of {self.total}", end=end, file=sys.stderr, flush=True)
        return predictions


def _by_name(entries: Mapping[str, Any] | Iterable[str] | None) -> dict[Any, Any] | None:
    if isinstance(entries, str) or hasattr(entries, "fit"):
        raise BeliefboxError("entries: give a list of names, or a dict of estimators by name")
    if entries is None:
        return None
    return dict(entries) if isinstance(entries, Mapping) else {name: name for name in entries}


def _is_regression(y: Any, entries: dict[Any, Any]) -> bool:
    estimators = [entry for entry in entries.values() if isinstance(entry, BaseEstimator)]
    if any(map(is_regressor, estimators)) or "linear-regression" in entries.values():
        return True
    return is_quantity(y) and not any(map(is_classifier, estimators))


def _entries(given: dict[Any, Any] | None, is_number: bool) -> dict[str, Any]:
    """Estimators, and the names of methods and baselines."""
    known = [*METHODS, *baseline_names(is_number)]
    kind, is_other = ("regressor", is_classifier) if is_number else ("classifier", is_regressor)
    named = {name: name for name in known} if given is None else given
    for name, entry in named.items():
        is_known = entry in known if isinstance(entry, str) else hasattr(entry, "predict")
        is_wrong = isinstance(entry, BaseEstimator) and is_other(entry)
        if is_wrong or not (is_known and isinstance(name, str)):
            raise BeliefboxError(
                f"entries: {name!r} is neither a {kind} under a name, nor one of "
                + ", ".join(known)
            )
    if not named:
        raise BeliefboxError("entries: needs at least one")
    return named


def _units(X: Any, groups: Any) -> Array:
    """Rows with the same number count as one."""
    if groups is not None:
        codes = pd.Series(np.ravel(groups)).factorize()[0]
        if (codes < 0).any():
            raise BeliefboxError(f"groups: row {codes.argmin()} has none")
        return codes
    if sparse.issparse(X):
        copies = _identical_sparse_rows(X)
        first = np.unique(copies, return_index=True)[1]
        patterns = pd.DataFrame(X.tocsr()[first[:FEW_PATTERNS]].toarray())
        return np.arange(len(copies)) if has_few_patterns(patterns, copies) else copies
    X = flattened(X)
    return row_groups(pd.DataFrame(X)) if _is_table(X) else np.arange(_length(X))


def make_folds(cv: Any, X: Any, labels: Array, units: Array, groups: Any, seed: int) -> list[Fold]:
    rows = np.arange(len(labels))
    if isinstance(cv, int | np.integer):
        if not 2 <= cv <= len(np.unique(units)):
            raise BeliefboxError(f"cv: needs from 2 folds to one for each group, and is {cv}")
        homes = assign_folds(labels, units, int(cv), np.random.default_rng(seed))
        return [Fold(rows[homes != fold], rows[homes == fold]) for fold in np.unique(homes)]
    folds = [Fold(rows[a], rows[b]) for a, b in check_cv(cv).split(X, labels, groups)]
    if len(folds) < 2 or np.bincount(np.concatenate([tested for _, tested in folds])).max() > 1:
        raise BeliefboxError("cv: needs two folds or more, and must test no row twice")
    if groups is not None and any(np.isin(units[b], units[a]).any() for a, b in folds):
        raise BeliefboxError("cv: parts the rows of a group. Give a number, or a GroupKFold")
    return folds


def refuse_dependent_rows(X: pd.DataFrame, labels: Array) -> None:
    """Where a column of X shows that random folds would flatter every score.

    `labels` are class numbers or float targets.
    """
    table = X.rename(columns=str).infer_objects()
    left_out = list(left_out_columns(table))
    inputs, reading = typed_inputs(table.drop(columns=left_out))
    if dependence := find_dependence(inputs, labels, table[left_out], False, reading.day_first):
        cure = (
            f"groups=X[{dependence.column!r}]"
            if dependence.kind == "group"
            else f"cv=TimeSeriesSplit() with the rows sorted by {dependence.column!r}"
        )
        if dependence.kind == "sorted":
            cure = f"X without {dependence.column!r}, or cv=TimeSeriesSplit() if it is a time,"
        raise BeliefboxError(
            f"X: random folds would flatter the scores. {dependence.evidence} Pass {cure} or, "
            "if new rows will be as close to these, independent=True"
        )


def unlabelled_by_fold(
    folds: list[Fold], cv: Any, X: Any, groups: Any, unlabelled: Any, own_groups: Any
) -> list[Array]:
    """For each fold, a mask of the unlabelled rows that say nothing of its test rows."""
    count, column = _length(unlabelled), getattr(groups, "name", None)
    if own_groups is None and column is not None and column in getattr(unlabelled, "columns", ()):
        own_groups = unlabelled[column]
    if own_groups is not None and (groups is None or np.size(own_groups) != count):
        raise BeliefboxError(
            f"groups_unlabeled: needs groups, and a value for each of the {count} unlabelled rows"
        )
    if (groups is not None and own_groups is None) or isinstance(cv, TimeSeriesSplit):
        warnings.warn(
            "X_unlabeled may hold rows of a tested group or period, so only best_ learns from it. "
            "With groups, pass groups_unlabeled to use it in the folds too",
            stacklevel=3,
        )
        return [np.zeros(count, bool)] * len(folds)
    if groups is not None:
        keys, theirs = np.ravel(groups), pd.Series(np.ravel(own_groups))
        return [(theirs.notna() & ~theirs.isin(keys[fold.tested])).to_numpy() for fold in folds]
    if sparse.issparse(X):
        known, further = map(_identical_sparse_rows, (X, unlabelled))
        return [~np.isin(further, known[fold.tested]) for fold in folds]
    if not _is_table(X):
        return [np.ones(count, bool)] * len(folds)
    parts = [pd.DataFrame(as_dense(table)) for table in (X, unlabelled)]
    copies = identical_rows(
        pd.concat([part.set_axis(range(part.shape[1]), axis=1) for part in parts])
    )
    return [~np.isin(copies[len(parts[0]) :], copies[fold.tested]) for fold in folds]


def _identical_sparse_rows(X: Any) -> Array:
    """Without making X dense, which a caller's own classifiers may not need."""
    matrix = sparse.csr_array(X, dtype=float, copy=True)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    cells = identical_rows(pd.DataFrame({"column": matrix.indices.astype(int), "": matrix.data}))
    return np.asarray(np.diff(np.append(np.uint64(0), cells.cumsum())[matrix.indptr]))


def _is_table(X: Any) -> bool:
    return isinstance(X, pd.DataFrame) or np.ndim(X) == 2


def _length(X: Any) -> int:
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)
