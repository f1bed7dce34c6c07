"""One entry of `compare` on one fold: fitting it, and taking its predictions."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import has_fit_parameter

from beliefbox.core.data import Array
from beliefbox.core.errors import BeliefboxError
from beliefbox.core.metrics import LOG_FLOOR, Costs, MetricName
from beliefbox.estimators.baseline import BaselineClassifier, BaselineRegressor
from beliefbox.estimators.classifier import DBNClassifier
from beliefbox.estimators.frames import as_pandas
from beliefbox.estimators.regressor import DBNRegressor
from beliefbox.inputs.images import is_array_of_images
from beliefbox.methods import METHODS
from beliefbox.training.recipes import Task, default_recipe

#: Class numbers or predicted targets, and log-probabilities if the metric needs them.
Predictions = tuple[Array, Array]


@dataclass(frozen=True)
class EntryFitter:
    """An entry is an estimator, or the name of a method or a baseline."""

    X: Any
    #: In regression, the targets' distinct values.
    classes: Array
    labels: Array
    #: The caller's own, which an entry then keeps apart in the rows that it holds out.
    groups: Array | None
    unlabelled: Any
    metric: MetricName
    costs: Costs | None
    seed: int
    #: Whether y had the category dtype, which says that each of its values is a class.
    is_categorical: bool

    def with_unlabelled(self, kept: Array) -> "EntryFitter":
        rows = np.flatnonzero(kept)
        return replace(
            self, unlabelled=_safe_indexing(self.unlabelled, rows) if len(rows) else None
        )

    def final(self, name: str, entry: Any) -> Any:
        """Fitted on all the rows."""
        return self._fitted(name, self._estimator(entry), np.arange(len(self.labels)))

    def predictions(self, name: str, entry: Any, training: Array, tested: Array) -> Predictions:
        estimator = self._estimator(entry)
        needs_probabilities = self.metric in ("log_loss", "roc_auc")
        # Methods and baselines are calibrated alike. It would hardly change the likeliest class.
        calibrates = self.metric != "error"
        if isinstance(estimator, BaselineClassifier):
            fold = (training, tested)
            return estimator.predict_fold(
                self.X, self.classes, self.labels, self.groups, fold, calibrates
            )
        if needs_probabilities and not hasattr(estimator, "predict_proba"):
            raise BeliefboxError(f"{name}: has no predict_proba, which {self.metric} needs")
        is_method = isinstance(entry, str) and entry in METHODS
        if is_method and not calibrates:
            estimator.set_params(calibrate=False)
        task: Task = "images" if is_array_of_images(self.X) else "classes"
        if is_method and default_recipe(task, *np.shape(self.X)[:2]).networks:
            estimator.set_params(networks=1)  # only the final model needs the ensemble
        # A later period or another group may look unlike the rest, and must still be scored.
        estimator.set_params(**dict.fromkeys(_named(estimator, "check_inputs"), False))
        estimator, rows = self._fitted(name, estimator, training), _safe_indexing(self.X, tested)
        if self.metric == "rmse":
            return np.ravel(estimator.predict(rows)).astype(float), np.zeros((len(tested), 0))
        numbers = pd.Index(self.classes)
        probabilities = np.zeros((len(tested), len(self.classes) * needs_probabilities))
        if needs_probabilities:  # a fold may lack a rare class
            probabilities[:, numbers.get_indexer(estimator.classes_)] = estimator.predict_proba(
                rows
            )
        given = numbers.get_indexer(estimator.predict(rows))
        if (given < 0).any():
            raise BeliefboxError(f"{name}: predicts values that are no classes of y")
        return given, np.log(np.maximum(probabilities, np.exp(LOG_FLOOR)))

    def _estimator(self, entry: Any) -> Any:
        """Unfitted and seeded. One that is given by name is aimed at the metric."""
        if not isinstance(entry, str):
            estimator = clone(entry)
        elif self.metric == "rmse" and entry in METHODS:
            estimator = DBNRegressor(method=entry)
        elif self.metric == "rmse":
            return BaselineRegressor(entry, random_state=self.seed)
        elif entry in METHODS:
            weights = "balanced" if self.metric == "balanced_error" else None
            estimator = DBNClassifier(method=entry, class_weight=weights, costs=self.costs)
        else:
            return BaselineClassifier(entry, self.metric, self.costs, random_state=self.seed)
        unseeded = [
            key for key, value in _named(estimator, "random_state").items() if value is None
        ]
        return estimator.set_params(**dict.fromkeys(unseeded, self.seed))

    def _fitted(self, name: str, estimator: Any, rows: Array) -> Any:
        X = _safe_indexing(self.X, rows)
        y: Any = self.classes[self.labels[rows]]
        if self.is_categorical and self.metric != "rmse":
            y = pd.Categorical(y)
        groups = None if self.groups is None else self.groups[rows]
        try:
            return _fit(estimator, X, y, self.unlabelled, groups)
        except ValueError as error:
            raise BeliefboxError(f"{name}: {error}{self._advice_on_text(estimator)}") from error

    def _advice_on_text(self, estimator: Any) -> str:
        is_ours = isinstance(
            estimator, DBNClassifier | DBNRegressor | BaselineClassifier | BaselineRegressor
        )
        if is_ours or not isinstance(table := as_pandas(self.X), pd.DataFrame):
            return ""
        text = table.select_dtypes(exclude=["number", "bool"]).columns
        advice = "It gets X as it is, so encode that in a Pipeline, or name a baseline in its place"
        return f". The column {text[0]!r} holds text. {advice}" if len(text) else ""


def takes_unlabelled(entry: Any) -> bool:
    if isinstance(entry, Pipeline):
        return takes_unlabelled(entry[-1])
    return entry in METHODS if isinstance(entry, str) else has_fit_parameter(entry, "X_unlabeled")


def _fit(estimator: Any, X: Any, y: Any, unlabelled: Any, groups: Array | None) -> Any:
    """A pipeline's earlier steps transform the unlabelled rows too."""
    if isinstance(estimator, Pipeline) and takes_unlabelled(estimator):
        if len(estimator) > 1:
            X = (steps := estimator[:-1]).fit_transform(X, y)
            unlabelled = None if unlabelled is None else steps.transform(unlabelled)
            estimator.steps[:-1] = steps.steps
        _fit(estimator[-1], X, y, unlabelled, groups)
        return estimator
    further = {"X_unlabeled": unlabelled, "groups": groups}
    taken = {k: v for k, v in further.items() if v is not None and has_fit_parameter(estimator, k)}
    return estimator.fit(X, y, **taken)


def _named(estimator: Any, name: str) -> dict[str, Any]:
    """The parameters of this name, those of inner estimators too."""
    return {k: v for k, v in estimator.get_params().items() if k.split("__")[-1] == name}
