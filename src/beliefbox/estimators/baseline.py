"""A baseline that `compare` was given by name, as an estimator."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin

from beliefbox.core.data import Array, Data, balanced_weights
from beliefbox.core.decision import Decision, undoing_weights
from beliefbox.core.metrics import Costs, MetricName
from beliefbox.core.units import StackUnits
from beliefbox.estimators.base import input_columns
from beliefbox.estimators.labels import CALIBRATION_FRACTION, class_numbers, split_rows
from beliefbox.inputs.batch_check import BatchCheck
from beliefbox.inputs.column_fitting import fit_preprocessing
from beliefbox.inputs.encoding import Encoding
from beliefbox.trained.calibration import calibrate
from beliefbox.trained.model import WAY_ON
from beliefbox.training.baselines import fitted_members, mean_log_probabilities
from beliefbox.training.phases import Setup

_VALIDATION_FRACTION = 0.1
# A forest gives a class no vote at all, and calibration would then answer to those rows alone.
_LEAST_LOG = float(np.log(1e-4))


class BaselineClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """It encodes text, fills missing values, aims at `metric` and is calibrated, as a DBN is."""

    decision_: Decision

    def __init__(
        self,
        name: str,
        metric: MetricName = "error",
        costs: Costs | None = None,
        check_inputs: bool = True,
        random_state: int = 0,
    ) -> None:
        self.name = name
        self.metric = metric
        self.costs = costs
        self.check_inputs = check_inputs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        table, (self.classes_, labels) = _as_table(X), class_numbers(y)
        seed, classes = self.random_state, len(self.classes_)
        kept, held = split_rows(table, labels, CALIBRATION_FRACTION, seed, groups)
        logs = None
        if len(held):
            members = self._members(table.iloc[kept], labels[kept], classes)
            logs = self._logs(members, table.iloc[held], classes).clip(_LEAST_LOG)
        self.members_ = list(self._members(table, labels, classes))
        if logs is not None:
            self.decision_ = calibrate(self.decision_, logs, labels[held])
        return self

    def predict_proba(self, X: Any) -> Array:
        table = _as_table(X)
        self.preprocessing_.check_columns(table.columns)
        if self.check_inputs:
            BatchCheck(self.preprocessing_).add(table).refuse_faults(WAY_ON)
        logs = self._logs(iter(self.members_), table, len(self.classes_)).clip(_LEAST_LOG)
        return np.asarray(np.exp(self.decision_.calibrated(logs)))

    def predict(self, X: Any) -> Array:
        return np.asarray(self.classes_[self.decision_.decide(self.predict_proba(X))])

    def predict_fold(
        self, X: Any, labels: Array, classes: int, training: Array, tested: Array
    ) -> tuple[Array, Array]:
        """Class numbers and log-probabilities, without ever holding a whole forest."""
        table = _as_table(X)
        members = self._members(table.iloc[training], labels[training], classes)
        logs = self.decision_.calibrated(self._logs(members, table.iloc[tested], classes))
        return self.decision_.decide(np.exp(logs)), logs

    def _members(self, table: pd.DataFrame, labels: Array, classes: int) -> Iterator[Any]:
        table = table[input_columns(table)[0]]
        # Logistic regression alone has a setting to choose.
        fraction = _VALIDATION_FRACTION * (self.name == "logistic-regression")
        kept, held = split_rows(table, labels, fraction, self.random_state)
        held = held if len(held) else kept
        self.preprocessing_ = fit_preprocessing(table.iloc[kept], Encoding())
        weights = balanced_weights(labels[kept]) if self.metric == "balanced_error" else None
        rule = undoing_weights(labels[kept], weights, classes)
        self.decision_ = rule = rule.model_copy(update={"costs": self.costs})
        inputs, validation = (self.preprocessing_.transform(table.iloc[e]) for e in (kept, held))
        data = Data(inputs, labels[kept], validation, labels[held], weights)
        aim = (self.random_state, self.metric, self.costs)
        setup = Setup((), classes, StackUnits(), *aim, decision=rule)
        return fitted_members(self.name, data, setup, inputs.shape[1])

    def _logs(self, members: Iterator[Any], table: pd.DataFrame, classes: int) -> Array:
        return mean_log_probabilities(members, [self.preprocessing_.transform(table)], classes)[0]


def _as_table(X: Any) -> pd.DataFrame:
    return pd.DataFrame(X).rename(columns=str).infer_objects()
