"""Models that a DBN should beat to be worth its cost. They get no quantile bins."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

from beliefbox.core.data import Array, Data, chunks, spread_sample
from beliefbox.core.metrics import LOG_FLOOR, rank, scores
from beliefbox.training.phases import Setup

BASELINES = ("logistic-regression", "random-forest", "boosting", "mlp")
#: It ignores the inputs, and gives every row the classes' shares of the training rows.
MAJORITY = "majority-class"

REGRESSION_BASELINES = ("linear-regression", "random-forest", "boosting")
MEAN = "mean"
_INVERSE_PENALTIES = (0.1, 1.0, 10.0, 100.0)
_TREES = 200
# These keep millions of rows, or hundreds of classes, to minutes.
_MOST_ROWS = 50_000
_MOST_BOOSTED_TREES = 3000
# A tree holds a number for each class at each node.
_FOREST_CELLS = 2**23


def baseline_means(name: str, data: Data, seed: int, width: int, test: Array) -> list[Array]:
    """A regressor's predictions for the validation and the test rows."""
    with threadpool_limits(1, "openmp"):
        fitted = fitted_regressor(name, data, seed, width)
        asked = (data.validation_inputs[:, :width], test[:, :width])
        return [fitted.predict(each) if len(each) else np.zeros(0) for each in asked]


def fitted_regressor(name: str, data: Data, seed: int, width: int) -> Any:
    assert data.targets is not None
    rows = spread_sample(len(data.targets), _MOST_ROWS)
    return baseline_regressor(name, seed).fit(data.inputs[rows, :width], data.targets[rows])


def baseline_regressor(name: str, seed: int) -> Any:
    return {
        MEAN: DummyRegressor(),
        "linear-regression": RidgeCV([0.1, 1.0, 10.0, 100.0, 1000.0]),
        "random-forest": RandomForestRegressor(random_state=seed),
        "boosting": HistGradientBoostingRegressor(random_state=seed),
    }[name]


def baseline_predictions(
    name: str, data: Data, setup: Setup, width: int, test: Array
) -> list[Array]:
    """Log-probabilities of the validation and the test rows, from their first `width` inputs."""
    asked = [data.validation_inputs[:, :width], test[:, :width]]
    return mean_log_probabilities(fitted_members(name, data, setup, width), asked, setup.classes)


def fitted_members(name: str, data: Data, setup: Setup, width: int) -> Iterator[Any]:
    """The parts of an ensemble, one by one, so that each can be dropped before the next."""
    inputs = data.inputs[: len(data.labels), :width]

    def fitted(member: Any, rows: Array | slice = slice(None)) -> Any:
        weights = None if data.row_weights is None else data.row_weights[rows]
        return member.fit(inputs[rows], data.labels[rows], sample_weight=weights)

    def validation_rank(member: Any) -> tuple[float, float]:
        (logs,) = mean_log_probabilities(
            [member], [data.validation_inputs[:, :width]], setup.classes
        )
        own = scores(logs, data.validation_labels, setup.costs, setup.decision)
        return rank({f"validation_{key}": value for key, value in own.items()}, setup.metric)

    if name == MAJORITY or len(np.unique(data.labels)) == 1:  # an early period may have one class
        yield fitted(DummyClassifier())
    elif name == "random-forest":
        yield from map(fitted, _forest_in_parts(len(inputs), setup))
    elif name == "logistic-regression":
        candidates = (LogisticRegression(C=each, max_iter=300) for each in _INVERSE_PENALTIES)
        yield min(map(fitted, candidates), key=validation_rank)
    else:
        # By class, so that a rare one keeps its share of a large table's sample.
        rows = np.argsort(data.labels, kind="stable")[spread_sample(len(inputs), _MOST_ROWS)]
        with threadpool_limits(1, "openmp"):
            own = _boosting(setup) if name == "boosting" else MLPClassifier(random_state=setup.seed)
            yield fitted(own, rows)


def mean_log_probabilities(members: Iterable[Any], asked: list[Array], classes: int) -> list[Array]:
    totals, count = [np.zeros((len(each), classes)) for each in asked], 0
    for member in members:
        share = getattr(member, "n_estimators", 1)
        for total, own in zip(totals, asked, strict=True):
            for chunk in chunks(len(own), max(own.shape[1], classes)):
                total[chunk, member.classes_] += share * member.predict_proba(own[chunk])
        count += share
    return [np.log(np.maximum(total / count, np.exp(LOG_FLOOR))) for total in totals]


def _forest_in_parts(rows: int, setup: Setup) -> Iterator[Any]:
    leaves = min(rows, _MOST_ROWS)
    most_leaves = _FOREST_CELLS // (2 * setup.classes)
    at_once, random = max(1, most_leaves // leaves), np.random.RandomState(setup.seed)
    for done in range(0, _TREES, at_once):
        yield RandomForestClassifier(
            min(at_once, _TREES - done),
            max_samples=_MOST_ROWS if rows > _MOST_ROWS else None,
            max_leaf_nodes=most_leaves if leaves > most_leaves else None,
            random_state=random,
        )


def _boosting(setup: Setup) -> Any:
    rounds = min(100, _MOST_BOOSTED_TREES // setup.classes)
    # With many classes, unpenalised leaves overshoot.
    penalty = 1.0 if rounds < 100 else 0.0
    return HistGradientBoostingClassifier(
        max_iter=rounds, l2_regularization=penalty, early_stopping=False, random_state=setup.seed
    )
