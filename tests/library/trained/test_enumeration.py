"""The sums over hidden states, against the oracle's sums over every state."""

import pytest
from scipy.optimize import minimize

import oracle
from beliefbox.core.rbm import RBM, free_energy
from beliefbox.core.units import BINARY, GAUSSIAN
from beliefbox.trained import partition


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("gaussian", [False, True])
# Large weights make modes that no Gibbs chain leaves.
@pytest.mark.parametrize("scale", [1, 4])
def test_the_refitted_likelihood_is_the_greatest(seed, gaussian, scale):
    weights, bias, hidden_bias = oracle.random_rbm(seed)
    weights = weights * scale / (1 + gaussian)
    rows = oracle.noisy_patterns(seed, rows=500, units=5)
    nll = oracle.gaussian_nll if gaussian else oracle.nll
    layer = partition.exact_refit(
        RBM(weights, bias, hidden_bias, GAUSSIAN if gaussian else BINARY), rows
    )
    found = free_energy(layer, rows).mean() + partition.exact_log_partition(layer)
    assert found == pytest.approx(nll(weights, layer.visible_bias, hidden_bias, rows))
    best = minimize(lambda each: nll(weights, each, hidden_bias, rows), bias)
    assert found == pytest.approx(best.fun, abs=1e-4)


@pytest.mark.parametrize(
    ("shape", "small"), [((41, 15), True), ((41, 16), False), ((2, 500), False)]
)
def test_the_papers_kdd_layer_is_small_enough(shape, small):
    assert partition.is_enumerable(*shape) is small
