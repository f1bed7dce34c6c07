import numpy as np
from sklearn.metrics import precision_recall_curve

from beliefbox_pipeline.evaluation.scoring import precisions
from beliefbox_pipeline.stored.results import RECALLS


def test_precision_at_each_recall_agrees_with_scikit_learn():
    random = np.random.default_rng(0)
    truth = random.random(300) < 0.2
    confidence = (truth + random.normal(size=300)).round(1)
    precision, recall, _ = precision_recall_curve(truth, confidence)
    expected = [precision[recall >= level - 1e-12].max() for level in RECALLS]
    np.testing.assert_allclose(precisions(confidence, truth), expected)
