"""The log-likelihood of binary images under a DBN (Salakhutdinov and Murray, 2008).

With q(h | v) the upward pass and w = p(v | h) p(h) / q(h | v), log p(v) ≥ E_q[log w]. The mean of
several passes' w gives a tighter bound (Burda, Grosse and Salakhutdinov, 2016). Applied layer by
layer, that leaves the top RBM, whose log p is −F − log Z.
"""

from dataclasses import dataclass

import numpy as np

from beliefbox.core.arithmetic import Draws, log_sum_exp, row_sums
from beliefbox.core.data import Array, chunks
from beliefbox.core.rbm import free_energy, hidden_input, visible_input
from beliefbox.core.units import BINARY
from beliefbox.statistics.paired import margin_over_seeds, t_quantile
from beliefbox.trained import annealing, enumeration
from beliefbox.trained.image_model import CLASS_MEANS, CLASS_SHARES, ImageModel


@dataclass(frozen=True)
class ImageLikelihood:
    """Nats an image. The 95% interval allows for the choice of images and the error in log Z."""

    value: float
    low: float
    high: float
    #: Whether it is a stack's variational lower bound, and not the likelihood itself.
    is_lower_bound: bool
    #: Whether log Z is by annealed importance sampling, and not by listing every state.
    is_annealed: bool


def log_likelihood(
    model: ImageModel,
    pixels: Array,
    random: np.random.Generator,
    chains: int,
    steps: int,
    passes: int,
) -> ImageLikelihood:
    """Grey pixels are sampled to 0 or 1, since a binary model gives them no probability."""
    top, draws, values = model.rbms[-1], Draws(random), np.empty(len(pixels))
    passes = passes if len(model.rbms) > 1 else 1
    for chunk in chunks(len(pixels), model.widest):
        images = draws.bernoulli(pixels[chunk])
        weights = np.column_stack([_log_weights(model, images, draws) for _ in range(passes)])
        values[chunk] = log_sum_exp(weights)[:, 0] - np.log(passes)
    is_annealed = not enumeration.fits(*top.weights.shape)
    if is_annealed:
        means = model.parameters[CLASS_SHARES] @ model.parameters[CLASS_MEANS]
        base = top.visible_units.bias_for(means)
        log_z, error = annealing.log_partition(top, base, random, chains, steps)
    else:
        log_z, error = enumeration.log_partition(top), 0.0
    value, margin = float(values.mean() - log_z), t_quantile(chains - 1) * error
    if len(values) > 1:
        margin = float(np.hypot(margin, margin_over_seeds(values)))
    return ImageLikelihood(value, value - margin, value + margin, len(model.rbms) > 1, is_annealed)


def _log_weights(model: ImageModel, visible: Array, draws: Draws) -> Array:
    """For each image, log w of one upward pass, plus log Z."""
    bound = np.zeros(len(visible))
    for rbm in model.rbms[:-1]:
        total = hidden_input(rbm, visible)
        hidden = BINARY.sample(total, draws)
        bound += _log_probability(visible, visible_input(rbm, hidden))
        bound -= _log_probability(hidden, total)
        visible = hidden
    top, classes = model.rbms[-1], len(model.header.classes)
    if not classes:
        return np.asarray(bound - free_energy(top, visible))
    # The class is unknown, so the probabilities of the image with each one add up.
    unlabelled = np.pad(visible, [(0, 0), (0, classes)])
    total, places = hidden_input(top, unlabelled), range(visible.shape[1], len(top.weights))
    by_class = [
        top.visible_bias[place] - free_energy(top, unlabelled, total + top.weights[place])
        for place in places
    ]
    return np.asarray(bound + log_sum_exp(np.column_stack(by_class))[:, 0])


def _log_probability(states: Array, total: Array) -> Array:
    """Of independent binary units that receive `total`."""
    return np.asarray(row_sums(states * total) - BINARY.log_mass(total))
