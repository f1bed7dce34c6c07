"""A baseline that `compare` was given by name, as an estimator."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from beliefbox.core.data import Array
from beliefbox.core.decision import Decision, undoing_weights
from beliefbox.core.metrics import Costs, MetricName
from beliefbox.core.units import StackUnits
from beliefbox.estimators.frames import (
    as_dense,
    as_pandas,
    class_numbers,
    labelled_rows,
    left_out_columns,
    target_rows,
    targets_of,
)
from beliefbox.inputs.images import flattened
from beliefbox.inputs.preprocessing import Preprocessing
from beliefbox.inputs.schema import Schema
from beliefbox.inputs.unusual import BatchCheck
from beliefbox.study.rows import Rows
from beliefbox.study.settings import SplitSettings
from beliefbox.study.splits import FittedSplit, for_calibration, with_validation
from beliefbox.trained.calibration import calibrate
from beliefbox.trained.model import WAY_ON
from beliefbox.training.baselines import (
    LEAST_VOTE,
    fitted_members,
    fitted_regressor,
    mean_log_probabilities,
    mean_probabilities,
)
from beliefbox.training.phases import Setup


@dataclass(repr=False, eq=False)
class BaselineClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """It encodes text, fills missing values, aims at `metric` and is calibrated, as a DBN is."""

    name: str
    metric: MetricName = "error"
    costs: Costs | None = None
    check_inputs: bool = True
    random_state: int = 0

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        table, (self.classes_, labels) = _as_table(X), class_numbers(y)
        self.members_ = list(self._calibrated_members(table, labels, groups))
        return self

    def predict_proba(self, X: Any) -> Array:
        table = _later_rows(X, self.preprocessing_, self.check_inputs)
        logs = self._logs(iter(self.members_), table)
        return np.asarray(np.exp(self.decision_.calibrated(logs)))

    def predict(self, X: Any) -> Array:
        return np.asarray(self.classes_[self.decision_.decide(self.predict_proba(X))])

    def predict_fold(
        self,
        X: Any,
        classes: Array,
        labels: Array,
        groups: Array | None,
        fold: tuple[Array, Array],
        calibrates: bool,
    ) -> tuple[Array, Array]:
        """Class numbers and log-probabilities, without ever holding a whole forest."""
        table, self.classes_, (training, tested) = _as_table(X), classes, fold
        groups = None if groups is None else groups[training]
        if calibrates:
            members = self._calibrated_members(table.iloc[training], labels[training], groups)
        else:
            members = self._members(_rows(table.iloc[training], classes, labels[training], groups))
        logs = self.decision_.calibrated(self._logs(members, table.iloc[tested]))
        return self.decision_.decide(np.exp(logs)), logs

    def _calibrated_members(self, table: pd.DataFrame, labels: Array, groups: Any) -> Iterator[Any]:
        """Those of all the rows. A fit without some of the rows sets `decision_`."""
        rows = _rows(table, self.classes_, labels, groups)
        kept, held, _ = for_calibration(rows, self.random_state)
        if not len(held):
            return self._members(rows)
        groups = None if rows.groups is None else rows.groups[kept]
        trial = self._members(_rows(table.iloc[kept], self.classes_, labels[kept], groups))
        logs = self._logs(trial, table.iloc[held])
        members = self._members(rows)
        self.decision_: Decision = calibrate(self.decision_, logs, labels[held])
        return members

    def _members(self, rows: Rows) -> Iterator[Any]:
        settings = SplitSettings(
            class_weights="balanced" if self.metric == "balanced_error" else "none"
        )
        # Logistic regression alone has a setting to choose.
        fraction = settings.validation_fraction * (self.name == "logistic-regression")
        sides = with_validation(rows, fraction, self.random_state)
        if fraction and not len(sides.validation):
            sides = sides._replace(validation=sides.training)
        split = FittedSplit.fit(rows, sides, settings)
        self.preprocessing_ = split.preprocessing
        self.class_weights_ = split.data.class_weights(len(self.classes_))
        self.decision_ = undoing_weights(split.class_weights).model_copy(
            update={"costs": self.costs}
        )
        aim = (self.random_state, self.metric, self.costs)
        setup = Setup((), len(self.classes_), StackUnits(), *aim, decision=self.decision_)
        return fitted_members(self.name, split.data, setup, split.preprocessing.width)

    def _logs(self, members: Iterator[Any], table: pd.DataFrame) -> Array:
        inputs = self.preprocessing_.transform(Schema.of(self.preprocessing_).read_frame(table))
        if hasattr(self, "class_weights_"):
            return mean_log_probabilities(members, [inputs], self.class_weights_)[0]
        # One that 0.2.0 pickled had the weights on its training rows, and a floor for any model.
        (probabilities,) = mean_probabilities(members, [inputs], len(self.classes_))
        return np.asarray(np.log(probabilities.clip(LEAST_VOTE)))


@dataclass(repr=False, eq=False)
class BaselineRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """It encodes text and fills missing values, as a DBN does."""

    name: str
    check_inputs: bool = True
    random_state: int = 0

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        table = _as_table(X)
        rows = target_rows(table, _inputs(table), targets_of(y), groups)
        split = FittedSplit.fit(rows, with_validation(rows, 0, self.random_state), SplitSettings())
        self.preprocessing_ = fitted = split.preprocessing
        self.regressor_ = fitted_regressor(self.name, split.data, self.random_state, fitted.width)
        return self

    def predict(self, X: Any) -> Array:
        table = _later_rows(X, self.preprocessing_, self.check_inputs)
        return np.asarray(self.regressor_.predict(self.preprocessing_.transform(table)), float)


def _rows(table: pd.DataFrame, classes: Array, labels: Array, groups: Any) -> Rows:
    return labelled_rows(table, _inputs(table), classes, labels, groups)


def _inputs(table: pd.DataFrame) -> list[str]:
    return list(table.columns.drop(list(left_out_columns(table))))


def _later_rows(X: Any, fitted: Preprocessing, check_inputs: bool) -> pd.DataFrame:
    table = Schema.of(fitted).read_frame(_as_table(X), "X")
    if check_inputs:
        BatchCheck(fitted).add(table).refuse_faults(WAY_ON)
    return table


def _as_table(X: Any) -> pd.DataFrame:
    return pd.DataFrame(as_pandas(as_dense(flattened(X)))).rename(columns=str).infer_objects()
