"""Signs that a finished model is useless."""

import numpy as np

from beliefbox.core.data import Data, spread_sample
from beliefbox.core.metrics import MetricName
from beliefbox.trained.model import Model
from beliefbox.training.phases import Row

_SAMPLE_ROWS = 1000
# A unit whose probability moves less than this over the sample tells the layer above nothing.
_STUCK_RANGE = 0.01
_STUCK_SHARE = 0.9
_EXTREME = 1e-4
_EXTREME_SHARE = 0.99


def layer_warnings(model: Model, data: Data) -> list[str]:
    sample = np.asarray(data.inputs[spread_sample(len(data.inputs), _SAMPLE_ROWS)])
    warnings, sigmoid = [], model.hidden_units == "sigmoid"
    for number, hidden in enumerate(model.hidden(sample), start=1):
        stuck = np.ptp(hidden, axis=0) < _STUCK_RANGE
        # Most units of a wide rectified layer may fall silent, and the rest do the work.
        if stuck.mean() >= (_STUCK_SHARE if sigmoid else 1):
            state = "saturated" if hidden[:, stuck].mean() > 0.9 else "dead"
            warnings.append(
                f"hidden layer {number} is {state}: {stuck.sum()} of its {len(stuck)} units give "
                "the same output for every row. Change the learning rate or train for longer"
            )
        elif sigmoid and (np.minimum(hidden, 1 - hidden) < _EXTREME).mean() >= _EXTREME_SHARE:
            warnings.append(
                f"hidden layer {number} is saturated: its outputs are all 0 or 1, so no gradient "
                "gets through. Lower the learning rate or scale the inputs"
            )
    return warnings


def majority_warnings(best: Row, data: Data, metric: MetricName) -> list[str]:
    """Compare the best checkpoint's scores with always answering the commonest class."""
    counts = np.bincount(data.validation_labels if len(data.validation_labels) else data.labels)
    # Class weights and costs trade plain error away on purpose.
    if metric in ("balanced_error", "cost") or data.row_weights is not None:
        name, baseline = "balanced_error", 1 - 1 / np.count_nonzero(counts)
    else:
        name, baseline = "error", 1 - counts.max() / counts.sum()
    found = best[f"validation_{name}"]
    if baseline == 0 or found < baseline - 1e-9:
        return []
    return [
        f"no better than always answering the majority class: validation "
        f"{name.replace('_', ' ')} is {found:.1%} against {baseline:.1%}. "
        "Change the learning rate or train for longer"
    ]
