"""An RBM's partition function Z, and the visible biases that suit some rows best.

Both are exact if the hidden states are few enough to list. Otherwise Z comes from annealed
importance sampling, and the biases from Gibbs chains, which may give the modes the wrong weights.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax

from beliefbox.core.arithmetic import Draws
from beliefbox.core.data import Array
from beliefbox.core.rbm import RBM, hidden_input, hidden_means, sample_hidden, visible_input
from beliefbox.core.units import GAUSSIAN

_REFIT_RATE = 0.1
_MOST_CELLS = 2**21
_MOST_ITERATIONS = 200


def independent_bias(rbm: RBM, rows: Array) -> Array:
    """The visible biases of the best model of `rows` that has no hidden units."""
    return rbm.visible_units.bias_for(rows.mean(axis=0))


def independent_log_likelihood(rbm: RBM, bias: Array, rows: Array) -> float:
    energy = rbm.visible_units.energy(rows, bias).mean()
    return float(-energy - _independent_log_partition(rbm, bias))


def annealed_log_partition(
    rbm: RBM, base_bias: Array, random: np.random.Generator, chains: int, steps: int
) -> tuple[float, float]:
    """log Z, and the standard error that the chains imply.

    The path starts from independent inputs with `base_bias`, where Z has a closed form. One that
    is too short tends to give too low a Z, and so too high a likelihood.
    """
    # The modes form late. With even steps, chains miss the heavy ones and flatter the model.
    betas = 1 - np.linspace(1, 0, steps + 1) ** 3
    draws, below, above = Draws(random), rbm.visible_units, rbm.hidden_units
    visible = below.sample(np.tile(base_bias, (chains, 1)), draws)
    log_weights = np.zeros(chains)
    for before, beta in pairwise(betas.tolist()):
        total = hidden_input(rbm, visible)
        base, model = (below.energy(visible, bias) for bias in (base_bias, rbm.visible_bias))
        log_weights += (base - model) * (beta - before)
        log_weights += above.log_mass(beta * total) - above.log_mass(before * total)
        pull = visible_input(rbm, above.sample(beta * total, draws))
        visible = below.sample((1 - beta) * base_bias + beta * pull, draws)

    start = _independent_log_partition(rbm, base_bias) + len(rbm.hidden_bias) * np.log(2)
    ratios = np.exp(log_weights - log_weights.max())
    error = ratios.std() / ratios.mean() / np.sqrt(max(chains - 1, 1))
    return float(start + log_weights.max() + np.log(ratios.mean())), float(error)


def sampled_refit(
    rbm: RBM, rows: Array, random: np.random.Generator, chains: int, steps: int
) -> RBM:
    """Raise the likelihood of `rows` over b alone, in which it is concave, by persistent chains.

    Its gradient is E_data[v] − E_model[v]. The result is the mean of the later half of the steps.
    """
    means, visible = rows.mean(axis=0), rows[random.integers(len(rows), size=chains)]
    usual_hidden = hidden_means(rbm, rows).mean(axis=0)
    bias = independent_bias(rbm, rows) - rbm.weights @ usual_hidden
    # A step on a Gaussian bias moves every hidden unit too, so large weights need a short one.
    rate = _REFIT_RATE / (
        1 + (rbm.visible_units == GAUSSIAN) * float(np.linalg.norm(rbm.weights, 2))
    )
    later, counted = np.zeros(len(bias)), (steps + 1) // 2
    for step in range(steps):
        hidden = sample_hidden(rbm, visible, Draws(random))
        visible = rbm.visible_units.sample(bias + hidden @ rbm.weights.T, Draws(random))
        bias = bias + rate * (1 - step / steps) * (means - visible.mean(axis=0))
        if step >= steps - counted:
            later += bias
    return replace(rbm, visible_bias=(later / counted).astype(bias.dtype))


def _independent_log_partition(rbm: RBM, bias: Array) -> float:
    units = rbm.visible_units
    return float(units.log_mass(bias) - units.energy(np.zeros_like(bias), bias))


def is_enumerable(inputs: int, units: int) -> bool:
    return bool(2**units * max(inputs, units) <= _MOST_CELLS)


def exact_log_partition(rbm: RBM) -> float:
    return _Mixture(rbm).log_partition(rbm.visible_bias.astype(np.float64))[0]


def exact_refit(rbm: RBM, rows: Array) -> RBM:
    """Maximise the likelihood of `rows` over b alone, in which it is concave."""
    mixture, start = _Mixture(rbm), independent_bias(rbm, rows).astype(np.float64)
    # Through the bias, which keeps an input that never varies from driving its own to infinity.
    means = rbm.visible_units.mean(start)

    def nll(bias: Array) -> tuple[float, Array]:
        log_z, model_means = mixture.log_partition(bias)
        return log_z + float(rbm.visible_units.energy(means, bias)), model_means - means

    best = minimize(nll, start, jac=True, method="L-BFGS-B", options={"maxiter": _MOST_ITERATIONS})
    return replace(rbm, visible_bias=best.x)


class _Mixture:
    """An RBM as a mixture of independent inputs, with a component for each hidden state."""

    def __init__(self, rbm: RBM) -> None:
        units = len(rbm.hidden_bias)
        states = ((np.arange(2**units)[:, None] >> np.arange(units)) & 1).astype(np.float64)
        self._pulls, self._offsets = states @ rbm.weights.T, states @ rbm.hidden_bias
        self._units = rbm.visible_units

    def log_partition(self, bias: Array) -> tuple[float, Array]:
        """log Z with these visible biases, and E_model[v]."""
        totals = self._pulls + bias
        masses = self._units.log_mass(totals) - self._units.energy(np.zeros_like(bias), bias)
        log_masses, means = self._offsets + masses, self._units.mean(totals)
        return float(logsumexp(log_masses)), softmax(log_masses) @ means
