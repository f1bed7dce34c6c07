"""DBNClassifier."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from beliefbox.core.data import Array
from beliefbox.core.errors import BeliefboxError
from beliefbox.estimators.arguments import with_parameters
from beliefbox.estimators.base import SupervisedEstimator, defaults_of
from beliefbox.estimators.frames import class_numbers, labelled_rows
from beliefbox.inputs.images import LABEL, ImageFormat, as_pictures, is_array_of_images
from beliefbox.inputs.preprocessing import TableReading
from beliefbox.inputs.spelling import match_spellings
from beliefbox.methods import REFERENCE
from beliefbox.trained.model import Model

# Up to format version 2, giving one of these chose SGD.
_ONCE_OF_SGD = ("learning_rate", "pretrain_learning_rate", "momentum", "weight_decay")


@with_parameters(defaults_of("classes"))
@dataclass(repr=False, eq=False)
class DBNClassifier(ClassifierMixin, SupervisedEstimator):  # type: ignore[misc]
    """A deep belief network classifier.

    The network first learns the inputs without labels, by predicting hidden columns. It is then
    trained to give the class, and several such networks are averaged. X may be an array, a sparse
    matrix or a data frame, with missing values, text columns and unscaled numbers. An array of
    (images, height, width), with or without colours, gets the recipe for images.

    An argument that is None takes the default recipe's value, which is shown below for a small
    table. A larger or wider table gets more updates or units. If you give `epochs`, an epoch is
    one pass over the rows. If you give `validation_fraction`, there is one network, which holds out
    that share of the rows. `optimiser="sgd"` selects the paper's recipe instead: restricted
    Boltzmann machines with sigmoid units.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    classes_ : array of shape (classes,)
    model_ : beliefbox.Model
        What `save` writes. It predicts without TensorFlow.
    history_ : dict
        Each phase's metrics by epoch, under "pretrained", "dbn-ffn" and so on.
    n_features_in_ : int
    feature_names_in_ : array of str
        If X was a data frame with named columns.

    See Also
    --------
    compare : Whether one classifier really beats another.
    DBNTransformer : The pretrained stack alone.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from beliefbox import DBNClassifier
    >>> X, y = load_wine(return_X_y=True, as_frame=True)
    >>> classifier = DBNClassifier(random_state=0).fit(X[::2], y[::2])
    >>> classifier.score(X[1::2], y[1::2]) > 0.9
    True
    >>> classifier.predict_proba(X[:5]).shape
    (5, 3)
    """

    hidden_layer_sizes: Sequence[int] | None = None
    _: KW_ONLY
    method: str = REFERENCE
    method_settings: dict[str, Any] | None = None
    optimiser: str | None = None
    hidden_units: str | None = None
    pretrain_epochs: int | None = None
    epochs: int | None = None
    updates_per_epoch: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    pretrain_learning_rate: float | None = None
    schedule: str | None = None
    delta: float | None = None
    relative_delta: float | None = None
    rho: float | None = None
    mu: float | None = None
    momentum: float | None = None
    weight_decay: float | None = None
    dropout: float | None = None
    input_dropout: float | None = None
    label_smoothing: float | None = None
    self_training: float | None = None
    masked_loss: float | None = None
    column_dropout: float | None = None
    networks: int | None = None
    max_norm: float | None = None
    from_pretrained: bool | None = None
    patience: int | None = None
    gibbs_steps: int | None = None
    persistent: bool | None = None
    mean_field: bool | None = None
    validation_fraction: float | None = None
    metric: str | None = None
    class_weight: str | dict[Any, float] | None = None
    costs: Any = None
    calibrate: bool | None = None
    scaling: str | None = None
    visible_units: str | None = None
    variance: str | None = None
    ramps: int | None = None
    check_inputs: bool = True
    xla: bool | None = None
    n_jobs: int | None = None
    random_state: Any = None
    verbose: bool = False

    def fit(
        self, X: Any, y: Any, X_unlabeled: Any = None, sample_weight: Any = None, groups: Any = None
    ) -> Self:
        """Rows of `X_unlabeled` feed pretraining, self-training and the generative terms.

        A `sample_weight` says how many rows each stands for, so the probabilities follow it.
        Rows with the same value of `groups` stay on one side when rows are held out. By default,
        an identifier column of X that repeats gives the groups.
        """
        self.__dict__.pop("model_", None)
        images = None
        if is_array_of_images(X):
            images = ImageFormat.of(as_pictures(X))
            X = images.table(X)
        table = self._table(X, reset=True)
        inputs = self._names() if images else self._inputs(table)
        classes, labels = class_numbers(y)
        rows = labelled_rows(table, inputs, classes, labels, groups, sample_weight)
        if images:
            rows = replace(rows, reading=TableReading(label=LABEL, images=images))
            X_unlabeled = None if X_unlabeled is None else images.table(X_unlabeled)
        self.classes_ = classes
        return self._fit(rows, X_unlabeled)

    def predict_proba(self, X: Any) -> Array:
        """A row for each of X, and a column for each of `classes_`."""
        table = self._checked_table(X)
        return self.model_.predict_proba(table, check_inputs=False)

    def predict_log_proba(self, X: Any) -> Array:
        """The natural logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(self.predict_proba(X)))

    def predict(self, X: Any) -> Array:
        """The likeliest class, or the cheapest under `costs`, `class_weight` or a threshold."""
        probabilities = self.predict_proba(X)
        predictions: Array = self.classes_[self.model_.decision.decide(probabilities)]
        return predictions

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the rows that get their class, in whichever letter case `y` has it."""
        check_is_fitted(self)
        if pd.api.types.infer_dtype(labels := np.ravel(y)) == "string":
            matches = match_spellings(labels, list(map(str, self.classes_)))
            y = [match or label for match, label in zip(matches, labels, strict=True)]
        return float(super().score(X, y, sample_weight))

    def __setstate__(self, state: dict[str, Any]) -> None:
        is_old = "check_inputs" not in state and not state.get("optimiser")
        chose_sgd = is_old and any(state.get(name) is not None for name in _ONCE_OF_SGD)
        super().__setstate__(state | {"optimiser": "sgd"} if chose_sgd else state)

    def _adopt(self, model: Model, origin: object = None) -> None:
        if not model.has_head:
            raise BeliefboxError(f"{origin}: is a pretrained stack. Load it with DBNTransformer")
        if model.target:
            raise BeliefboxError(f"{origin}: predicts a number. Load it with DBNRegressor")
        self.model_, self.classes_ = model, np.array(model.classes)
