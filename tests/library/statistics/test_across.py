"""Comparisons across tables, against SciPy and on simulated suites."""

import numpy as np
import pytest
from scipy import stats

from beliefbox.statistics.across import (
    cliques,
    mean_interval,
    mean_ranks,
    robust_interval,
    told_apart,
)


def test_the_interval_is_students_with_bonferronis_correction():
    values = np.random.default_rng(0).normal(size=24)
    found = mean_interval(values, comparisons=10)
    exact = stats.ttest_1samp(values, 0).confidence_interval(1 - 0.05 / 10)
    assert (found.low, found.high) == pytest.approx(exact)
    assert mean_interval(values[:1], 1).high == np.inf


def test_the_robust_interval_of_hollander_and_wolfes_depression_scores():
    before = np.array([1.83, 0.50, 1.62, 2.48, 1.68, 1.88, 1.55, 3.06, 1.30])
    after = np.array([0.878, 0.647, 0.598, 2.05, 1.06, 1.29, 1.06, 3.14, 1.29])
    found = robust_interval(before - after, 1)
    assert (found.mean, found.low, found.high) == pytest.approx((0.46, 0.01, 0.786))


@pytest.mark.parametrize(("count", "comparisons"), [(6, 1), (7, 2), (24, 1), (24, 11), (48, 2)])
def test_the_robust_interval_ends_where_wilcoxons_test_starts_to_reject(count, comparisons):
    values = np.random.default_rng(count).standard_t(2, count)
    found = robust_interval(values, comparisons)

    def rejects(centre):
        return stats.wilcoxon(values - centre, method="exact").pvalue <= 0.05 / comparisons

    assert rejects(found.low - 1e-9) and not rejects(found.low + 1e-9)
    assert rejects(found.high + 1e-9) and not rejects(found.high - 1e-9)


def test_too_few_values_for_the_ranks_get_students_interval():
    values = np.arange(6.0) ** 2
    assert robust_interval(values, 2) == mean_interval(values, 2) != robust_interval(values, 1)


def test_the_robust_interval_keeps_its_level_when_half_of_the_tables_tie():
    random = np.random.default_rng(0)
    suites = random.standard_t(2, (2000, 24)) * (random.random((2000, 24)) < 0.5)
    missed = [not (found := robust_interval(each, 1)).low <= 0 <= found.high for each in suites]
    assert 0 < np.mean(missed) < 0.05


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
