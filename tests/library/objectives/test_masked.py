"""The masked loss against a NumPy oracle that shares no code with it."""

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from scipy.special import log_softmax

from beliefbox.core.masking import ColumnLayout, masked
from beliefbox.core.settings import Encoding
from beliefbox.core.units import GAUSSIAN, RECTIFIED, StackUnits
from beliefbox.graph.arithmetic import Noise
from beliefbox.graph.network import Network
from beliefbox.inputs.column_fitting import fit_preprocessing
from beliefbox.objectives import Step
from beliefbox.objectives.masked import masked_loss, term
from beliefbox.trained.cells import CellModel, Conditionals, layout_of

UNITS, ROWS = StackUnits(GAUSSIAN, RECTIFIED), 24
RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "size": RANDOM.choice([1.0, 2.0, 5.0], ROWS),
        "kind": RANDOM.choice(["a", "b"], ROWS),
        "flag": RANDOM.choice([0.0, 1.0], ROWS),
    }
).mask(RANDOM.random((ROWS, 3)) < 0.1)
VALUES = {"size": [1.0, 2.0, 5.0], "kind": ["a", "b"], "flag": [0.0, 1.0]}


def setup(categories):
    fitted = fit_preprocessing(TABLE, Encoding(bins=8, ramps=2, categories=categories))
    shapes = {"rbm.0.weights": (fitted.width, 6), "rbm.0.hidden_bias": 6}
    shapes |= {"rbm.0.visible_bias": fitted.width, "columns.weights": (6, 7)}
    shapes |= {"columns.bias": 7, "columns.slopes": (6, 3)}
    random = np.random.default_rng(1)
    return fitted, {name: random.normal(size=shape) for name, shape in shapes.items()}


def oracle(fitted, weights, mask):
    """Each cell's log-probability, once the masked cells have been emptied in the table itself."""
    inputs = fitted.transform(TABLE.mask(mask))
    hidden = np.maximum(inputs @ weights["rbm.0.weights"] + weights["rbm.0.hidden_bias"], 0)
    found, first = np.full(TABLE.shape, np.nan), 0
    for column, (name, values) in enumerate(VALUES.items()):
        own, first = slice(first, first + len(values)), first + len(values)
        scores = hidden @ weights["columns.weights"][:, own] + weights["columns.bias"][own]
        if name != "kind":
            scores += np.outer(
                hidden @ weights["columns.slopes"][:, column], np.linspace(-1, 1, len(values))
            )
        for row, cell in TABLE[name].dropna().items():
            found[row, column] = log_softmax(scores[row])[values.index(cell)]
    return found


def oracle_loss(fitted, weights, mask):
    logs = pd.DataFrame(oracle(fitted, weights, mask)).where(mask)
    return -logs.mean(axis=1).fillna(0).mean()


def step_of(fitted, tensors, key=0):
    inputs, shares = (
        tf.constant(fitted.transform(TABLE), tf.float64),
        tf.fill([ROWS], np.float64(1 / ROWS)),
    )
    layout = ColumnLayout(
        *(e.astype(float) if e.dtype.kind == "f" else e for e in layout_of(fitted))
    )
    noise, rate = Noise(tf.constant([key, 7], tf.uint32)), tf.constant(0.5, tf.float64)
    return Step(
        Network.of(tensors, UNITS),
        inputs,
        shares,
        noise,
        None,
        shares,
        inputs,
        layout=layout,
        mask_rate=rate,
    )


@pytest.mark.parametrize("categories", ["softmax", "ordinal"])
def test_the_loss_and_its_gradient_are_the_oracles(categories):
    (fitted, weights), mask = setup(categories), np.random.default_rng(2).random(TABLE.shape) < 0.5
    tensors = {name: tf.constant(each) for name, each in weights.items()}
    with tf.GradientTape() as tape:
        tape.watch(tensors)
        step = step_of(fitted, tensors)
        value = masked_loss(step, step.inputs, tf.constant(mask, tf.float64))
    assert float(value) == pytest.approx(oracle_loss(fitted, weights, mask), rel=1e-9)
    for name, gradient in tape.gradient(value, tensors, unconnected_gradients="zero").items():
        nudge = 1e-6 * RANDOM.normal(size=gradient.shape)
        high, low = (
            oracle_loss(fitted, weights | {name: weights[name] + e}, mask) for e in (nudge, -nudge)
        )
        assert np.vdot(gradient, nudge) == pytest.approx((high - low) / 2, rel=1e-5, abs=1e-13)


def test_the_random_masks_give_the_exact_expectation():
    fitted, weights = setup("softmax")
    # With a uniform share, each count from 0 to 3 is as likely, and a count of 0 becomes 1.
    exact = 0.0
    for mask in (np.array(each, bool) for each in np.ndindex(2, 2, 2) if any(each)):
        share = {1: 1 / 2 / 3, 2: 1 / 4 / 3, 3: 1 / 4}[mask.sum()]
        exact += share * oracle_loss(fitted, weights, np.tile(mask, (ROWS, 1)))
    tensors = {name: tf.constant(each) for name, each in weights.items()}
    drawn = [float(term(step_of(fitted, tensors, key))) for key in range(150)]
    assert np.mean(drawn) == pytest.approx(exact, abs=3.5 * np.std(drawn) / 150**0.5)


def test_a_hidden_column_is_a_missing_one_and_numpy_predicts_as_training_does():
    fitted, weights = setup("softmax")
    inputs, cells = fitted.transform(TABLE), CellModel([weights], UNITS, fitted)
    for column, (name, values) in enumerate(VALUES.items()):
        mask = np.tile(np.arange(3) == column, (ROWS, 1))
        hidden = masked(layout_of(fitted), inputs, mask.astype(np.float32))
        np.testing.assert_array_equal(hidden, fitted.transform(TABLE.mask(mask)))
        known = TABLE[name].dropna().map(values.index)
        found = Conditionals(cells, inputs).probabilities(column)[known.index, known]
        expected = np.exp(oracle(fitted, weights, mask)[known.index, column])
        np.testing.assert_allclose(found, expected, atol=1e-9)
