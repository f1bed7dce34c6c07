"""Calibrated probabilities at both ends, against known true probabilities."""

import pickle

import numpy as np
import pytest
from scipy.optimize import approx_fprime, minimize
from scipy.special import expit, log_softmax, softmax

from beliefbox import DBNClassifier
from beliefbox.core.decision import Decision, undoing_weights
from beliefbox.trained import calibration
from beliefbox.trained.calibration import calibrate

BINS = ((0, 0.01), (0.01, 0.03), (0.03, 0.1))


def drawn(biases, spread, rows=20_000):
    random = np.random.default_rng(0)
    truth = softmax(spread * random.normal(size=(rows, len(biases))) + biases, axis=1)
    return truth, random.multinomial(1, truth).argmax(axis=1)


def smoothed(probabilities):
    """What a perfect network learns under label smoothing of 0.1."""
    return np.log(0.9 * probabilities + 0.1 / probabilities.shape[1])


def worst_ratio(stated, truth):
    """Between stated and true in a bin of small probabilities, or of those that far from 1."""
    ratios = [
        own[rows].sum() / true[rows].sum()
        for own, true in ((stated, truth), (1 - stated, 1 - truth))
        for low, high in BINS
        if (rows := (low <= own) & (own < high)).sum() >= 100
    ]
    return np.exp(np.abs(np.log(ratios)).max())


@pytest.mark.parametrize("balanced", [False, True])
@pytest.mark.parametrize("biases", [[0, -6], [0, -1, -6]])
def test_label_smoothing_leaves_no_floor(biases, balanced):
    truth, labels = drawn(biases, 2.5)
    weights = 1 / truth.mean(axis=0) if balanced else np.ones(len(biases))
    logs = smoothed(softmax(np.log(truth * weights), axis=1))
    start = undoing_weights(weights)
    assert worst_ratio(np.exp(calibrate(start, logs, labels).calibrated(logs)), truth) < 2


def test_flattening_an_overfitted_network_does_not_inflate_its_rare_classes():
    truth, labels = drawn([0, 0, 0, -4, -4], 0.5)
    logs = log_softmax(np.log(truth) + 3 * np.random.default_rng(1).normal(size=truth.shape), 1)
    stated = np.exp(calibrate(Decision(), logs[:300], labels[:300]).calibrated(logs))
    assert stated[:, 3:].mean() < 3 * truth[:, 3:].mean()


def test_the_classifier_states_a_rare_class_at_about_its_true_rate():
    random = np.random.default_rng(0)
    X = random.normal(size=(13_000, 8))
    truth = expit(4 * X[:, :3].sum(axis=1) - 12)
    y = random.random(len(X)) < truth
    fitted = DBNClassifier(class_weight="balanced", random_state=0).fit(X[:3000], y[:3000])
    stated, truth = fitted.predict_proba(X[3000:])[:, 1], truth[3000:]
    small = (stated >= 0.01) & (stated < 0.03)
    assert 0.5 < stated[small].mean() / truth[small].mean() < 2


def test_true_probabilities_are_left_as_they_are():
    truth, labels = drawn([0, -1, -3], 2)
    stated = np.exp(calibrate(Decision(), np.log(truth), labels).calibrated(np.log(truth)))
    assert np.abs(stated - truth).mean() < 0.005
    assert worst_ratio(stated, truth) < 1.2


def test_rows_keep_their_order_even_below_the_floor():
    truth, labels = drawn([0, -6], 2.5)
    rule = calibrate(Decision(), smoothed(truth), labels)
    logs = log_softmax(np.linspace(-30, 30, 1000)[:, None] * [0, 1], axis=1)
    assert (np.diff(rule.calibrated(logs) @ [-1, 1]) > 1e-3).all()


def test_the_fit_has_the_right_gradient_and_returns_the_rule_that_it_fitted(monkeypatch):
    truth, labels = drawn([0, -1, -3], 2, rows=200)
    logs, weights, losses = np.log(truth), np.linspace(0.5, 1.5, 200), []

    def checked(loss, first, **options):
        point = np.random.default_rng(0).normal(first, 0.5)
        expected = approx_fprime(point, lambda values: loss(values)[0], 1e-7)
        np.testing.assert_allclose(loss(point)[1], expected, atol=1e-3)
        losses.append(loss(first)[0])  # the prior adds nothing at its mean
        return minimize(lambda values: (0.0, 0 * values), first, **options)

    monkeypatch.setattr(calibration, "minimize", checked)
    rule = calibrate(Decision(offsets=[0.5, 0, -1]), logs, labels, weights)
    assert losses == pytest.approx([-weights @ rule.calibrated(logs)[np.arange(200), labels]])


def test_a_pickled_rule_without_hinges_is_a_temperature_and_offsets():
    old, logs = Decision(sharpness=2, offsets=[0, 1]), np.log([[0.99, 0.01], [0.3, 0.7]])
    del old.__dict__["hinges"]
    found = pickle.loads(pickle.dumps(old)).calibrated(logs)
    np.testing.assert_allclose(found, log_softmax(2 * logs + [0, 1], axis=1))
