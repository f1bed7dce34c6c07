"""log Z and the best visible biases of an RBM whose hidden states are few enough to list.

Gibbs chains stay in their own modes, so sampled biases can give the modes the wrong weights.
"""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp, softmax

from beliefbox.core.data import Array
from beliefbox.trained.annealing import independent_bias
from beliefbox.trained.model import sigmoid
from beliefbox.trained.stored_rbm import Layer, softplus_sum

_MOST_CELLS = 2**21
_MOST_ITERATIONS = 200


def is_small(layer: Layer) -> bool:
    inputs, units = layer.weights.shape
    return bool(2**units * max(inputs, units) <= _MOST_CELLS)


def log_partition(layer: Layer) -> float:
    return _Mixture(layer).log_partition(layer.visible_bias.astype(np.float64))[0]


def refit_visible_bias(layer: Layer, rows: Array) -> Layer:
    """Maximise the likelihood of `rows` over b alone, in which it is concave."""
    mixture, start = _Mixture(layer), independent_bias(rows, layer.gaussian).astype(np.float64)
    # Through the bias, which keeps an input that never varies from driving its own to infinity.
    means = start if layer.gaussian else sigmoid(start)

    def nll(bias: Array) -> tuple[float, Array]:
        log_z, model_means = mixture.log_partition(bias)
        return log_z + layer.gaussian * (bias @ bias) / 2 - means @ bias, model_means - means

    best = minimize(nll, start, jac=True, method="L-BFGS-B", options={"maxiter": _MOST_ITERATIONS})
    return replace(layer, visible_bias=best.x)


class _Mixture:
    """An RBM as a mixture of independent inputs, with a component for each hidden state."""

    def __init__(self, layer: Layer) -> None:
        units = len(layer.hidden_bias)
        states = ((np.arange(2**units)[:, None] >> np.arange(units)) & 1).astype(np.float64)
        self._pulls, self._offsets = states @ layer.weights.T, states @ layer.hidden_bias
        self._gaussian = layer.gaussian

    def log_partition(self, bias: Array) -> tuple[float, Array]:
        """log Z with these visible biases, and E_model[v]."""
        totals = self._pulls + bias
        if self._gaussian:
            masses = ((totals**2).sum(1) - bias @ bias + len(bias) * np.log(2 * np.pi)) / 2
        else:
            masses = softplus_sum(totals)
        log_masses, means = self._offsets + masses, totals if self._gaussian else sigmoid(totals)
        return float(logsumexp(log_masses)), softmax(log_masses) @ means
