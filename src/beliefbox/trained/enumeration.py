"""log Z and the best visible biases of an RBM whose hidden states are few enough to list.

Gibbs chains stay in their own modes, so sampled biases can give the modes the wrong weights.
"""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax

from beliefbox.core.data import Array
from beliefbox.core.rbm import RBM
from beliefbox.trained.annealing import independent_bias

_MOST_CELLS = 2**21
_MOST_ITERATIONS = 200


def fits(inputs: int, units: int) -> bool:
    return bool(2**units * max(inputs, units) <= _MOST_CELLS)


def log_partition(rbm: RBM) -> float:
    return _Mixture(rbm).log_partition(rbm.visible_bias.astype(np.float64))[0]


def refit_visible_bias(rbm: RBM, rows: Array) -> RBM:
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
