import numpy as np
import pytest

from beliefbox.statistics.paired import mean_margin, paired_difference


def share_told_apart(difference, rows, seeds, copies=1, seed_spread=0.0, trials=400):
    """Two methods that err on different rows, the second `gap` more often."""
    random, found = np.random.default_rng(0), 0
    groups = np.repeat(np.arange(rows), copies)
    for _ in range(trials):
        losses = [
            random.random(rows) < 0.1 + extra + seed_spread * random.normal(size=(seeds, 1))
            for extra in (difference, 0)
        ]
        first, second = (each[:, groups].astype(float) for each in losses)
        found += paired_difference(first, second, groups, comparisons=1).verdict != "tied"
    return found / trials


@pytest.mark.parametrize(
    "study",
    [
        {"rows": 30, "seeds": 3},
        {"rows": 1000, "seeds": 1},
        {"rows": 200, "seeds": 3, "copies": 25},
        {"rows": 3000, "seeds": 5, "seed_spread": 0.03},
    ],
)
def test_equal_methods_are_told_apart_about_one_time_in_twenty_at_most(study):
    assert share_told_apart(0.0, **study) <= 0.075


def test_a_real_difference_is_found_only_with_enough_rows():
    assert share_told_apart(0.06, rows=2000, seeds=3) > 0.95
    assert share_told_apart(0.06, rows=30, seeds=3) < 0.15


def test_the_detectable_difference_is_found_about_four_times_in_five():
    random = np.random.default_rng(1)
    first, second = (np.tile(random.random(4000) < rate, (3, 1)) * 1.0 for rate in (0.11, 0.1))
    difference = paired_difference(first, second, np.arange(4000), comparisons=1).detectable
    assert 0.72 < share_told_apart(difference, rows=4000, seeds=3) < 0.88


def test_eight_comparisons_of_equal_methods_hold_together():
    random, rows, alarms = np.random.default_rng(0), np.arange(500), 0
    for _ in range(300):
        reference, *others = (random.random((9, 1, 500)) < 0.1).astype(float)
        found = [paired_difference(each, reference, rows, comparisons=8) for each in others]
        alarms += any(each.verdict != "tied" for each in found)
    assert alarms / 300 <= 0.07


@pytest.mark.parametrize(("copies", "seed_spread"), [(1, 0.0), (20, 0.0), (1, 0.03)])
def test_a_means_interval_holds_the_true_error(copies, seed_spread):
    random, groups, held = np.random.default_rng(0), np.repeat(np.arange(600), copies), 0
    for _ in range(400):
        losses = (random.random(600) < 0.1 + seed_spread * random.normal(size=(5, 1)))[:, groups]
        held += abs(losses.mean() - 0.1) <= mean_margin(losses * 1.0, groups)
    assert 0.92 <= held / 400 <= 0.99
