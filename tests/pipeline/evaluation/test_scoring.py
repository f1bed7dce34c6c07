import numpy as np
import pytest
from sklearn.metrics import precision_recall_curve

from beliefbox_pipeline.evaluation.scoring import precisions
from beliefbox_pipeline.evaluation.suite import _scores_of_guessing
from beliefbox_pipeline.stored.results import RECALLS, mean_curve


def test_precision_at_each_recall_agrees_with_scikit_learn():
    random = np.random.default_rng(0)
    truth = random.random(300) < 0.2
    confidence = (truth + random.normal(size=300)).round(1)
    precision, recall, _ = precision_recall_curve(truth, confidence)
    expected = [precision[recall >= level - 1e-12].max() for level in RECALLS]
    np.testing.assert_allclose(precisions(confidence, truth), expected)


def test_a_guess_scores_as_the_shares_of_the_classes_that_are_present():
    entropy = -(0.75 * np.log(0.75) + 0.25 * np.log(0.25))
    expected = {"error": 0.25, "balanced_error": 0.5, "log_loss": entropy, "roc_auc": 0.5}
    assert _scores_of_guessing(np.array([0, 2, 2, 2], np.int8)) == pytest.approx(expected)


def test_a_run_that_stopped_early_stays_in_the_mean_curve():
    easy = [{"epoch": 0, "error": 4}, {"epoch": 1, "error": 1, "loss": 2}]
    hard = [{"epoch": 0, "error": 10}, *({"epoch": n, "error": 9, "loss": 6} for n in (1, 2, 3))]
    curve = mean_curve([easy, hard])
    assert curve["error"].to_dict() == {0: 7, 1: 5, 2: 5, 3: 5}
    assert curve["loss"].dropna().to_dict() == {1: 4, 2: 4, 3: 4}
