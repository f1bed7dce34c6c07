"""Each warning names the remedy for its cause, and a few rows' noise raises none."""

from types import SimpleNamespace

import numpy as np
import pytest

from beliefbox.training.health import Majority, layer_warnings


@pytest.mark.parametrize(
    ("rows", "training_error", "remedy"),
    [(80, 0.3, "more epochs"), (80, 0.003, None), (8000, 0.003, "raise dropout")],
)
def test_no_better_than_the_majority_class(rows, training_error, remedy):
    majority = Majority.of(np.array([7, 3]) * rows // 10, "error", weighted=False)
    scores = {"validation_error": 0.325, "training_error": training_error}
    found = majority.remedy(scores, "validation")
    assert remedy in found if remedy else found is None


@pytest.mark.parametrize(("error", "remedy"), [(0.02, "class weights"), (0.6, "more epochs")])
def test_class_weights_are_for_a_model_that_ignores_a_rare_class(error, remedy):
    majority = Majority.of(np.array([980, 20]), "error", weighted=False)
    assert remedy in majority.remedy({"test_error": error, "training_error": error}, "test")


def test_good_probabilities_need_not_change_a_prediction():
    majority = Majority.of(np.array([990, 10]), "log_loss", weighted=False)
    assert not majority.remedy({"test_error": 0.01, "test_log_loss": 0.03}, "test")
    assert majority.remedy({"test_error": 0.01, "test_log_loss": 0.06}, "test")


@pytest.mark.parametrize(
    ("units", "output", "remedy"),
    [
        ("sigmoid", 0.5, "pretrain for more epochs"),
        ("sigmoid", 0.0, "Lower the learning rate"),
        ("sigmoid", 1.0, "Lower the learning rate"),
        ("rectified", 0.0, "Lower the learning rate"),
        ("rectified", 1e-4, "pretrain for more epochs"),
    ],
)
def test_only_the_lowest_faulty_layer_is_named(units, output, remedy):
    layers = [np.linspace(0.1, 0.9, 20).reshape(5, 4), np.full((5, 4), output), np.zeros((5, 4))]
    model = SimpleNamespace(hidden_units=units, hidden=lambda _: layers)
    (found,) = layer_warnings(model, SimpleNamespace(inputs=np.zeros((5, 2))))
    assert found.startswith("hidden layer 2 is") and remedy in found
