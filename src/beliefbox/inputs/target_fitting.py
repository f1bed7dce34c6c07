"""Fitting a numeric target's bins to the training rows."""

import numpy as np

from beliefbox.core.data import Array
from beliefbox.core.target import Target
from beliefbox.inputs.column_fitting import log_scale_for
from beliefbox.inputs.preprocessing import compress, expand

# A target is worth a log scale sooner than an input is, as even bins would leave few for its bulk.
_SKEWED = 1.0
# Bins beyond each end, so that spreading a value there does not move its mean inwards.
_SPARE_BINS = 4


def fit_target(values: Array, bins: int) -> Target:
    knee = log_scale_for(values, _SKEWED)
    low, high = float(values.min()), float(values.max())
    first, last = compress(np.array([low, high]), knee)
    step = (last - first or abs(first) or 1) / (bins - 2 * _SPARE_BINS)
    edges = expand(first + step * (np.arange(bins + 1) - _SPARE_BINS), knee)
    # Predictions may go a little past the training range, but do not change their sign.
    least, most = edges[0] if low < 0 else max(edges[0], 0), edges[-1] if high > 0 else 0
    if low == high:
        least, most = low, high
    return Target(edges=edges.tolist(), low=float(least), high=float(most))
