"""Fitting the baselines. They get the inputs of a DBN, but no quantile bins."""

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

from beliefbox.core.baselines import MAJORITY, MEAN
from beliefbox.core.data import Array, Data, chunks, spread_sample
from beliefbox.core.decision import Decision
from beliefbox.core.metrics import LOG_FLOOR, rank, scores
from beliefbox.trained.calibration import calibrate
from beliefbox.training.phases import Setup

_INVERSE_PENALTIES = (0.1, 1.0, 10.0, 100.0)
_TREES = 200
# These keep millions of rows, or hundreds of classes, to minutes.
_MOST_ROWS = 50_000
_MOST_BOOSTED_TREES = 3000
# A tree holds a number for each class at each node.
_FOREST_CELLS = 2**23
# A forest gives a class no vote at all, and calibration would then answer to those rows alone.
LEAST_VOTE = 1e-4


def baseline_means(name: str, data: Data, seed: int, width: int, test: Array) -> list[Array]:
    """A regressor's predictions for the validation and the test rows."""
    with threadpool_limits(1, "openmp"):
        fitted = fitted_regressor(name, data, seed, width)
        asked = (data.validation_inputs[:, :width], test[:, :width])
        return [fitted.predict(inputs) if len(inputs) else np.zeros(0) for inputs in asked]


def fitted_regressor(name: str, data: Data, seed: int, width: int) -> Any:
    assert data.targets is not None
    rows = spread_sample(len(data.targets), _MOST_ROWS)
    regressor = {
        MEAN: DummyRegressor(),
        "linear-regression": RidgeCV([0.1, 1.0, 10.0, 100.0, 1000.0]),
        "random-forest": RandomForestRegressor(random_state=seed),
        "boosting": HistGradientBoostingRegressor(random_state=seed),
    }[name]
    return regressor.fit(data.inputs[rows, :width], data.targets[rows])


def baseline_predictions(
    name: str, data: Data, setup: Setup, width: int, test: Array
) -> list[Array]:
    """Log-probabilities of the validation and the test rows, from their first `width` inputs."""
    asked = [data.validation_inputs[:, :width], test[:, :width]]
    weights = np.ones(setup.classes) if name == MAJORITY else data.class_weights(setup.classes)
    return mean_log_probabilities(fitted_members(name, data, setup, width), asked, weights)


def baseline_decision(
    name: str, setup: Setup, data: Data, validation_logs: Array, calibrates: bool
) -> Decision:
    """The rule that a DBN gets, calibrated on the same validation rows."""
    rule = setup.decision or Decision()
    if name == MAJORITY:  # class weights would leave it a tie between all the classes
        return Decision(costs=rule.costs)
    # A forest is certain of the rows that it trained on, so those cannot calibrate it.
    if not calibrates or setup.refit or not len(validation_logs):
        return rule
    return calibrate(rule, validation_logs, data.validation_labels, data.validation_weights)


def fitted_members(name: str, data: Data, setup: Setup, width: int) -> Iterator[Any]:
    """The parts of an ensemble, one by one, so that each can be dropped before the next."""
    inputs = data.inputs[: len(data.labels), :width]

    def fitted(member: Any, rows: Array | slice = slice(None)) -> Any:
        return member.fit(inputs[rows], data.labels[rows])

    def validation_rank(member: Any) -> tuple[float, float]:
        held_out, weights = data.validation_inputs[:, :width], data.class_weights(setup.classes)
        (logs,) = mean_log_probabilities([member], [held_out], weights)
        values = scores(logs, data.validation_labels, setup.costs, setup.decision, setup.metric)
        return rank({f"validation_{key}": value for key, value in values.items()}, setup.metric)

    if name == MAJORITY or len(np.unique(data.labels)) == 1:  # an early period may have one class
        yield fitted(DummyClassifier())
    elif name == "random-forest":
        yield from map(fitted, _forest_in_parts(len(inputs), setup))
    elif name == "logistic-regression":
        candidates = (LogisticRegression(C=inverse, max_iter=300) for inverse in _INVERSE_PENALTIES)
        yield min(map(fitted, candidates), key=validation_rank)
    else:
        # By class, so that a rare one keeps its share of a large table's sample.
        rows = np.argsort(data.labels, kind="stable")[spread_sample(len(inputs), _MOST_ROWS)]
        is_mlp = name == "mlp"
        classifier = MLPClassifier(random_state=setup.seed) if is_mlp else _boosting(setup)
        with threadpool_limits(1, "openmp"):
            yield fitted(classifier, rows)


def mean_log_probabilities(
    members: Iterable[Any], asked: list[Array], class_weights: Array
) -> list[Array]:
    """The members' mean, weighted as that of a network that was trained with these class weights.

    The weights go on the probabilities and not on the training rows, since a tree that is grown
    until its leaves are pure ignores its rows' weights.
    """
    means = mean_probabilities(members, asked, len(class_weights))
    weighted = [values * class_weights for values in means]
    return [np.log(values / values.sum(axis=1, keepdims=True)) for values in weighted]


def mean_probabilities(members: Iterable[Any], asked: list[Array], classes: int) -> list[Array]:
    """None of them is 0."""
    totals, count, least = [np.zeros((len(rows), classes)) for rows in asked], 0, np.exp(LOG_FLOOR)
    for member in members:
        share = 1
        if isinstance(member, RandomForestClassifier):
            share, least = member.n_estimators, LEAST_VOTE
        for total, rows in zip(totals, asked, strict=True):
            for chunk in chunks(len(rows), max(rows.shape[1], classes)):
                total[chunk, member.classes_] += share * member.predict_proba(rows[chunk])
        count += share
    return [np.maximum(total / count, least) for total in totals]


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
