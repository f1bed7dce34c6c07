"""A stack of RBMs as a generative model. `inputs` are preprocessed rows."""

import math

import numpy as np
import pandas as pd

from beliefbox.core.arithmetic import Draws
from beliefbox.core.data import Array, Parameters
from beliefbox.core.rbm import (
    free_energy,
    hidden_input,
    sample_hidden,
    sample_visible,
    upward,
    visible_means,
)
from beliefbox.inputs.preprocessing import NumberColumn
from beliefbox.trained import marginals
from beliefbox.trained.covariance import Covariance
from beliefbox.trained.mixture import FEWEST_ROWS, Mixture, fit_mixture
from beliefbox.trained.model import Model
from beliefbox.trained.principal_axes import enough_rows

_MOST_ROWS = 10_000  # for the mixture and the covariance
# The chains' own moments are measured, even when one row is asked for.
_FEWEST_CHAINS = 1000
# Contrastive divergence fits a model only near its rows, so a long chain drifts away from them.
_STEPS_FROM_MIXTURE, _STEPS_FROM_NOISE = 5, 1000


def decode(model: Model, features: Array) -> Array:
    """Pass means down from the top hidden layer."""
    values = np.asarray(features, np.float64)
    for rbm in reversed(model.rbms):
        values = visible_means(rbm, values)
    return values


def unnormalised_log_likelihood(model: Model, inputs: Array) -> Array:
    return np.asarray(-free_energy(model.rbms[0], np.asarray(inputs, np.float64)))


def sampling_profile(model: Model, table: pd.DataFrame, inputs: Array, first: bool) -> Parameters:
    """The tensors that `sample` needs, after the model's `first` rows or after more of them."""
    columns, evidence = _number_columns(model), model.evidence or {}
    if len(columns) < len(model.preprocessing.columns):
        return {}  # text and dates cannot be sampled
    most = min(_MOST_ROWS, enough_rows(max(inputs.shape[1], *model.layers)))
    # All the rows or at most half: the mean of all but one, beside the table's, gives that one.
    count = len(inputs) // math.ceil(len(inputs) / most)
    chosen = inputs[np.random.default_rng(0).permutation(len(inputs))[:count]]
    distinct = len(np.unique(chosen, axis=0))
    if distinct < FEWEST_ROWS and not first:
        return {}  # the change in the means would give these few rows away
    covariance = Covariance.among(evidence) or Covariance.of_no_rows(len(columns))
    covariance = covariance.updated(chosen[:, : len(columns)], len(inputs), distinct // FEWEST_ROWS)
    mixture = fit_mixture(_top_input(model, chosen))
    return mixture | covariance.named() | marginals.updated(evidence, columns, table)


def sample(model: Model, rows: int, gibbs_steps: int | None, random: np.random.Generator) -> Array:
    """Draw rows, in the columns' own units."""
    evidence, restored = model.evidence or {}, model.preprocessing.inverse_transform
    mixture, covariance = Mixture.among(evidence), Covariance.among(evidence)
    chains = max(rows, _FEWEST_CHAINS) if covariance else rows
    starts = mixture.draw(chains, random) if mixture else np.zeros((chains, model.layers[-1]))
    steps = gibbs_steps or (_STEPS_FROM_MIXTURE if mixture or covariance else _STEPS_FROM_NOISE)
    hidden = _run_chains(model, starts, steps, Draws(random))
    if covariance is None:  # the visible units' own noise is all that there is to give the spread
        return restored(sample_visible(model.rbms[0], hidden, Draws(random)))
    columns = _number_columns(model)
    inputs = covariance.matched(visible_means(model.rbms[0], hidden)[:, : len(columns)], random)
    return marginals.matched(evidence, columns, restored(inputs))[:rows]


def sample_from(
    model: Model, inputs: Array, gibbs_steps: int, random: np.random.Generator
) -> Array:
    """Visible means after a chain from each row. From noise, one may stick far from the data."""
    hidden = _run_chains(model, _top_input(model, inputs), gibbs_steps, Draws(random))
    return np.asarray(visible_means(model.rbms[0], hidden))


def _number_columns(model: Model) -> list[NumberColumn]:
    return [
        column
        for column in model.preprocessing.columns
        if column.kind == "number" and column.time != "date"
    ]


def _top_input(model: Model, inputs: Array) -> Array:
    """What the top hidden layer receives from each row."""
    *below, top = model.rbms
    return np.asarray(hidden_input(top, upward(below, inputs)[-1]), np.float32)


def _run_chains(model: Model, top_input: Array, gibbs_steps: int, draws: Draws) -> Array:
    """Gibbs-sample the top RBM, then sample down to the first hidden layer."""
    rbms = model.rbms
    top, hidden = rbms[-1], rbms[-1].hidden_units.sample(top_input, draws)
    for _ in range(gibbs_steps):
        hidden = sample_hidden(top, sample_visible(top, hidden, draws), draws)
    for rbm in reversed(rbms[1:]):
        hidden = sample_visible(rbm, hidden, draws)
    return np.asarray(hidden, np.float64)
