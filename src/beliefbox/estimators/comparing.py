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
from sklearn.model_selection import check_cv
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_consistent_length
from threadpoolctl import threadpool_limits

from beliefbox.core.data import Array
from beliefbox.core.errors import BeliefboxError
from beliefbox.core.metrics import MetricName, row_losses
from beliefbox.core.settings import Finite, Settings
from beliefbox.estimators.base import checked
from beliefbox.estimators.comparison import Comparison, tabulate
from beliefbox.estimators.contest import Answers, Contest
from beliefbox.estimators.labels import class_numbers
from beliefbox.estimators.sharing import sharing_phases
from beliefbox.inputs.splitting import are_few_patterns, assign_folds, identical_rows
from beliefbox.methods import METHODS
from beliefbox.training.baselines import BASELINES

Fold = tuple[Array, Array]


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
    X_unlabeled: Any = None,
    metric: str = "error",
    costs: Any = None,
    n_jobs: int | None = None,
    random_state: Any = 0,
    progress: bool = False,
) -> Comparison:
    """Cross-validate classifiers on the same folds, and set each against the first.

    entries: scikit-learn classifiers by name, ours among them, or a list of the names of methods
        and baselines. By default, every registered method and the baselines logistic-regression,
        random-forest, boosting and mlp. Those encode text and fill gaps, while a classifier of
        your own gets X as it is. One entry at least must be no baseline, to be the pick.
    cv: a number of stratified folds, or a scikit-learn splitter that tests no row twice.
    groups: a value for each row. Rows of one group stay in one fold, and count as one draw. By
        default, identical rows are a group.
    X_unlabeled: further rows, for the estimators whose `fit` takes them.
    metric: "error", "balanced_error", "log_loss", or "cost" with a matrix of `costs`, whose rows
        are the true classes in sorted order.
    n_jobs: how many folds run at once, in threads. It changes no result.
    random_state: draws the folds, and seeds each estimator that has no seed of its own.
    progress: count the fits on standard error.

    >>> result = compare(X, y, {"small": DBNClassifier((64,)), "forest": RandomForestClassifier()})
    >>> result.table; result.plot(); result.best_.predict(new_rows)
    """
    matrix = None if costs is None else np.asarray(costs).tolist()
    scoring, (classes, labels) = checked(_Scoring, metric=metric, costs=matrix), class_numbers(y)
    if (metric == "cost") != (costs is not None):
        raise BeliefboxError('metric="cost" and a matrix of costs go together')
    if matrix and np.shape(matrix) != (len(classes),) * 2:
        raise BeliefboxError(f"costs: needs a row and a column for each of {len(classes)} classes")
    if groups is not None and np.size(groups) != len(labels):
        raise BeliefboxError(f"groups: needs a value for each of the {len(labels)} rows")
    check_consistent_length(X, labels)
    seed = random_state
    if not isinstance(seed, int | np.integer):
        seed = check_random_state(seed).randint(2**31)
    contest = Contest(X, classes, labels, X_unlabeled, scoring.metric, scoring.costs, int(seed))
    named = _named(entries, contest)
    draws = _groups(X, groups)
    folds = _folds(cv, contest, draws, groups)

    fits = _Fits(contest, named, len(folds) * len(named) if progress else 0)
    # One thread a product: on small ones, more only wait for one another.
    with (
        warnings.catch_warnings(),
        threadpool_limits(1),
        ThreadPoolExecutor(effective_n_jobs(n_jobs)) as threads,
    ):
        warnings.simplefilter("ignore", ConvergenceWarning)  # the scores judge the result
        try:
            by_fold = list(threads.map(fits.of_fold, folds))
        finally:
            fits.stopped = True
    tested = np.concatenate([rows for _, rows in folds])
    truth, losses, errors, answers = labels[tested], {}, {}, {}
    for name in named:
        given, logs = map(np.concatenate, zip(*(each[name] for each in by_fold), strict=True))
        losses[name] = row_losses(given, logs, truth, scoring.metric, scoring.costs)
        errors[name], answers[name] = float(np.mean(given != truth)), classes[given]
    table = tabulate(losses, errors, metric, draws[tested], len(folds))

    # A baseline that is given by name is only a yardstick, as in the pipeline.
    fit_to_use = table.loc[[name for name, each in named.items() if not isinstance(each, str)]]
    better = fit_to_use[fit_to_use["verdict"] == "better"]
    pick = str(better[metric].idxmin() if len(better) else fit_to_use.index[0])
    best = contest.fitted(pick, named[pick], np.arange(len(labels)))
    predictions = pd.DataFrame(answers, tested).sort_index()
    return Comparison(table, scoring.metric, next(iter(named)), pick, best, predictions)


