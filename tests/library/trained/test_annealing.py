"""The likelihood's estimate and the refitted biases, against enumeration."""

import numpy as np
import pytest
from scipy.optimize import minimize

import oracle
from beliefbox.core.rbm import RBM, free_energy
from beliefbox.core.units import BINARY, GAUSSIAN
from beliefbox.trained import partition

W, B, C = oracle.random_rbm(0)
EITHER = pytest.mark.parametrize("gaussian", [False, True])


def rows_and_nll(gaussian):
    if gaussian:
        return np.random.default_rng(0).normal(0.5, 1.5, (500, 5)), oracle.gaussian_nll
    return oracle.noisy_patterns(0, rows=500, units=5), oracle.nll


@EITHER
def test_annealed_importance_sampling_finds_the_likelihood(gaussian):
    (rows, nll), layer = rows_and_nll(gaussian), RBM(W, B, C, GAUSSIAN if gaussian else BINARY)
    base = partition.independent_bias(RBM(W, B, C, GAUSSIAN if gaussian else BINARY), rows)
    log_z, _ = partition.annealed_log_partition(layer, base, np.random.default_rng(0), 200, 500)
    reach = 0.05 if gaussian else 0.009  # under four standard errors of these chains
    assert abs(free_energy(layer, rows).mean() + log_z - nll(W, B, C, rows)) < reach


@EITHER
def test_independent_inputs_are_an_rbm_without_weights(gaussian):
    rows, nll = rows_and_nll(gaussian)
    best = minimize(lambda bias: nll(0 * W, bias, C, rows), B)
    base = partition.independent_bias(RBM(W, B, C, GAUSSIAN if gaussian else BINARY), rows)
    found = partition.independent_log_likelihood(
        RBM(W, B, C, GAUSSIAN if gaussian else BINARY), base, rows
    )
    assert found == pytest.approx(-best.fun)


@EITHER
def test_refitting_finds_the_best_visible_biases(gaussian):
    (rows, nll), weights = rows_and_nll(gaussian), W / 2 if gaussian else W
    best = minimize(lambda bias: nll(weights, bias, C, rows), B).fun
    layer = RBM(weights, B + 2, C, GAUSSIAN if gaussian else BINARY)
    refitted = partition.sampled_refit(layer, rows, np.random.default_rng(0), 100, 2000)
    assert nll(weights, B + 2, C, rows) > best + 0.5
    assert nll(weights, refitted.visible_bias, C, rows) < best + 0.01
