"""How well a first RBM models held-out rows, once its visible biases have been refitted.

Fine-tuning never updates those biases, so without the refit it would be blamed for them.
"""

from dataclasses import dataclass, field

import numpy as np

from beliefbox.core.arithmetic import Draws
from beliefbox.core.data import Array, Data, spread_sample
from beliefbox.core.rbm import RBM, free_energy, log_jacobian, of_scaled, scaled
from beliefbox.core.units import BINARY
from beliefbox.statistics.paired import margin_over_seeds
from beliefbox.trained import annealing, enumeration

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
    """Exact for a small RBM. Otherwise from independent runs of the refit and the annealing.

    One run's chains agree with one another far better than two runs do, as they share the refit.
    """
    random = np.random.default_rng(seed)
    rows, held_out = (
        np.asarray(each[spread_sample(len(each), _SAMPLE_ROWS)])
        for each in (data.inputs, data.validation_inputs)
    )
    if rbm.visible_units == BINARY:  # a binary model gives no probability to grey values
        rows, held_out = map(Draws(random).bernoulli, (rows, held_out))
    floor = annealing.independent_log_likelihood(
        rbm, annealing.independent_bias(rbm, rows), held_out
    )
    stretch = float(np.sum(log_jacobian(rbm)))
    rows, held_out, rbm = scaled(rbm, rows), scaled(rbm, held_out), of_scaled(rbm)
    if enumeration.fits(*rbm.weights.shape):
        rbm = enumeration.refit_visible_bias(rbm, rows)
        value = -free_energy(rbm, held_out).mean() - enumeration.log_partition(rbm)
        return LogLikelihood(float(value) + stretch, 0.0, floor, rbm.visible_bias)
    runs, base = np.empty(_RUNS), annealing.independent_bias(rbm, rows)
    refit_steps = 1 + steps // _ANNEALING_STEPS_A_REFIT_STEP
    for run in range(_RUNS):
        refitted = annealing.refit_visible_bias(rbm, rows, random, chains, refit_steps)
        log_z, _ = annealing.log_partition(refitted, base, random, chains, steps)
        runs[run] = -free_energy(refitted, held_out).mean() - log_z
    margin = margin_over_seeds(runs) * _RUNS**0.5
    return LogLikelihood(float(runs.mean()) + stretch, margin, floor, refitted.visible_bias)


def exact_gain(rbm: RBM, data: Data) -> float:
    """A small RBM's gain over independent inputs."""
    found = log_likelihood(rbm, data, 0, 0, 0)
    return found.value - found.independent
