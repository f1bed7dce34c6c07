"""What is measured after each epoch. In NumPy, whose calls cost far less than TensorFlow's."""

import numpy as np

from beliefbox.core.arithmetic import softplus
from beliefbox.core.data import Array, Data, Inputs, Parameters, in_proportion, spread_sample
from beliefbox.core.masking import (
    ColumnLayout,
    column_log_probabilities,
    mask_shares,
    masked,
    true_outputs,
)
from beliefbox.core.metrics import regression_scores, scores
from beliefbox.core.rbm import RBM, free_energy, hidden_input, stack_of, upward, visible_means
from beliefbox.core.units import BINARY
from beliefbox.trained.predictor import log_probabilities
from beliefbox.training.phases import MaskedPretraining, Phase, Pretraining, Row, Setup, Supervised

_SAMPLE_ROWS = 500
_TRAINING_ROWS = 2000
_MASKED_ROWS = 1000
_CALIBRATED_CELLS = 2**17
_INVERSE_TEMPERATURES = np.geomspace(0.5, 2, 13)


class Monitor:
    """Scores on a phase's validation rows, or on the training rows if there are none."""

    def __init__(self, phase: Phase, data: Data, start: Parameters) -> None:
        self._phase, (_, held_out) = phase, phase.rows(data)
        inputs, labels = data.validation_inputs, data.validation_labels
        if isinstance(phase, Supervised) and len(held_out) and data.validation_weights is not None:
            held_out = held_out[in_proportion(data.validation_weights[held_out])]
            inputs, labels = inputs[held_out], labels[held_out]
        elif len(held_out) < len(inputs):
            inputs, labels = inputs[held_out], labels[held_out]
        elif not len(inputs):
            inputs, labels = data.inputs, data.labels
            if len(labels) > _TRAINING_ROWS:  # they choose nothing, so a sample will do
                rows = spread_sample(len(labels), _TRAINING_ROWS)
                inputs, labels = inputs[rows], labels[rows]
        self._labelled, self._labels, self._sample = inputs[: len(labels)], labels, None
        if isinstance(phase, MaskedPretraining) and (layout := phase.setup.layout):
            self._masked = _masked_sample(layout, inputs, phase.settings.mask_rate)
        elif isinstance(phase, Pretraining) or phase.method.generative:
            below = list(stack_of(start, phase.setup.units).values())[: phase.trained_layers[0]]
            self._sample = upward(
                below, np.asarray(inputs[spread_sample(len(inputs), _SAMPLE_ROWS)])
            )[-1]

    @np.errstate(all="ignore")  # divergence is reported from the values
    def measure(self, parameters: Parameters) -> Row:
        phase, setup = self._phase, self._phase.setup
        row: Row = {}
        if isinstance(phase, Supervised):
            logs = log_probabilities(parameters, setup.units, self._labelled)
            if target := setup.target:
                values = regression_scores(target.means(np.exp(logs)), target.centres[self._labels])
            else:
                values = scores(logs, self._labels, setup.costs, setup.decision, setup.metric)
            if phase.settings.keep == "calibrated" and not target:
                values["calibrated_log_loss"] = _calibrated_log_loss(logs, self._labels, setup)
            row |= {f"validation_{name}": value for name, value in values.items()}
        if isinstance(phase, MaskedPretraining) and setup.layout:
            inputs, truth = self._masked
            hidden = upward(stack_of(parameters, setup.units).values(), inputs)[-1]
            logs = column_log_probabilities(parameters, setup.layout, hidden)
            row["validation_masked_loss"] = -float(np.vdot(truth, logs))
        if self._sample is not None:
            rbm = stack_of(parameters, setup.units)[phase.trained_layers[0]]
            row |= _generative_scores(rbm, self._sample)
        return row


def _calibrated_log_loss(logs: Array, labels: Array, setup: Setup) -> float:
    """At the best temperature, so that an epoch is not blamed for what calibration mends."""
    rows = spread_sample(len(labels), _CALIBRATED_CELLS // setup.classes)
    logs = setup.decision.calibrated(logs[rows]) if setup.decision else logs[rows]
    scaled = _INVERSE_TEMPERATURES[:, None, None] * logs.T
    losses = np.log(np.exp(scaled).sum(axis=1)) - scaled[:, labels[rows], np.arange(len(rows))]
    return float(losses.mean(axis=1).min())


def _masked_sample(layout: ColumnLayout, inputs: Inputs, rate: float) -> tuple[Array, Array]:
    """Rows with the same masks in every epoch, and each true output's weight in the masked loss."""
    random = np.random.default_rng(0)
    rows = inputs[np.linspace(0, len(inputs), _MASKED_ROWS, endpoint=False).astype(np.int64)]
    rows = np.asarray(rows)
    draws = random.random((len(rows), len(layout.indicators)))
    limits = np.maximum(mask_shares(random.random(len(rows)), rate), draws.min(axis=1))
    mask = (draws <= limits[:, None]).astype(np.float32)
    counted = mask * (1 - rows[:, layout.indicators])
    counted /= np.maximum(counted.sum(axis=1, keepdims=True), 1) * len(rows)
    truth = true_outputs(layout, rows) * counted[:, layout.output_columns]
    return masked(layout, rows, mask), truth


def pseudo_likelihood(rbm: RBM, visible: Array, flipped: Array) -> Array:
    """An estimate, for each row, of Σᵢ log p(vᵢ | the other inputs), for binary units.

    Row r stands for all its terms with that of input `flipped[r]`. Inputs are rounded to 0 or 1.
    """
    visible, rows = np.round(visible), np.arange(len(visible))
    other, change = visible.copy(), 1 - 2 * visible[rows, flipped]
    other[rows, flipped] += change
    total = hidden_input(rbm, visible)
    other_total = total + change[:, None] * rbm.weights[flipped]
    difference = free_energy(rbm, other, other_total) - free_energy(rbm, visible, total)
    return np.asarray(-visible.shape[1] * softplus(-difference))


def _generative_scores(rbm: RBM, visible: Array) -> Row:
    """How well an RBM models its input, since the likelihood needs the partition function."""
    total = hidden_input(rbm, visible)
    reconstruction = visible_means(rbm, rbm.hidden_units.mean(total))
    values = {
        "reconstruction_error": np.square(visible - reconstruction),
        "free_energy_gap": free_energy(rbm, visible, total) - free_energy(rbm, reconstruction),
    }
    if rbm.visible_units == BINARY:
        # The same inputs every epoch, so that the curve moves only when the model does.
        flipped = np.random.default_rng(0).integers(visible.shape[1], size=len(visible))
        values["pseudo_likelihood"] = pseudo_likelihood(rbm, visible, flipped)
    return {name: float(value.mean()) for name, value in values.items()}
