"""Comparing classifiers across tables, each of which is one observation.

After Demšar (2006) and Benavoli, Corani, Demšar and Zaffalon (2017).
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import stdtrit

from beliefbox.core.data import Array
from beliefbox.statistics.paired import CONFIDENCE

#: Added to both scores of a ratio, so that two errors against one on an easy table do not rule.
FLOOR = 0.01


@dataclass(frozen=True)
class Interval:
    """A mean over tables. With one table it has no ends."""

    mean: float
    low: float
    high: float


def log_scores(scores: Array) -> Array:
    return np.asarray(np.log(scores + FLOOR))


def mean_interval(values: Array, comparisons: int) -> Interval:
    """Student's, with Bonferroni's correction so that all `comparisons` hold together."""
    mean, count = float(values.mean()), len(values)
    if count < 2:
        return Interval(mean, -np.inf, np.inf)
    reach = stdtrit(count - 1, 1 - (1 - CONFIDENCE) / 2 / comparisons)
    margin = float(reach * values.std(ddof=1) / np.sqrt(count))
    return Interval(mean, mean - margin, mean + margin)


def mean_ranks(scores: Array) -> Array:
    """From (entries, tables). The best on a table has rank 1, and ties share their ranks."""
    from scipy.stats import rankdata

    return np.asarray(rankdata(scores.round(12), axis=0).mean(axis=1))


def told_apart(scores: Array) -> Array:
    """(entries, entries): by Wilcoxon's signed ranks for each pair, with Holm's correction.

    Nemenyi's test on the mean ranks would let a third entry decide between two others.
    """
    from scipy.stats import wilcoxon

    probabilities = {}
    for first, second in combinations(range(len(scores)), 2):
        differences = (scores[first] - scores[second]).round(12)
        differences = differences[differences != 0]
        probabilities[first, second] = (
            wilcoxon(differences, method="exact").pvalue if len(differences) else 1.0
        )
    apart = np.zeros((len(scores),) * 2, bool)
    for done, pair in enumerate(sorted(probabilities, key=probabilities.__getitem__)):
        if probabilities[pair] > (1 - CONFIDENCE) / (len(probabilities) - done):
            break
        apart[pair] = apart[pair[::-1]] = True
    return apart


def cliques(ranks: Array, apart: Array) -> list[list[int]]:
    """The longest runs of entries, in order of rank, within which no two are told apart."""
    order, runs, reached = np.argsort(ranks, kind="stable"), [], 0
    for first in range(len(order)):
        end = first + 1
        while end < len(order) and not apart[order[end], order[first:end]].any():
            end += 1
        if end > max(reached, first + 1):
            runs.append(order[first:end].tolist())
            reached = end
    return runs
