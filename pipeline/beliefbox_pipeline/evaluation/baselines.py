"""Two classifiers that a DBN should beat to be worth its cost, on the same preprocessed rows."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from beliefbox.core.data import Array, Data, chunks
from beliefbox.core.metrics import rank, scores
from beliefbox.training.phases import Setup

LOG_FLOOR = float(np.log(1e-15))

_INVERSE_PENALTIES = (0.1, 1.0, 10.0, 100.0)
_TREES = 200
# Keeps a forest on millions of rows to minutes.
_ROWS_A_TREE = 50_000


def fit_baseline(name: str, data: Data, setup: Setup) -> Callable[[Array], Array]:
    """Returns a function from inputs to log-probabilities. Settings are chosen on validation."""
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.linear_model import LogisticRegression

    rows = len(data.labels)
    if name == "random-forest":
        sampled = _ROWS_A_TREE if rows > _ROWS_A_TREE else None
        candidates = [
            RandomForestClassifier(_TREES, max_samples=sampled, n_jobs=-1, random_state=setup.seed)
        ]
    else:
        candidates = [LogisticRegression(C=each, max_iter=300) for each in _INVERSE_PENALTIES]

    def predictor(classifier: Any) -> Callable[[Array], Array]:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # slow convergence: validation judges the result
            classifier.fit(data.inputs[:rows], data.labels, sample_weight=data.row_weights)
        classifier.n_jobs = None  # threads would add the trees' votes in any order

        def log_probabilities(inputs: Array) -> Array:
            probabilities = np.zeros((len(inputs), setup.classes))
            for chunk in chunks(*inputs.shape):
                probabilities[chunk, classifier.classes_] = classifier.predict_proba(inputs[chunk])
            floored: Array = np.log(np.maximum(probabilities, np.exp(LOG_FLOOR)))
            return floored

        return log_probabilities

    def validation_rank(predict: Callable[[Array], Array]) -> tuple[float, float]:
        found = scores(predict(data.validation_inputs), data.validation_labels, setup.costs)
        return rank({f"validation_{key}": value for key, value in found.items()}, setup.metric)

    return min(map(predictor, candidates), key=validation_rank)
