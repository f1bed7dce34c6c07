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

    @property
    def verdict(self) -> Literal["better", "tied", "worse"]:
        if abs(self.value) <= self.margin:
            return "tied"
        return "worse" if self.value > 0 else "better"


def paired_difference(
    losses: Array, reference: Array, groups: Array, comparisons: int, folds: int | None = None
) -> Difference:
    """Compare two (seeds, rows) arrays of losses, each scaled so that its mean is the metric.

    Rows of one group, such as copies of one input, count as a single draw. The variance over
    groups is taken about zero, as in McNemar's test, so that a handful of rows on which two
    methods disagree never settles anything. The variance over seeds is added to it, and
    Bonferroni's correction makes all `comparisons` intervals hold together.
    """
    differences = losses - reference
    error, freedom = _standard_error(differences, groups, 0.0, folds)
    if error == 0:
        return Difference(0.0, 0.0, 0.0)
    reach = stdtrit(freedom, 1 - (1 - CONFIDENCE) / 2 / comparisons)
    detectable = (reach + stdtrit(freedom, POWER)) * error
    return Difference(float(differences.mean()), float(reach * error), float(detectable))


def mean_margin(losses: Array, groups: Array, folds: int | None = None) -> float:
    """Half the width of the interval of one method's mean loss, over seeds and test rows."""
    error, freedom = _standard_error(losses, groups, float(losses.mean()), folds)
    # A perfect score on a few rows is no certainty: the next row could be wrong.
    return float(stdtrit(freedom, (1 + CONFIDENCE) / 2) * max(error, 1 / losses.shape[1]))


def margin_over_seeds(values: Array) -> float:
    """Half the width of the interval of a mean of two or more seeds' values."""
    error = values.std(ddof=1) / np.sqrt(len(values))
    return float(stdtrit(len(values) - 1, (1 + CONFIDENCE) / 2) * error)


def _standard_error(
    values: Array, groups: Array, centre: float, folds: int | None
) -> tuple[float, float]:
    """That of the mean of a (seeds, rows) array, and its degrees of freedom.

    Folds share training rows, so their errors move together. Nadeau and Bengio's (2003) correction
    takes 1/k + 1/(k − 1) of one fold's variance in place of 1/k.
    """
    seeds, rows = values.shape
    _, groups = np.unique(groups, return_inverse=True)
    by_group = np.bincount(groups, values.mean(axis=0) - centre) / rows
    row_variance, row_freedom = float(by_group @ by_group), max(len(by_group) - 1, 1)
    row_variance *= 1 + folds / (folds - 1) if folds else 1
    seed_variance = float(values.mean(axis=1).var(ddof=1) / seeds) if seeds > 1 else 0.0
    variance = row_variance + seed_variance
    if variance == 0:
        return 0.0, row_freedom
    # Welch and Satterthwaite's degrees of freedom for a sum of two variances.
    spread = row_variance**2 / row_freedom + seed_variance**2 / max(seeds - 1, 1)
    return float(np.sqrt(variance)), variance**2 / spread
