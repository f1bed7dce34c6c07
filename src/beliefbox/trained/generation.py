"""A stack of RBMs as a generative model. Inputs here are preprocessed ones."""

import numpy as np

from beliefbox.core.arithmetic import Draws
from beliefbox.core.data import Array
from beliefbox.core.rbm import (
    free_energy,
    hidden_input,
    sample_hidden,
    sample_visible,
    upward,
    visible_means,
)
from beliefbox.trained.model import Model


def decode(model: Model, features: Array) -> Array:
    """Pass means down from the top hidden layer."""
    values = np.asarray(features, np.float64)
    for rbm in reversed(model.rbms):
        values = visible_means(rbm, values)
    return values


def unnormalised_log_likelihood(model: Model, inputs: Array) -> Array:
    return np.asarray(-free_energy(model.rbms[0], np.asarray(inputs, np.float64)))


def chain_starts(model: Model, inputs: Array) -> Array:
    """What the top hidden layer receives from each row."""
    *below, top = model.rbms
    return np.asarray(hidden_input(top, upward(below, inputs)[-1]), np.float32)


def sample(model: Model, rows: int, gibbs_steps: int, random: np.random.Generator) -> Array:
    """Run chains from the starts that the model kept of its training rows, or else from noise."""
    starts = (model.evidence or {}).get("profile.chain_starts", np.zeros((1, model.layers[-1])))
    return _run_chains(model, random.choice(starts, rows), gibbs_steps, Draws(random))


def sample_from(
    model: Model, inputs: Array, gibbs_steps: int, random: np.random.Generator
) -> Array:
    """Run a chain from each row. From noise, one may stick in a mode that CD never visited."""
    return _run_chains(model, chain_starts(model, inputs), gibbs_steps, Draws(random))


def _run_chains(model: Model, top_input: Array, gibbs_steps: int, draws: Draws) -> Array:
    """Gibbs-sample the top RBM, then sample downwards. The inputs are means, not samples."""
    rbms = model.rbms
    top, hidden = rbms[-1], rbms[-1].hidden_units.sample(top_input, draws)
    for _ in range(gibbs_steps):
        hidden = sample_hidden(top, sample_visible(top, hidden, draws), draws)
    for rbm in reversed(rbms[1:]):
        hidden = sample_visible(rbm, hidden, draws)
    return np.asarray(visible_means(rbms[0], hidden.astype(np.float64)))
