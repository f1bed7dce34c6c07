"""Comparisons across tables, against SciPy and on simulated suites."""

import numpy as np
import pytest
from scipy import stats

from beliefbox.statistics.across import cliques, mean_interval, mean_ranks, told_apart


def test_the_interval_is_students_with_bonferronis_correction():
    values = np.random.default_rng(0).normal(size=24)
    found = mean_interval(values, comparisons=10)
    exact = stats.ttest_1samp(values, 0).confidence_interval(1 - 0.05 / 10)
    assert (found.low, found.high) == pytest.approx(exact)
    assert mean_interval(values[:1], 1).high == np.inf


def test_ties_share_their_ranks():
    scores = np.array([[0.1, 0.3], [0.1, 0.2], [0.2, 0.1 + 0.2]])
    assert mean_ranks(scores).tolist() == [2.0, 1.25, 2.75]


def test_equal_entries_are_seldom_told_apart_and_a_worse_one_mostly_is():
    random = np.random.default_rng(0)
    suites = random.normal(size=(200, 1, 24)) + random.normal(0, 0.1, (200, 4, 24))
    assert np.mean([told_apart(each).any() for each in suites]) < 0.08
    suites[:, 3] += 0.15
    assert np.mean([told_apart(each)[0, 3] for each in suites[:50]]) > 0.9


def test_a_bar_joins_only_entries_of_which_no_two_are_told_apart():
    apart = np.zeros((5, 5), bool)
    for pair in ((0, 2), (0, 3), (0, 4), (1, 4), (2, 4), (3, 4)):
        apart[pair] = apart[pair[::-1]] = True
    assert cliques(np.arange(5.0), apart) == [[0, 1], [1, 2, 3]]
