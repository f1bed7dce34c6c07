"""Starting points: random weights, or stored ones with what they lack."""

from itertools import pairwise

import numpy as np

from beliefbox.core.data import Array, Data, Inputs, Parameters, spread_sample
from beliefbox.core.masking import COLUMN_HEAD, ColumnLayout, true_outputs
from beliefbox.core.rbm import RBM, rbm_tensors
from beliefbox.core.units import BINARY, Units
from beliefbox.training.phases import (
    DISTANCE_MOVED,
    Phase,
    Pretraining,
    State,
    Supervised,
    Unconstrained,
)

_RBM_WEIGHT_DEVIATION = 0.01
# A sigmoid's slope at 0 is a quarter of tanh's, for which Glorot's range was derived.
_SIGMOID_GAIN = 4.0
_RECTIFIED_RBM_GAIN = 0.5
_MEAN_SAMPLE_ROWS, _MEAN_SAMPLE_CELLS = 10_000, 2**24


def initial_state(phase: Phase, data: Data, stored: Parameters) -> State:
    """The state at epoch 0. `stored` is the outcome of the phase before, or empty."""
    setup, random = phase.setup, phase.random(epoch=0)
    depth, supervised = phase.trained_layers.stop, isinstance(phase, Supervised)
    # A column head that is no longer trained would not fit the layers below it.
    dropped = (
        (DISTANCE_MOVED,) if phase.settings.predicts_columns else (DISTANCE_MOVED, COLUMN_HEAD)
    )
    parameters = {name: value for name, value in stored.items() if not name.startswith(dropped)}
    by_layer = isinstance(phase, Pretraining)
    for layer, shape in enumerate(pairwise((data.inputs.shape[1], *setup.layers[:depth]))):
        if f"rbm.{layer}.weights" in parameters:
            continue
        if setup.units.hidden != BINARY:  # from tiny weights, a deep stack would pass nothing up
            weights = _glorot(random, shape) * (_RECTIFIED_RBM_GAIN if by_layer else 1)
        elif not by_layer:
            weights = _SIGMOID_GAIN * _glorot(random, shape)
        else:
            weights = random.normal(0, _RBM_WEIGHT_DEVIATION, shape)
        parameters[f"rbm.{layer}.weights"] = weights
        if setup.learned_variance and layer == 0:
            parameters["rbm.0.log_scale"] = np.zeros(shape[0])
        parameters[f"rbm.{layer}.visible_bias"] = (
            np.zeros(shape[0]) if layer else _marginal_bias(data.inputs, setup.units.visible)
        )
        parameters[f"rbm.{layer}.hidden_bias"] = np.zeros(shape[1])
    if supervised and "head.weights" not in parameters:
        parameters["head.weights"] = _glorot(random, (setup.layers[-1], setup.classes))
        parameters["head.bias"] = np.zeros(setup.classes)
    if setup.layout and phase.settings.predicts_columns and "columns.bias" not in parameters:
        parameters |= _column_head(setup.layout, data.inputs, setup.layers[-1])
    parameters = {name: value.astype(np.float32) for name, value in parameters.items()}

    rows = phase.batch_size(len(phase.rows(data)[0]))
    chains = {
        f"rbm.{layer}": np.zeros((rows, units), np.float32)
        for layer, units in enumerate(setup.layers[:depth])
    }
    centre = rbm_tensors(parameters) if phase.method.boxed else {}
    if DISTANCE_MOVED in stored:
        centre[DISTANCE_MOVED] = stored[DISTANCE_MOVED]
    return State(
        parameters, chains, centre=parameters if isinstance(phase, Unconstrained) else centre
    )


def upside_down(
    below: RBM | None, shape: tuple[int, int], random: np.random.Generator
) -> Parameters:
    """A first RBM that holds the one `below` it upside down, or nothing if it has no room.

    The stack is then as good a model as that one was (Hinton, Osindero and Teh, 2006).
    """
    if below is None or len(below.weights) > shape[1]:
        return {}
    visible, hidden = below.weights.T.shape
    weights = random.normal(0, _RBM_WEIGHT_DEVIATION, shape)
    weights[:visible, :hidden] = below.weights.T
    return {
        "rbm.0.weights": weights,
        "rbm.0.visible_bias": np.pad(below.hidden_bias, (0, shape[0] - visible)),
        "rbm.0.hidden_bias": np.pad(below.visible_bias, (0, shape[1] - hidden)),
    }


def _glorot(random: np.random.Generator, shape: tuple[int, int]) -> Array:
    reach = np.sqrt(6 / sum(shape))
    return random.uniform(-reach, reach, shape)


def _column_head(layout: ColumnLayout, inputs: Inputs, units: int) -> Parameters:
    """It starts by giving every row the columns' marginal frequencies."""
    sample = _sample(inputs)
    known = sample[:, layout.indicators[layout.output_columns]] == 0
    logs = np.log((true_outputs(layout, sample) & known).sum(axis=0) + 0.5)
    return {
        "columns.weights": np.zeros((units, len(logs))),
        "columns.slopes": np.zeros((units, len(layout.indicators))),
        "columns.bias": logs - np.log(len(sample)),
    }


def _marginal_bias(inputs: Inputs, units: Units) -> Array:
    """Visible biases that match the inputs' means, so that no hidden unit is spent on them."""
    return units.bias_for(_sample(inputs).mean(0, dtype=np.float64))


def _sample(inputs: Inputs) -> Array:
    most = min(_MEAN_SAMPLE_ROWS, max(1000, _MEAN_SAMPLE_CELLS // inputs.shape[1]))
    return np.asarray(inputs[spread_sample(len(inputs), most)])
