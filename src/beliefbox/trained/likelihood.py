"""How well a first RBM models held-out rows, and a whole DBN its images."""

from dataclasses import dataclass, field

import numpy as np

from beliefbox.core.arithmetic import Draws, log_sum_exp, row_sums
from beliefbox.core.data import Array, Data, chunks, spread_sample
from beliefbox.core.rbm import (
    RBM,
    free_energy,
    hidden_input,
    log_jacobian,
    of_scaled,
    scaled,
    visible_input,
)
from beliefbox.core.units import BINARY
from beliefbox.statistics.paired import margin_over_seeds, t_quantile
from beliefbox.trained import partition
from beliefbox.trained.image_model import CLASS_MEANS, CLASS_SHARES, ImageModel

_SAMPLE_ROWS = 10_000
_ANNEALING_STEPS_A_REFIT_STEP = 3
_RUNS = 5


@dataclass(frozen=True)
class LogLikelihood:
    """Nats a validation row."""

    value: float
    #: 95% of single runs lie this near. Runs share their bias, so their mean is no surer.
    margin: float
    #: That of independent inputs, which is what is left when all is lost.
    independent: float
    #: The refitted ones.
    visible_bias: Array = field(repr=False)


def log_likelihood(rbm: RBM, data: Data, seed: int, chains: int, steps: int) -> LogLikelihood:
    """With refitted visible biases, since fine-tuning never updates those.

    It is exact for a small RBM, and otherwise from independent runs of the refit and the annealing.
    One run's chains agree with one another far better than two runs do, as they share the refit.
    """
    random = np.random.default_rng(seed)
    rows, held_out = (
        np.asarray(inputs[spread_sample(len(inputs), _SAMPLE_ROWS)])
        for inputs in (data.inputs, data.validation_inputs)
    )
    if rbm.visible_units == BINARY:  # a binary model gives no probability to grey values
        rows, held_out = map(Draws(random).bernoulli, (rows, held_out))
    floor = partition.independent_log_likelihood(
        rbm, partition.independent_bias(rbm, rows), held_out
    )
    stretch = float(np.sum(log_jacobian(rbm)))
    rows, held_out, rbm = scaled(rbm, rows), scaled(rbm, held_out), of_scaled(rbm)
    if partition.is_enumerable(*rbm.weights.shape):
        rbm = partition.exact_refit(rbm, rows)
        value = -free_energy(rbm, held_out).mean() - partition.exact_log_partition(rbm)
        return LogLikelihood(float(value) + stretch, 0.0, floor, rbm.visible_bias)
    runs, base = np.empty(_RUNS), partition.independent_bias(rbm, rows)
    refit_steps = 1 + steps // _ANNEALING_STEPS_A_REFIT_STEP
    for run in range(_RUNS):
        refitted = partition.sampled_refit(rbm, rows, random, chains, refit_steps)
        log_z, _ = partition.annealed_log_partition(refitted, base, random, chains, steps)
        runs[run] = -free_energy(refitted, held_out).mean() - log_z
    margin = margin_over_seeds(runs) * _RUNS**0.5
    return LogLikelihood(float(runs.mean()) + stretch, margin, floor, refitted.visible_bias)


def exact_gain(rbm: RBM, data: Data) -> float:
    """A small RBM's gain over independent inputs."""
    exact = log_likelihood(rbm, data, 0, 0, 0)
    return exact.value - exact.independent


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


def image_log_likelihood(
    model: ImageModel,
    pixels: Array,
    random: np.random.Generator,
    chains: int,
    steps: int,
    passes: int,
) -> ImageLikelihood:
    """That of binary images under a DBN (Salakhutdinov and Murray, 2008). Grey pixels are sampled.

    With q(h | v) the upward pass and w = p(v | h) p(h) / q(h | v), log p(v) ≥ E_q[log w]. The mean
    of several passes' w gives a tighter bound (Burda, Grosse and Salakhutdinov, 2016). Applied
    layer by layer, that leaves the top RBM, whose log p is −F − log Z.
    """
    top, draws, values = model.rbms[-1], Draws(random), np.empty(len(pixels))
    passes = passes if len(model.rbms) > 1 else 1
    for chunk in chunks(len(pixels), model.widest):
        images = draws.bernoulli(pixels[chunk])
        weights = np.column_stack([_log_weights(model, images, draws) for _ in range(passes)])
        values[chunk] = log_sum_exp(weights)[:, 0] - np.log(passes)
    is_annealed = not partition.is_enumerable(*top.weights.shape)
    if is_annealed:
        means = model.parameters[CLASS_SHARES] @ model.parameters[CLASS_MEANS]
        base = top.visible_units.bias_for(means)
        log_z, error = partition.annealed_log_partition(top, base, random, chains, steps)
    else:
        log_z, error = partition.exact_log_partition(top), 0.0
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
