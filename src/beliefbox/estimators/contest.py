"""One entry of `compare` on one fold: fitting it, and taking its answers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import has_fit_parameter

from beliefbox.core.data import Array, Data, balanced_weights
from beliefbox.core.decision import undoing_weights
from beliefbox.core.errors import BeliefboxError
from beliefbox.core.metrics import Costs, MetricName
from beliefbox.core.units import StackUnits
from beliefbox.estimators.classifier import DBNClassifier
from beliefbox.estimators.labels import split_rows
from beliefbox.inputs.column_fitting import fit_preprocessing
from beliefbox.inputs.encoding import Encoding
from beliefbox.training.baselines import LOG_FLOOR, baseline_answers
from beliefbox.training.phases import Setup

#: Class numbers, and log-probabilities if the metric needs them.
Answers = tuple[Array, Array]

_VALIDATION_FRACTION = 0.1


@dataclass(frozen=True)
class Contest:
    X: Any
    classes: Array
    labels: Array
    unlabelled: Any
    metric: MetricName
    costs: Costs | None
    seed: int

    def classifier(self, method: str) -> DBNClassifier:
        """The default recipe, aimed at the metric. Calibration would double the work."""
        return DBNClassifier(
            method=method,
            class_weight="balanced" if self.metric == "balanced_error" else None,
            costs=self.costs,
            calibrate=None if self.metric in ("log_loss", "cost") else False,
        )

    def fitted(self, name: str, estimator: Any, rows: Array) -> Any:
        own = clone(estimator)
        unseeded = [k for k, v in own.get_params().items() if v is None]
        own.set_params(**{k: self.seed for k in unseeded if k.split("__")[-1] == "random_state"})
        takes_more = self.unlabelled is not None and has_fit_parameter(own, "X_unlabeled")
        more = {"X_unlabeled": self.unlabelled} if takes_more else {}
        try:
            return own.fit(_safe_indexing(self.X, rows), self.classes[self.labels[rows]], **more)
        except ValueError as error:
            raise BeliefboxError(f"{name}: {error}{self._advice_on_text(own)}") from error

    def _advice_on_text(self, estimator: Any) -> str:
        if isinstance(estimator, DBNClassifier) or not isinstance(self.X, pd.DataFrame):
            return ""
        text = self.X.select_dtypes(exclude=["number", "bool"]).columns
        advice = "It gets X as it is, so encode that in a Pipeline, or name a baseline in its place"
        return f". The column {text[0]!r} holds text. {advice}" if len(text) else ""

    def answers(self, name: str, entry: Any, training: Array, tested: Array) -> Answers:
        if isinstance(entry, str):
            return self._of_baseline(entry, training, tested)
        needs_chances = self.metric == "log_loss"
        if needs_chances and not hasattr(entry, "predict_proba"):
            raise BeliefboxError(f"{name}: has no predict_proba, which log_loss needs")
        own, rows = self.fitted(name, entry, training), _safe_indexing(self.X, tested)
        numbers = pd.Index(self.classes)
        chances = np.zeros((len(tested), len(self.classes) * needs_chances))
        if needs_chances:  # a fold may lack a rare class
            chances[:, numbers.get_indexer(own.classes_)] = own.predict_proba(rows)
        if ((given := numbers.get_indexer(own.predict(rows))) < 0).any():
            raise BeliefboxError(f"{name}: predicts values that are no classes of y")
        return given, np.log(np.maximum(chances, np.exp(LOG_FLOOR)))

    def _of_baseline(self, name: str, training: Array, tested: Array) -> Answers:
        table = pd.DataFrame(self.X).rename(columns=str).infer_objects()
        # Logistic regression alone has a setting to choose.
        fraction = _VALIDATION_FRACTION * (name == "logistic-regression")
        parts = split_rows(table.iloc[training], self.labels[training], fraction, self.seed)
        kept, held = (training[each] for each in parts)
        held = held if len(held) else kept
        encode = fit_preprocessing(table.iloc[kept], Encoding()).transform
        labels, classes = self.labels[kept], len(self.classes)
        weights = balanced_weights(labels) if self.metric == "balanced_error" else None
        inputs, validation, asked = (encode(table.iloc[each]) for each in (kept, held, tested))
        rule = undoing_weights(labels, weights, classes).model_copy(update={"costs": self.costs})
        setup = Setup((), classes, StackUnits(), self.seed, self.metric, self.costs, decision=rule)
        data = Data(inputs, labels, validation, self.labels[held], weights)
        logs = rule.calibrated(baseline_answers(name, data, setup, inputs.shape[1], asked)[1])
        return rule.decide(np.exp(logs)), logs
