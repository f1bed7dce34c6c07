"""Leaving out of a step the inputs that are 0 in all its rows, as two fifths of MNIST's are.

Their weights add nothing to the first layer and have no gradient, so plain SGD need not read them.
"""

import numpy as np

from beliefbox.core.data import Array, chunks, spread_sample
from beliefbox.training.phases import Phase

WEIGHTS = "rbm.0.weights"
# Any other rate, such as momentum or weight decay, moves weights that have no gradient.
_HARMLESS_RATES = {"learning_rate", "dropout", "label_smoothing", "label_spread"}
# Past these, gathering the weights costs more than it saves.
_FEWEST_WEIGHTS, _MOST_SHARE = 2**17, 0.7
_SAMPLE_ROWS = 2000
# Each number of inputs is compiled anew.
_STEP = 32


def nonzero_bits(phase: Phase, inputs: Array, batch_size: int) -> Array | None:
    """Which cells are not 0, packed. None unless the phase can and should leave the others out."""
    is_plain = phase.settings.optimiser == "sgd" and phase.rates(0).keys() <= _HARMLESS_RATES
    reads_only_rows = phase.method.objective in ("cross_entropy", "expected")
    is_large = inputs.shape[1] * phase.setup.layers[0] >= _FEWEST_WEIGHTS
    if not (is_plain and reads_only_rows and is_large) or phase.setup.learned_variance:
        return None
    zeros = (inputs[spread_sample(len(inputs), _SAMPLE_ROWS)] == 0).mean(axis=0)
    if 1 - np.mean(zeros**batch_size) > _MOST_SHARE:
        return None
    return np.concatenate([np.packbits(inputs[each] != 0, 1) for each in chunks(*inputs.shape)])


def active_inputs(bits: Array, rows: Array, width: int) -> Array:
    """For each step's `rows`, the inputs that are not all 0, then others up to a common number."""
    active = np.unpackbits(np.bitwise_or.reduce(bits[rows], axis=1), axis=1, count=width)
    count = -(-max(int(active.sum(axis=1).max()), 1) // _STEP) * _STEP
    return np.sort(np.argsort(~active, axis=1, kind="stable")[:, :count]).astype(np.int32)
