"""Calibration, costs and thresholds, against closed forms and brute force."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import log_softmax, softmax

from beliefbox.core.decision import Decision, Threshold, undoing_weights
from beliefbox.trained.calibration import calibrate, threshold_for


def test_two_costs_put_the_boundary_at_their_ratio():
    probabilities = np.array([1 / 21 - 1e-6, 1 / 21 + 1e-6, 0.4])
    rule = Decision(costs=[[0, 1], [20, 0]])
    assert rule.decide(np.column_stack([1 - probabilities, probabilities])).tolist() == [0, 1, 1]


def test_a_threshold_decides_its_class_and_leaves_the_others_to_the_rule():
    rule = Decision(weights=[1, 1, 3], threshold=Threshold(label=0, probability=0.7))
    assert rule.decide(np.array([[0.7, 0.2, 0.1], [0.65, 0.25, 0.1]])).tolist() == [0, 2]


def test_calibration_recovers_the_truth_from_weighted_and_flattened_scores():
    random = np.random.default_rng(0)
    truth = softmax(2 * random.normal(size=(20_000, 3)) + [1, 0, -1], axis=1)
    labels, weights = random.multinomial(1, truth).argmax(1), np.array([0.3, 1.0, 4.0])
    start = undoing_weights(weights)
    weighted = log_softmax(np.log(truth * weights), axis=1)
    np.testing.assert_allclose(np.exp(start.calibrated(weighted)), truth)
    assert (start.decide(truth) == weighted.argmax(1)).all()
    flattened = log_softmax(0.7 * weighted, axis=1)
    found = np.exp(calibrate(start, flattened, labels).calibrated(flattened))
    assert np.abs(found - truth).mean() < 0.005 < np.abs(np.exp(flattened) - truth).mean() / 10


def test_a_few_right_answers_do_not_make_it_certain():
    logs = np.log([[0.9, 0.1], [0.1, 0.9]] * 3)
    assert 0.9 < np.exp(calibrate(Decision(), logs, np.arange(6) % 2).calibrated(logs)).max() < 0.99


@pytest.mark.parametrize("goal", ["recall", "precision"])
@given(st.lists(st.tuples(st.integers(1, 9), st.booleans()), min_size=1), st.integers(1, 10))
def test_a_threshold_is_the_best_cut_that_meets_its_goal(goal, rows, tenths):
    probabilities, truth = np.array([p / 10 for p, _ in rows]), np.array([y for _, y in rows])

    def merit(alarms):
        hits = (alarms & truth).sum()
        meets = hits and 10 * hits >= tenths * (truth if goal == "recall" else alarms).sum()
        return meets and ((-alarms.sum(),) if goal == "recall" else (hits, -alarms.sum()))

    best = max(filter(None, (merit(probabilities >= cut) for cut in probabilities)), default=None)
    found = threshold_for(
        np.column_stack([1 - probabilities, probabilities]), truth * 1, 1, goal, tenths / 10
    )
    assert (found and merit(probabilities >= found.probability)) == best