@dataclass
class _Fits:
    contest: Contest
    named: dict[str, Any]
    #: With 0, nothing is shown.
    total: int
    #: After a failure or Ctrl-C, the other threads end with the fit that they are in.
    stopped: bool = False

    def __post_init__(self) -> None:
        self._done = count(1)

    def of_fold(self, fold: Fold) -> dict[str, Answers]:
        found = {}
        with sharing_phases():
            for name, entry in self.named.items():
                if self.stopped:
                    break
                found[name] = self.contest.answers(name, entry, *fold)
                if self.total:
                    end = "\n" if (done := next(self._done)) == self.total else ""
                    print(f"\rFitted {done} of {self.total}", end=end, file=sys.stderr, flush=True)
        return found


def _named(entries: Mapping[str, Any] | Iterable[str] | None, contest: Contest) -> dict[str, Any]:
    """Estimators, and the names of baselines."""
    if isinstance(entries, str) or hasattr(entries, "fit"):
        raise BeliefboxError("entries: give a list of names, or a dict of classifiers by name")
    listed = [*METHODS, *BASELINES] if entries is None else entries
    given = listed.items() if isinstance(listed, Mapping) else ((each, each) for each in listed)
    named: dict[str, Any] = {}
    for name, entry in given:
        if isinstance(entry, str) and entry in METHODS:
            entry = contest.classifier(entry)
        is_known = entry in BASELINES if isinstance(entry, str) else hasattr(entry, "predict")
        if not (is_known and isinstance(name, str)):
            raise BeliefboxError(
                f"entries: {name!r} is neither a classifier under a name, nor one of "
                + ", ".join([*METHODS, *BASELINES])
            )
        named[name] = entry
    if all(isinstance(each, str) for each in named.values()):
        raise BeliefboxError("entries: needs a method or a classifier beside the baselines")
    return named


def _groups(X: Any, groups: Any) -> Array:
    if groups is not None:
        codes = pd.Series(np.ravel(groups)).factorize()[0]
        if (codes < 0).any():
            raise BeliefboxError(f"groups: row {codes.argmin()} has none")
        return codes
    if not (isinstance(X, pd.DataFrame) or np.ndim(X) == 2) or hasattr(X, "tocsr"):
        return np.arange(X.shape[0] if hasattr(X, "shape") else len(X))
    copies = identical_rows(pd.DataFrame(X))
    # Rows that repeat this much are separate observations of a few patterns.
    return np.arange(len(copies)) if are_few_patterns(copies) else copies


def _folds(cv: Any, contest: Contest, draws: Array, groups: Any) -> list[Fold]:
    labels, rows = contest.labels, np.arange(len(contest.labels))
    if isinstance(cv, int | np.integer):
        if not 2 <= cv <= len(np.unique(draws)):
            raise BeliefboxError(f"cv: needs from 2 folds to one for each group, and is {cv}")
        homes = assign_folds(labels, draws, int(cv), np.random.default_rng(contest.seed))
        return [(rows[homes != fold], rows[homes == fold]) for fold in np.unique(homes)]
    folds = [(rows[a], rows[b]) for a, b in check_cv(cv).split(contest.X, labels, groups)]
    if len(folds) < 2 or np.bincount(np.concatenate([each for _, each in folds])).max() > 1:
        raise BeliefboxError("cv: needs two folds or more, and must test no row twice")
    if groups is not None and any(np.isin(draws[b], draws[a]).any() for a, b in folds):
        raise BeliefboxError("cv: parts the rows of a group. Give a number, or a GroupKFold")
    return folds
