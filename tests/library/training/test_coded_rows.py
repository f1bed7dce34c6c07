"""Categories that are kept as codes train and predict as their one-hot inputs do."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from beliefbox import DBNClassifier
from beliefbox.core.data import CodedRows
from beliefbox.core.rbm import RBM, hidden_input
from beliefbox.core.settings import Encoding
from beliefbox.core.units import GAUSSIAN
from beliefbox.inputs import preprocessing
from beliefbox.inputs.column_fitting import fit_preprocessing

RANDOM = np.random.default_rng(0)
CODES = pd.DataFrame(RANDOM.integers(20, size=(200, 2)), columns=["town", "job"])
TABLE = ("c" + CODES.astype(str)).assign(x=RANDOM.normal(size=200), side=["a", "b"] * 100)
TABLE = TABLE[["town", "x", "job", "side"]].mask(RANDOM.random((200, 4)) < 0.1)


@pytest.mark.parametrize("encoding", [Encoding(), Encoding(bins=4, ramps=2)])
def test_coded_rows_stand_for_the_one_hot_inputs(monkeypatch, encoding):
    monkeypatch.setattr(preprocessing, "_FEWEST_CODED_INPUTS", 1)
    fitted = fit_preprocessing(TABLE[:150], encoding)
    rows, inputs = fitted.expanded(fitted.compact(TABLE)), fitted.transform(TABLE)
    assert isinstance(rows, CodedRows) and rows.nbytes < inputs.nbytes / 2
    np.testing.assert_array_equal(np.asarray(rows), inputs)
    np.testing.assert_array_equal(rows[[3, 1], :5], inputs[[3, 1], :5])
    rbm = RBM(RANDOM.normal(size=(fitted.width, 3)), None, np.ones(3), GAUSSIAN)
    for own in (rbm, replace(rbm, log_scale=RANDOM.normal(size=fitted.width))):
        np.testing.assert_allclose(hidden_input(own, rows), hidden_input(own, inputs), atol=1e-9)


@pytest.mark.parametrize(
    "arguments", [{}, {"method": "dbn-loss"}, {"optimiser": "sgd", "hidden_layer_sizes": (8, 4)}]
)
def test_training_on_codes_gives_the_same_model(monkeypatch, arguments):
    def probabilities():
        short = {"epochs": 3, "pretrain_epochs": 2, "networks": 1, "xla": False, "random_state": 0}
        classifier = DBNClassifier(**{"hidden_layer_sizes": (8,)} | short | arguments)
        return classifier.fit(TABLE, CODES["town"] % 2).predict_proba(TABLE)

    # Spare inputs would change which random numbers the units get.
    monkeypatch.setattr("beliefbox.training.compiling._MOST_CELLS", 0)
    plain = probabilities()
    monkeypatch.setattr(preprocessing, "_FEWEST_CODED_INPUTS", 1)
    np.testing.assert_allclose(probabilities(), plain, atol=1e-4)
