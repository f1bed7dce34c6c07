"""Whether two methods differ, given how few test rows and seeds there are."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import stdtrit

from beliefbox.core.data import Array

CONFIDENCE = 0.95
POWER = 0.8


@dataclass(frozen=True)
class Difference:
    """A method's mean loss minus the reference's, and half the width of its interval."""

    value: float
    margin: float
    #: The smallest true difference that this comparison would find four times in five.
    detectable: float
    #: Results of format version 1 lack these.
    standard_error: float | None = None
    freedom: float | None = None

    @property
    def verdict(self) -> Literal["better", "tied", "worse"]:
        if abs(self.value) <= self.margin:
            return "tied"
        return "worse" if self.value > 0 else "better"


def paired_difference(
    losses: Array, reference: Array, groups: Array, comparisons: int, folds: Array | None = None
) -> Difference:
    """Compare two (seeds, rows) arrays of losses, each scaled so that its mean is the metric.

    Rows of one group, such as copies of one input, count as a single one. The variance over
    groups is taken about zero, as in McNemar's test, so that a handful of rows on which two
    methods disagree never settles anything. The variance over seeds is added to it, and
    Bonferroni's correction makes all `comparisons` intervals hold together. Seeds are paired if
    the two have as many, and otherwise independent. `folds` gives each row's, under
    cross-validation.
    """
    is_paired = len(losses) == len(reference)
    differences = losses - (reference if is_paired else reference.mean(axis=0))
    other = None if is_paired else reference
    error, freedom = _widest(_level(comparisons), differences, groups, 0.0, folds, other)
    return one_of(comparisons, float(differences.mean()) if error else 0.0, error, freedom)


def one_of(comparisons: int, value: float, standard_error: float, freedom: float) -> Difference:
    """A difference whose interval holds together with those of the other `comparisons`."""
    reach = stdtrit(freedom, _level(comparisons))
    margin, detectable = reach * standard_error, (reach + stdtrit(freedom, POWER)) * standard_error
    return Difference(value, float(margin), float(detectable), standard_error, freedom)


def _level(comparisons: int) -> float:
    return 1 - (1 - CONFIDENCE) / 2 / comparisons


def mean_margin(
    losses: Array, groups: Array, folds: Array | None = None, metric: str = "error"
) -> float:
    """Half the width of the interval of one method's mean loss, over seeds and test rows."""
    level = (1 + CONFIDENCE) / 2
    error, freedom = _widest(level, losses, groups, float(losses.mean()), folds)
    # A perfect score on a few rows is no certainty: the next row could be wrong. An RMSE is in
    # the target's units, in which one wrong row has no set size.
    least = 0 if metric == "rmse" else 1 / losses.shape[1]
    return float(stdtrit(freedom, level) * max(error, least))


def margin_over_seeds(values: Array) -> float:
    """Half the width of the interval of a mean of two or more seeds' values."""
    error = values.std(ddof=1) / np.sqrt(len(values))
    return float(stdtrit(len(values) - 1, (1 + CONFIDENCE) / 2) * error)


def _widest(
    level: float,
    values: Array,
    groups: Array,
    centre: float,
    folds: Array | None,
    other: Array | None = None,
) -> tuple[float, float]:
    """The standard error and degrees of freedom of the mean of a (seeds, rows) array.

    Under cross-validation there are two: over rows, which misses how much one fit differs from the
    next, and over the folds' means, which rests on few numbers. The wider interval is taken.
    Folds share training rows, so their errors move together. Nadeau and Bengio's (2003) correction
    takes 1/k + 1/(k − 1) of one fold's variance in place of 1/k.
    """
    if folds is None or (count := len(np.unique(folds))) < 2:
        return _over_rows(values, groups, centre, 1.0, other)
    correction, own = 1 + count / (count - 1), np.unique(folds, return_inverse=True)[1]
    means = np.bincount(own, values.mean(axis=0)) / np.bincount(own)
    # The fits' own noise is independent from fold to fold, so Bonferroni's correction need not go
    # on top of Nadeau and Bengio's. With so few degrees of freedom, both would hide any difference.
    single = stdtrit(count - 1, (1 + CONFIDENCE) / 2) / stdtrit(count - 1, level)
    over_folds = (
        float(np.sqrt(max(correction * single**2, 1) * means.var(ddof=1) / count)),
        count - 1.0,
    )
    over_rows = _over_rows(values, groups, centre, correction, other)
    return max(over_rows, over_folds, key=lambda each: each[0] * stdtrit(each[1], level))


def _over_rows(
    values: Array, groups: Array, centre: float, correction: float, other: Array | None
) -> tuple[float, float]:
    rows = values.shape[1]
    _, groups = np.unique(groups, return_inverse=True)
    by_group = np.bincount(groups, values.mean(axis=0) - centre) / rows
    row_variance, row_degrees = float(by_group @ by_group), max(len(by_group) - 1, 1)
    parts = [(correction * row_variance, row_degrees)] + [
        (float(each.mean(axis=1).var(ddof=1) / len(each)), len(each) - 1)
        for each in (values, other)
        if each is not None and len(each) > 1
    ]
    if (variance := sum(each for each, _ in parts)) == 0:
        return 0.0, row_degrees
    # Welch and Satterthwaite's degrees of freedom for a sum of variances.
    return float(np.sqrt(variance)), variance**2 / sum(each**2 / count for each, count in parts)
