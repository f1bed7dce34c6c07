"""`compare`: cross-validation of any classifiers on the same folds, with paired intervals."""

import sys
import warnings
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_consistent_length
from threadpoolctl import threadpool_limits

from beliefbox.core.errors import BeliefboxError
from beliefbox.core.metrics import MetricName, row_losses
from beliefbox.core.settings import Finite, Settings
from beliefbox.estimators.arguments import checked, seed_of
from beliefbox.estimators.comparison import Comparison, tabulate
from beliefbox.estimators.entry_fitter import EntryFitter, Predictions, takes_unlabelled
from beliefbox.estimators.folds import (
    Fold,
    group_numbers,
    make_folds,
    refuse_dependent_rows,
    unlabelled_by_fold,
)
from beliefbox.estimators.frames import class_numbers
from beliefbox.estimators.runner import sharing_phases
from beliefbox.methods import METHODS
from beliefbox.study.selection import differences_from, select
from beliefbox.training.baselines import BASELINES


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
    metric: str = "error",
    costs: Any = None,
    n_jobs: int | None = None,
    random_state: Any = 0,
    progress: bool = False,
) -> Comparison:
    """Cross-validate classifiers on the same folds, and set each against the first.

    entries: scikit-learn classifiers by name, ours among them, or a list of the names of methods
        and baselines. By default, every registered method and the baselines logistic-regression,
        random-forest, boosting and mlp. Those encode text and fill missing values, while one of
        your own gets X as it is.
    cv: a number of stratified folds, or a scikit-learn splitter that tests no row twice.
    groups: a value for each row. Rows of one group stay in one fold, and count as one. By
        default, identical rows are a group.
    independent: use random folds even if a column of X shows that the rows come in groups or
        in order of time, which is otherwise refused if it would flatter the scores.
    X_unlabeled: further rows, for the estimators whose `fit` takes them, also at the end of a
        Pipeline. A fold gets none of those that belong to its tested groups.
    groups_unlabeled: the group of each of those rows. It is not needed if `groups` is a column
        that `X_unlabeled` has too.
    metric: "error", "balanced_error", "log_loss", or "cost" with a matrix of `costs`, whose rows
        are the true classes in sorted order.
    n_jobs: how many folds run at once, in threads. It changes no result.
    random_state: draws the folds, and seeds each estimator that has no seed of its own.
    progress: count the fits on standard error.

    >>> result = compare(X, y, {"small": DBNClassifier((64,)), "forest": RandomForestClassifier()})
    >>> result.table; result.plot(); result.best_.predict(new_rows)
    """
    matrix = None if costs is None else np.asarray(costs).tolist()
    scoring, (classes, labels) = (
        checked(_Scoring, {"metric": metric, "costs": matrix}),
        class_numbers(y),
    )
    if (metric == "cost") != (costs is not None):
        raise BeliefboxError('metric="cost" and a matrix of costs go together')
    if matrix and np.shape(matrix) != (len(classes),) * 2:
        raise BeliefboxError(f"costs: needs a row and a column for each of {len(classes)} classes")
    if groups is not None and np.size(groups) != len(labels):
        raise BeliefboxError(f"groups: needs a value for each of the {len(labels)} rows")
    check_consistent_length(X, labels)
    named, units, seed = _named(entries), group_numbers(X, groups), seed_of(random_state)
    if groups is None and isinstance(cv, int) and isinstance(X, pd.DataFrame) and not independent:
        refuse_dependent_rows(X, labels)
    folds = make_folds(cv, X, labels, units, groups, seed)
    own_groups = None if groups is None else units
    aim = (scoring.metric, scoring.costs, seed)
    fitter = EntryFitter(X, classes, labels, own_groups, X_unlabeled, *aim)
    fitters = [fitter] * len(folds)
    if X_unlabeled is not None and any(map(takes_unlabelled, named.values())):
        kept = unlabelled_by_fold(folds, cv, X, groups, X_unlabeled, groups_unlabeled)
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
    truth, losses, errors, predicted = labels[tested], {}, {}, {}
    for name in named:
        given, logs = map(np.concatenate, zip(*(each[name] for each in by_fold), strict=True))
        losses[name] = row_losses(given, logs, truth, scoring.metric, scoring.costs)
        errors[name], predicted[name] = float(np.mean(given != truth)), classes[given]
    fold_of_row = np.repeat(np.arange(len(folds)), [len(each.tested) for each in folds])
    reference, by_seed = next(iter(named)), {name: own[None] for name, own in losses.items()}
    differences = differences_from(reference, by_seed, units[tested], fold_of_row)
    table = tabulate(by_seed, differences, errors, metric, units[tested], fold_of_row)
    selected = select(reference, differences, lambda name: losses[name].mean())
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
        found = {}
        with sharing_phases():
            for name, entry in self.named.items():
                if self.stopped:
                    break
                found[name] = fitter.predictions(name, entry, *fold)
                if self.total:
                    end = "\n" if (done := next(self._done)) == self.total else ""
                    print(f"\rFitted {done} of {self.total}", end=end, file=sys.stderr, flush=True)
        return found


def _named(entries: Mapping[str, Any] | Iterable[str] | None) -> dict[str, Any]:
    """Classifiers, and the names of methods and baselines."""
    if isinstance(entries, str) or hasattr(entries, "fit"):
        raise BeliefboxError("entries: give a list of names, or a dict of classifiers by name")
    known = [*METHODS, *BASELINES]
    listed = known if entries is None else entries
    given = listed.items() if isinstance(listed, Mapping) else ((each, each) for each in listed)
    named: dict[str, Any] = {}
    for name, entry in given:
        is_known = entry in known if isinstance(entry, str) else hasattr(entry, "predict")
        if not (is_known and isinstance(name, str)):
            raise BeliefboxError(
                f"entries: {name!r} is neither a classifier under a name, nor one of "
                + ", ".join(known)
            )
        named[name] = entry
    if not named:
        raise BeliefboxError("entries: needs at least one")
    return named
