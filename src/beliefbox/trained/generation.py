"""A stack of RBMs as a generative model. Inputs here are preprocessed ones."""

import numpy as np

from beliefbox.core.data import Array
from beliefbox.trained.model import Model
from beliefbox.trained.stored_rbm import bernoulli, layers_of


def decode(model: Model, features: Array) -> Array:
    """Pass means down from the top hidden layer."""
    values = np.asarray(features, np.float64)
    for layer in reversed(layers_of(model)):
        values = layer.visible_means(values)
    return values


def unnormalised_log_likelihood(model: Model, inputs: Array) -> Array:
    return -layers_of(model)[0].free_energy(np.asarray(inputs, np.float64))


def sample(model: Model, rows: int, gibbs_steps: int, random: np.random.Generator) -> Array:
    """Run chains that start from noise."""
    return _run_chains(model, np.full((rows, model.layers[-1]), 0.5), gibbs_steps, random)


def sample_from(
    model: Model, inputs: Array, gibbs_steps: int, random: np.random.Generator
) -> Array:
    """Run a chain from each row. From noise, one may stick in a mode that CD never visited."""
    return _run_chains(model, model.hidden(inputs)[-1], gibbs_steps, random)


def _run_chains(
    model: Model, features: Array, gibbs_steps: int, random: np.random.Generator
) -> Array:
    """Gibbs-sample the top RBM, then sample downwards. The inputs are means, not samples."""
    layers = layers_of(model)
    top, hidden = layers[-1], bernoulli(features, random)
    for _ in range(gibbs_steps):
        visible = top.sample_visible(top.visible_input(hidden), random)
        hidden = bernoulli(top.hidden_probabilities(visible), random)
    for layer in reversed(layers[1:]):
        hidden = bernoulli(layer.visible_means(hidden), random)
    return layers[0].visible_means(hidden.astype(np.float64))
