"""A numeric target's bins, and what is read from a distribution over them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import rv_histogram

from beliefbox.core.decision import Target
from beliefbox.core.metrics import regression_scores, row_losses
from beliefbox.inputs.column_fitting import fit_target
from beliefbox.statistics.paired import mean_margin
from beliefbox.trained.calibration import calibrate_intervals

RANDOM = np.random.default_rng(0)
EDGES = np.cumsum(RANDOM.uniform(0.1, 3, 9)) - 5
TARGET = Target(edges=EDGES.tolist(), low=EDGES[0], high=EDGES[-1])


@given(st.lists(st.floats(1e-3, 1), min_size=8, max_size=8), st.floats(0, 1))
def test_the_formulas_are_those_of_a_histogram(masses, level):
    row = np.array([masses]) / sum(masses)
    oracle = rv_histogram((row[0], EDGES), density=False)
    value = TARGET.quantiles(row, level)
    assert TARGET.means(row) == pytest.approx(oracle.mean(), abs=1e-9)
    assert value == pytest.approx(oracle.ppf(level), abs=1e-6)
    assert TARGET.levels(row, value) == pytest.approx(level, abs=1e-6)


def test_quantiles_pass_over_empty_bins():
    row = np.array([[0, 0.5, 0, 0, 0, 0, 0.5, 0]])
    found = [TARGET.quantiles(row, level)[0] for level in (0.25, 0.75)]
    assert found == pytest.approx(TARGET.centres[[1, 6]])


@given(
    st.lists(st.integers(-1000, 10**6), min_size=1, max_size=40),
    st.sampled_from([1e-12, 1.0, -1.0, 1e12]),
)
def test_every_value_lies_in_its_bin_and_keeps_its_sign(numbers, unit):
    values = np.array(numbers) * unit
    target = fit_target(values, 64)
    edges, bins = np.array(target.edges), target.bins(values)
    assert (np.diff(edges) > 0).all() and len(target.centres) == 64
    assert ((edges[bins] <= values) & (values < edges[bins + 1])).all()
    assert target.low <= values.min() and values.max() <= target.high
    assert (target.low >= 0 or values.min() < 0) and (target.high <= 0 or values.max() > 0)


def test_a_skewed_target_keeps_many_bins_for_its_bulk():
    normal = RANDOM.normal(size=2000)
    widths = np.diff(fit_target(normal, 64).edges)
    assert widths == pytest.approx(widths[0])
    prices = np.exp(10 + 2 * normal)
    quartiles = fit_target(prices, 64).bins(np.quantile(prices, [0.25, 0.75]))
    assert np.ptp(quartiles) >= 10  # even bins would give them the same one


@pytest.mark.parametrize("coverage", [0.5, 0.9])
def test_calibration_widens_intervals_that_are_too_narrow(coverage):
    target = Target(edges=np.linspace(-5, 5, 65).tolist(), low=-5, high=5)
    narrow = np.tile(np.exp(-((target.centres / 0.6) ** 2) / 2), (4000, 1))
    narrow /= narrow.sum(axis=1, keepdims=True)
    held, later = np.random.default_rng(1).normal(size=(2, 4000))
    levels = calibrate_intervals(target.levels(narrow, held)).interval_levels(coverage)
    ends = np.column_stack([target.quantiles(narrow, each) for each in levels])
    found = regression_scores(target.means(narrow), later, ends)
    assert found == pytest.approx({"rmse": 1, "mae": 0.8, "coverage": coverage}, abs=0.03)


def test_the_interval_of_an_rmse_is_the_textbooks_in_any_unit():
    errors, rows = np.random.default_rng(2).normal(size=5000), np.arange(5000)
    for unit in (1e-9, 1e6):
        losses = row_losses(unit * errors, np.empty(0), 0 * errors, "rmse", None)
        assert losses.mean() / unit == pytest.approx(np.sqrt(np.mean(errors**2)))
        margin = mean_margin(losses[None], rows, metric="rmse")
        assert margin / unit == pytest.approx(1.96 / np.sqrt(2 * 5000), rel=0.05)
