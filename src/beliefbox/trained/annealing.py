"""An RBM's log-likelihood itself, by annealed importance sampling. It needs no TensorFlow."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from beliefbox.core.arithmetic import Draws
from beliefbox.core.data import Array
from beliefbox.core.rbm import RBM, hidden_input, hidden_means, sample_hidden, visible_input
from beliefbox.core.units import GAUSSIAN

_REFIT_RATE = 0.1


def independent_bias(rbm: RBM, rows: Array) -> Array:
    """The visible biases of the best model of `rows` that has no hidden units."""
    return rbm.visible_units.bias_for(rows.mean(axis=0))


def independent_log_likelihood(rbm: RBM, bias: Array, rows: Array) -> float:
    energy = rbm.visible_units.energy(rows, bias).mean()
    return float(-energy - _independent_log_partition(rbm, bias))


def log_partition(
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
        base, own = (below.energy(visible, bias) for bias in (base_bias, rbm.visible_bias))
        log_weights += (base - own) * (beta - before)
        log_weights += above.log_mass(beta * total) - above.log_mass(before * total)
        pull = visible_input(rbm, above.sample(beta * total, draws))
        visible = below.sample((1 - beta) * base_bias + beta * pull, draws)

    start = _independent_log_partition(rbm, base_bias) + len(rbm.hidden_bias) * np.log(2)
    ratios = np.exp(log_weights - log_weights.max())
    error = ratios.std() / ratios.mean() / np.sqrt(max(chains - 1, 1))
    return float(start + log_weights.max() + np.log(ratios.mean())), float(error)


def refit_visible_bias(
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
