"""An RBM's log-likelihood itself, by annealed importance sampling. It needs no TensorFlow."""

from dataclasses import replace

import numpy as np

from beliefbox.core.data import Array, bias_for_means
from beliefbox.trained.model import sigmoid
from beliefbox.trained.stored_rbm import Layer, bernoulli, softplus_sum

_REFIT_RATE = 0.1


def independent_bias(rows: Array, gaussian: bool) -> Array:
    """The visible biases of the best model of `rows` that has no hidden units."""
    return bias_for_means(rows.mean(axis=0), gaussian)


def independent_log_likelihood(layer: Layer, bias: Array, rows: Array) -> float:
    return float(-layer.visible_energy(rows, bias).mean() - _independent_log_partition(layer, bias))


def log_partition(
    layer: Layer, base_bias: Array, random: np.random.Generator, chains: int, steps: int
) -> tuple[float, float]:
    """log Z and its standard error.

    The path runs from independent inputs with `base_bias`, where Z has a closed form, to the RBM.
    A path too short tends to give too low a Z, and so too high a likelihood.
    """
    visible = layer.sample_visible(np.tile(base_bias, (chains, 1)), random)
    log_weights = np.zeros(chains)
    for step in range(steps):
        before, beta = step / steps, (step + 1) / steps
        total = visible @ layer.weights + layer.hidden_bias
        base, own = (layer.visible_energy(visible, b) for b in (base_bias, layer.visible_bias))
        log_weights += (base - own) / steps
        log_weights += softplus_sum(beta * total) - softplus_sum(before * total)
        pull = layer.visible_input(bernoulli(sigmoid(beta * total), random))
        visible = layer.sample_visible((1 - beta) * base_bias + beta * pull, random)

    start = _independent_log_partition(layer, base_bias) + len(layer.hidden_bias) * np.log(2)
    ratios = np.exp(log_weights - log_weights.max())
    error = ratios.std(ddof=1) / np.sqrt(chains) / ratios.mean()
    return float(start + log_weights.max() + np.log(ratios.mean())), float(error)


def refit_visible_bias(
    layer: Layer, rows: Array, random: np.random.Generator, chains: int, steps: int
) -> Layer:
    """Raise the likelihood of `rows` over b alone, in which it is concave, by persistent chains.

    Its gradient is E_data[v] − E_model[v]. The result is the mean of the later half of the steps.
    """
    means, visible = rows.mean(axis=0), rows[random.integers(len(rows), size=chains)]
    usual_hidden = layer.hidden_probabilities(rows).mean(axis=0)
    bias = independent_bias(rows, layer.gaussian) - layer.weights @ usual_hidden
    # A step on a Gaussian bias moves every hidden unit too, so large weights need a short one.
    rate = _REFIT_RATE / (1 + layer.gaussian * float(np.linalg.norm(layer.weights, 2)))
    later, counted = np.zeros(len(bias)), (steps + 1) // 2
    for step in range(steps):
        hidden = bernoulli(layer.hidden_probabilities(visible), random)
        visible = layer.sample_visible(bias + hidden @ layer.weights.T, random)
        bias = bias + rate * (1 - step / steps) * (means - visible.mean(axis=0))
        if step >= steps - counted:
            later += bias
    return replace(layer, visible_bias=(later / counted).astype(bias.dtype))


def _independent_log_partition(layer: Layer, bias: Array) -> float:
    return len(bias) * float(np.log(2 * np.pi)) / 2 if layer.gaussian else float(softplus_sum(bias))
