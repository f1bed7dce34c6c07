"""A stack of RBMs as a generative model. `inputs` are preprocessed rows."""

from typing import Any

import numpy as np

from beliefbox.core.arithmetic import Draws
from beliefbox.core.data import Array
from beliefbox.core.errors import BeliefboxError
from beliefbox.core.rbm import (
    RBM,
    free_energy,
    hidden_means,
    run_chain,
    sample_hidden,
    sample_visible,
    upward,
    visible_means,
)
from beliefbox.trained.model import Model, Seed, random_generator


def sample(model: Model, rows: int, gibbs_steps: int, random: np.random.Generator) -> Array:
    """Draw inputs, each by a chain of its own that starts from noise."""
    draws, rbms = Draws(random), model.rbms
    start = rbms[-1].hidden_units.sample(np.zeros((rows, model.layers[-1]), np.float32), draws)
    return np.asarray(sample_visible(rbms[0], _run_chains(rbms, start, gibbs_steps, draws), draws))


def sample_from(
    model: Model, inputs: Array, gibbs_steps: int, random: np.random.Generator
) -> Array:
    """Visible means after a chain from each row. From noise, one may stick far from the data."""
    draws, rbms = Draws(random), model.rbms
    start = sample_hidden(rbms[-1], upward(rbms[:-1], inputs)[-1], draws)
    return np.asarray(visible_means(rbms[0], _run_chains(rbms, start, gibbs_steps, draws)))


def _run_chains(rbms: list[RBM], hidden: Array, gibbs_steps: int, draws: Draws) -> Array:
    """Gibbs-sample the top RBM from these hidden states, then sample down to the first's."""
    hidden = run_chain(rbms[-1], hidden, gibbs_steps, draws)
    for rbm in reversed(rbms[1:]):
        hidden = sample_visible(rbm, hidden, draws)
    return np.asarray(hidden, np.float64)


class FittedRBM:
    """One RBM, under the names of scikit-learn's `BernoulliRBM`. `v` is (rows, visible units)."""

    def __init__(self, rbm: RBM) -> None:
        self._rbm = rbm
        #: The weights, (hidden units, visible units).
        self.components_: Array = rbm.weights.T
        self.intercept_visible_: Array = rbm.visible_bias
        self.intercept_hidden_: Array = rbm.hidden_bias

    def __repr__(self) -> str:
        hidden, visible = self.components_.shape
        return f"<RBM of {visible} visible and {hidden} hidden units>"

    def transform(self, v: Any) -> Array:
        """The hidden units' means."""
        return np.asarray(hidden_means(self._rbm, self._states(v)))

    def free_energy(self, v: Any) -> Array:
        """F(v) for each row, where log p(v) = −F(v) − log Z."""
        return np.asarray(free_energy(self._rbm, self._states(v)))

    def gibbs(self, v: Any, random_state: Seed = None) -> Array:
        """The visible states after one Gibbs step, v → h → v."""
        draws = Draws(random_generator(random_state))
        hidden = sample_hidden(self._rbm, self._states(v), draws)
        return np.asarray(sample_visible(self._rbm, hidden, draws))

    def _states(self, v: Any) -> Array:
        states, units = np.atleast_2d(np.asarray(v, np.float64)), len(self.intercept_visible_)
        if states.shape[1:] != (units,):
            raise BeliefboxError(f"v has shape {states.shape}, and needs (rows, {units})")
        return states
