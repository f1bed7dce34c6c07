"""DBNClassifier."""

from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_consistent_length, column_or_1d

from beliefbox.core import limits
from beliefbox.core.data import Array, Data, balanced_weights
from beliefbox.core.errors import BeliefboxError
from beliefbox.core.metrics import Costs, MetricName, rank
from beliefbox.core.settings import MethodSettings, Positive, Settings, Share
from beliefbox.core.units import VISIBLE_UNITS, StackUnits
from beliefbox.estimators.base import DBNEstimator, checked, warn_of
from beliefbox.inputs.column_fitting import fit_preprocessing
from beliefbox.inputs.splitting import are_few_patterns, hold_out, identical_rows, with_stand_ins
from beliefbox.methods import METHODS, PRETRAINED, lineage, safe_mu, settings_read_by
from beliefbox.trained.model import Model
from beliefbox.training.health import layer_warnings, majority_warnings
from beliefbox.training.phases import Setup, phases_of


class _Choices(Settings):
    validation_fraction: Share
    metric: Literal["error", "balanced_error", "log_loss"]
    class_weight: Literal["balanced"] | dict[Any, Positive] | None


class DBNClassifier(ClassifierMixin, DBNEstimator):  # type: ignore[misc]
    """A deep belief network classifier, trained by any method of `beliefbox.methods.METHODS`.

    `fit` trains all that the method builds on, and keeps the epoch with the best `metric` on
    `validation_fraction` of the rows. docs/api.md describes every argument.

    After `fit`: `classes_`, `model_`, and `history_`, which has each phase's metrics by epoch.
    """

    def __init__(
        self,
        hidden_layer_sizes: Sequence[int] = (256,),
        *,
        method: str = "dbn-ffn",
        pretrain_epochs: int = 30,
        epochs: int = 60,
        batch_size: int = 50,
        learning_rate: float = 0.5,
        pretrain_learning_rate: float = 0.05,
        schedule: str = "linear",
        delta: float = 0.01,
        rho: float = 0.01,
        mu: float | None = None,
        momentum: float = 0.0,
        weight_decay: float = 0.0,
        dropout: float = 0.0,
        input_dropout: float = 0.0,
        max_norm: float | None = None,
        from_pretrained: bool = False,
        patience: int | None = None,
        gibbs_steps: int = 1,
        persistent: bool = False,
        mean_field: bool = True,
        validation_fraction: float = 0.1,
        metric: str = "error",
        class_weight: str | dict[Any, float] | None = None,
        scaling: str = "auto",
        visible_units: str = "auto",
        xla: bool | None = None,
        random_state: Any = None,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.method = method
        self.pretrain_epochs = pretrain_epochs
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.pretrain_learning_rate = pretrain_learning_rate
        self.schedule = schedule
        self.delta = delta
        self.rho = rho
        self.mu = mu
        self.momentum = momentum
        self.weight_decay = weight_decay
        self.dropout = dropout
        self.input_dropout = input_dropout
        self.max_norm = max_norm
        self.from_pretrained = from_pretrained
        self.patience = patience
        self.gibbs_steps = gibbs_steps
        self.persistent = persistent
        self.mean_field = mean_field
        self.validation_fraction = validation_fraction
        self.metric = metric
        self.class_weight = class_weight
        self.scaling = scaling
        self.visible_units = visible_units
        self.xla = xla
        self.random_state = random_state

    def fit(self, X: Any, y: Any, X_unlabeled: Any = None) -> Self:
        """Rows of `X_unlabeled` feed pretraining and the generative terms of dbn-loss and bl."""
        if self.method not in METHODS:
            raise BeliefboxError(f"method: {self.method!r} is not one of {', '.join(METHODS)}")
        arguments, shape = self.get_params(), self._shape()
        choices = checked(_Choices, **{name: arguments[name] for name in _Choices.model_fields})
        own = (arguments.keys() & MethodSettings.model_fields) - {"mu" if self.mu is None else ""}
        settings = checked(MethodSettings, **{name: arguments[name] for name in own})
        pretrain, encoding = self._pretrain_settings(), self._encoding()

        table = self._table(X, reset=True)
        classes, labels = _class_numbers(y)
        check_consistent_length(table, labels)
        training, validation = _split(
            table, labels, choices.validation_fraction, shape.random_state
        )
        seen = table.iloc[training]
        if X_unlabeled is not None and len(X_unlabeled):
            parts = (seen, self._table(X_unlabeled, reset=False))
            # X alone decides which columns are categories.
            text = dict.fromkeys(table.select_dtypes(exclude=["number", "bool"]), object)
            numbers = {name: float for name in table.columns if name not in text}
            seen = pd.concat([part.astype(text | numbers) for part in parts])
        preprocessing = fit_preprocessing(seen, encoding)
        data = Data(
            preprocessing.transform(seen),
            labels[training],
            preprocessing.transform(table.iloc[validation]),
            labels[validation],
            _row_weights(choices.class_weight, classes, labels[training]),
        )

        gaussian, seed = preprocessing.visible_units == "gaussian", shape.random_state
        layers = tuple(shape.hidden_layer_sizes)
        if self.mu is None:
            mu = safe_mu(preprocessing.width, layers[0], gaussian)
            settings = settings.model_copy(update={"mu": mu})
        metric, costs = _ranking(choices.metric, data, len(classes))
        units = StackUnits(VISIBLE_UNITS[preprocessing.visible_units])
        setup = Setup(layers, len(classes), units, seed, metric, costs, shape.xla)
        phases = [
            phase
            for name in lineage(self.method, settings.from_pretrained)
            for phase in phases_of(setup, name, pretrain if name == PRETRAINED else settings)
        ]
        self.history_ = {}
        parameters = self._train(phases, data, {})
        stored = settings.as_json(include=settings_read_by(self.method))
        self.model_ = Model(parameters, preprocessing, classes.tolist(), self.method, seed, stored)
        self.classes_ = classes
        best = min(self.history_[self.method], key=lambda row: rank(row, metric))
        warn_of(layer_warnings(self.model_, data) + majority_warnings(best, data, metric))
        return self

    def predict_proba(self, X: Any) -> Array:
        table = self._fitted_table(X)
        return self.model_.predict_proba(table)

    def predict(self, X: Any) -> Array:
        winners = self.predict_proba(X).argmax(axis=1)
        predictions: Array = self.classes_[winners]
        return predictions

    def _adopt(self, model: Model, origin: object = None) -> None:
        if not model.has_head:
            raise BeliefboxError(f"{origin}: is a pretrained stack. Load it with DBNTransformer")
        self.model_, self.classes_ = model, np.array(model.classes)

    def _arguments_from(self, model: Model) -> dict[str, Any]:
        return {**model.settings, **super()._arguments_from(model), "method": model.method}


def _split(table: pd.DataFrame, labels: Array, fraction: float, seed: int) -> tuple[Array, Array]:
    rows = np.arange(len(table))
    if not fraction:
        return rows, rows[:0]
    groups = identical_rows(table)
    # These rows only choose an epoch, which is not worth never learning some of the patterns.
    groups = rows if are_few_patterns(groups) else groups
    held = hold_out(labels, groups, fraction, np.random.default_rng(seed))
    return rows[~held], with_stand_ins(labels, rows[~held], rows[held]) if held.any() else rows[:0]


def _class_numbers(y: Any) -> tuple[Array, Array]:
    if y is None:
        raise BeliefboxError("DBNClassifier requires y to be passed, but the target y is None")
    y = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)
    check_classification_targets(y)
    classes, labels = np.unique(y, return_inverse=True)
    if len(classes) < 2:
        raise BeliefboxError("y holds only one class, and a classifier needs at least two")
    limits.check_limit("y", len(classes), "classes", limits.MAX_CLASSES)
    return classes, labels.astype(np.int32)


def _ranking(metric: MetricName, data: Data, classes: int) -> tuple[MetricName, Costs | None]:
    """Errors weigh as they do in the loss, or the best epoch would ignore the class weights."""
    if metric != "error" or data.row_weights is None:
        return metric, None
    weights = np.ones(classes)
    weights[data.labels] = data.row_weights
    return "cost", (weights[:, None] * (1 - np.eye(classes))).tolist()


def _row_weights(
    wanted: str | dict[Any, float] | None, classes: Array, labels: Array
) -> Array | None:
    if not isinstance(wanted, dict):
        return balanced_weights(labels) if wanted else None
    weights: Array = compute_class_weight(wanted, classes=classes, y=classes[labels])[labels]
    return np.asarray(weights / weights.mean(), np.float32)
