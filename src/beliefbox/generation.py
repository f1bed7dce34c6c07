"""A stack of RBMs as a generative model. Inputs here are preprocessed ones."""

import numpy as np

from beliefbox.data import Array
from beliefbox.model import Model
from beliefbox.stored_rbm import bernoulli, layers_of


def decode(model: Model, features: Array) -> Array:
    """Pass means down from the top hidden layer."""
    values = np.asarray(features, np.float64)
    for layer in reversed(layers_of(model)):
        values = layer.visible_means(values)
    return values


def unnormalised_log_likelihood(model: Model, inputs: Array) -> Array:
    return -layers_of(model)[0].free_energy(np.asarray(inputs, np.float64))


def sample(model: Model, rows: int, gibbs_steps: int, random: np.random.Generator) -> Array:
    """Gibbs-sample the top RBM, then sample downwards. The inputs are means, not samples."""
    layers = layers_of(model)
    top, hidden = layers[-1], bernoulli(np.full((rows, model.layers[-1]), 0.5), random)
    for _ in range(gibbs_steps):
        visible = top.sample_visible(top.visible_input(hidden), random)
        hidden = bernoulli(top.hidden_probabilities(visible), random)
    for layer in reversed(layers[1:]):
        hidden = bernoulli(layer.visible_means(hidden), random)
    return layers[0].visible_means(hidden.astype(np.float64))
