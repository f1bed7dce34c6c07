"""DBNClassifier."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_consistent_length

from beliefbox.core.data import Array, Data
from beliefbox.core.decision import Decision, undoing_weights
from beliefbox.core.errors import BeliefboxError
from beliefbox.core.metrics import rank
from beliefbox.core.units import HIDDEN_UNITS, StackUnits
from beliefbox.estimators.arguments import Choices, Resolved, resolve
from beliefbox.estimators.base import DBNEstimator, warn_of
from beliefbox.estimators.labels import (
    CALIBRATION_FRACTION,
    class_numbers,
    class_row_weights,
    ranking,
    sample_weights,
    split_rows,
)
from beliefbox.inputs.column_fitting import fit_preprocessing
from beliefbox.methods import METHODS, PRETRAINED, safe_mu, settings_read_by
from beliefbox.trained.calibration import calibrate, held_out_evidence
from beliefbox.trained.forward import log_probabilities
from beliefbox.trained.model import Model
from beliefbox.trained.novelty import fit_profile
from beliefbox.training.health import layer_warnings, majority_warnings
from beliefbox.training.phases import Phase, Setup, phases_of

_SKIPPED_STEPS = (
    "X_unlabeled is on another scale than X. A Pipeline does not pass it through its earlier "
    'steps unless it has transform_input=["X_unlabeled"], so transform it as X was or, to use it '
    "as it is, set check_inputs=False"
)
# Up to format version 2, giving one of these chose SGD.
_ONCE_OF_SGD = ("learning_rate", "pretrain_learning_rate", "momentum", "weight_decay")


class DBNClassifier(ClassifierMixin, DBNEstimator):  # type: ignore[misc]
    """A deep belief network classifier.

    A stack of restricted Boltzmann machines (RBMs) first learns the inputs without labels. It is
    then trained as a feed-forward network under a softmax head. X may be an array or a data frame,
    with gaps, text columns and unscaled numbers.

    An argument that is None takes its value from a recipe. The default one suits a table of X's
    shape, and uses Adam, rectified units and ramps. With `optimiser="sgd"` it is the paper's:
    plain SGD on sigmoid units. Two values below are the default recipe's and then the paper's.

    Parameters
    ----------
    hidden_layer_sizes : sequence of int
        The units of each RBM. (128, 128); (256,).
    method : str, default="dbn-ffn"
        "dbn-ffn" pretrains and then fine-tunes. "ffn-dbn" and "el-dbn" stay in a box around the
        pretrained weights, and "ffn-dbnopt" and "el-dbnopt" around the fine-tuned ones. "dbn-loss"
        and "bl" add a generative term. "ffn" and "dbn-ffn-longer" are controls. Or a name given to
        `beliefbox.methods.register`. What a method starts from is trained first.
    method_settings : dict
        A registered method's own settings, by name.
    optimiser : {"adam", "sgd"}
    hidden_units : {"rectified", "sigmoid"}
    pretrain_epochs : int
        Passes over the rows for each RBM. By a count of updates; 30.
    epochs : int
        Passes over the labelled rows. By a count of updates; 60.
    updates_per_epoch : int
        Makes an epoch this many steps, and not one pass.
    batch_size : int
        64; 50.
    learning_rate : float
        In the first epoch. About 0.005; 0.5.
    pretrain_learning_rate : float
        About 0.001; 0.05, of which a Gaussian first layer takes a tenth.
    schedule : {"linear", "constant", "cosine", "inverse", "rising"}
        How the learning rate changes. "linear" in both.
    delta : float
        The half-width of a boxed method's box.
    relative_delta : float
        In place of `delta`: a share of how far the weights travel without a box.
    rho : float
        The weight of the generative loss in "dbn-loss". 0.01.
    mu : float
        The weight of the penalty in "bl". 1e-5; by the first layer's size.
    momentum : float
        Of SGD after pretraining. Off.
    weight_decay : float
        An L2 penalty on the weights after pretraining. Off.
    dropout, input_dropout : float
        The shares of hidden units and of inputs that are dropped. 0.3 and 0; both 0.
    label_smoothing : float
        The share of each label that is spread over all the classes. 0.1; 0.
    self_training : float
        The weight of learning the network's own answers to `X_unlabeled`, under dropout. Off.
    max_norm : float
        The greatest length of a hidden unit's incoming weights. Off.
    from_pretrained : bool, default=False
        Start "dbn-loss" or "bl" from pretrained weights, and not from random ones.
    patience : int
        Stop after this many epochs without a better validation score. Off.
    gibbs_steps : int, default=1
        The k of contrastive divergence, CD-k.
    persistent : bool, default=False
        Carry the Gibbs chains on from step to step.
    mean_field : bool, default=True
        Reconstruct the inputs with means, and not samples.
    validation_fraction : float
        Held out to choose the best epoch. With 0 the last is kept. 0, or 0.1 with `patience` or
        another `metric`; 0.1.
    metric : {"error", "balanced_error", "log_loss"}, default="error"
        What chooses that epoch.
    class_weight : "balanced" or dict
        Weighs the classes in the loss and in the answers.
    costs : array of shape (classes, classes)
        True classes are rows, in the order of `classes_`. `predict` gives the cheapest class.
    calibrate : bool
        Calibrate the probabilities on held-out rows. Without validation rows this trains a second
        network, which nearly doubles the time. True; False.
    scaling : {"standard", "centred", "minmax", "global", "none", "auto"}
        Of the columns of numbers. "standard"; "auto".
    visible_units : {"gaussian", "binary", "auto"}
        "gaussian"; "auto".
    variance : {"learned", "fixed"}
        Of Gaussian visible units.
    ramps : int
        The most extra inputs that a column of numbers gets, one for each quantile bin. By size; 0.
    check_inputs : bool, default=True
        Refuse a batch of rows in which a column is lost, or has plainly changed its units.
    xla : bool
        Compile with XLA. By the size of the job.
    random_state : int or RandomState
        A number makes `fit` repeatable.

    Attributes
    ----------
    classes_ : array of shape (classes,)
    model_ : beliefbox.Model
        What `save` writes. It predicts without TensorFlow.
    history_ : dict
        Each phase's metrics by epoch, under "rbm.0", "dbn-ffn" and so on.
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

    def __init__(
        self,
        hidden_layer_sizes: Sequence[int] | None = None,
        *,
        method: str = "dbn-ffn",
        method_settings: dict[str, Any] | None = None,
        optimiser: str | None = None,
        hidden_units: str | None = None,
        pretrain_epochs: int | None = None,
        epochs: int | None = None,
        updates_per_epoch: int | None = None,
        batch_size: int | None = None,
        learning_rate: float | None = None,
        pretrain_learning_rate: float | None = None,
        schedule: str | None = None,
        delta: float | None = None,
        relative_delta: float | None = None,
        rho: float | None = None,
        mu: float | None = None,
        momentum: float | None = None,
        weight_decay: float | None = None,
        dropout: float | None = None,
        input_dropout: float = 0.0,
        label_smoothing: float | None = None,
        self_training: float | None = None,
        max_norm: float | None = None,
        from_pretrained: bool = False,
        patience: int | None = None,
        gibbs_steps: int = 1,
        persistent: bool = False,
        mean_field: bool = True,
        validation_fraction: float | None = None,
        metric: str = "error",
        class_weight: str | dict[Any, float] | None = None,
        costs: Any = None,
        calibrate: bool | None = None,
        scaling: str | None = None,
        visible_units: str | None = None,
        variance: str | None = None,
        ramps: int | None = None,
        check_inputs: bool = True,
        xla: bool | None = None,
        random_state: Any = None,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.method = method
        self.method_settings = method_settings
        self.optimiser = optimiser
        self.hidden_units = hidden_units
        self.pretrain_epochs = pretrain_epochs
        self.epochs = epochs
        self.updates_per_epoch = updates_per_epoch
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.pretrain_learning_rate = pretrain_learning_rate
        self.schedule = schedule
        self.delta = delta
        self.relative_delta = relative_delta
        self.rho = rho
        self.mu = mu
        self.momentum = momentum
        self.weight_decay = weight_decay
        self.dropout = dropout
        self.input_dropout = input_dropout
        self.label_smoothing = label_smoothing
        self.self_training = self_training
        self.max_norm = max_norm
        self.from_pretrained = from_pretrained
        self.patience = patience
        self.gibbs_steps = gibbs_steps
        self.persistent = persistent
        self.mean_field = mean_field
        self.validation_fraction = validation_fraction
        self.metric = metric
        self.class_weight = class_weight
        self.costs = costs
        self.calibrate = calibrate
        self.scaling = scaling
        self.visible_units = visible_units
        self.variance = variance
        self.ramps = ramps
        self.check_inputs = check_inputs
        self.xla = xla
        self.random_state = random_state

    def fit(
        self, X: Any, y: Any, X_unlabeled: Any = None, sample_weight: Any = None, groups: Any = None
    ) -> Self:
        """Rows of `X_unlabeled` feed pretraining, self-training and the generative terms.

        A `sample_weight` says how many rows each stands for, so the probabilities follow it.
        Rows with the same value of `groups` stay on one side when rows are held out. By default,
        an identifier column of X that repeats gives the groups.
        """
        if self.method not in METHODS:
            raise BeliefboxError(f"method: {self.method!r} is not one of {', '.join(METHODS)}")
        shape, given = self._shape(), self._table(X, reset=True)
        table = self._inputs(given)
        classes, labels = class_numbers(y)
        check_consistent_length(table, labels, groups)
        groups = _group_numbers(groups, given.drop(columns=table.columns))
        counts = None if sample_weight is None else sample_weights(sample_weight, len(labels))
        if counts is not None:
            groups = None if groups is None else groups[counts > 0]
            table, labels, counts = table[counts > 0], labels[counts > 0], counts[counts > 0]
        costs = None if self.costs is None else np.asarray(self.costs).tolist()
        arguments = self.get_params() | {"costs": costs}
        plan = resolve(arguments, shape.hidden_layer_sizes, table.shape)
        choices, seed = plan.choices, shape.random_state

        training, validation = split_rows(table, labels, choices.validation_fraction, seed, groups)
        seen = self._with_unlabelled(table.iloc[training], X_unlabeled)
        preprocessing = fit_preprocessing(seen, plan.encoding)
        data = Data(
            preprocessing.transform(seen),
            labels[training],
            preprocessing.transform(table.iloc[validation]),
            labels[validation],
            class_row_weights(choices.class_weight, classes, labels[training]),
        )
        decision = _decision(choices, data, len(classes))
        metric, ranked_by = ranking(choices.metric, data, len(classes))
        if counts is not None:
            weights = counts[training] * (1 if data.row_weights is None else data.row_weights)
            data = replace(data, row_weights=np.asarray(weights / weights.mean(), np.float32))
        if choices.costs and choices.metric == "error":
            metric, ranked_by = "cost", choices.costs

        if self.mu is None and choices.optimiser == "sgd" and self.method == "bl":
            gaussian = preprocessing.visible_units == "gaussian"
            plan = plan.with_mu(safe_mu(preprocessing.width, plan.layers[0], gaussian))
        units = StackUnits(preprocessing.units, HIDDEN_UNITS[choices.hidden_units])
        setup = Setup(tuple(plan.layers), len(classes), units, seed, metric, ranked_by, shape.xla)
        setup = replace(
            setup,
            learned_variance=choices.variance == "learned",
            decision=decision if choices.costs else None,
        )
        self.history_ = {}
        pretraining, supervised = _phases(setup, plan)
        stack = self._train(pretraining, data, {}) if pretraining else {}
        evidence = fit_profile(seen, preprocessing)
        if choices.calibrate and not len(validation):
            # A rehearsal on most of the rows shows how far the final network can be believed.
            kept, validation = split_rows(table, labels, CALIBRATION_FRACTION, seed, groups)
            held, earlier = data.inputs[validation], dict(self.history_)
            rehearsed = self._train(supervised, _only(kept, data), stack) if len(held) else {}
            self.history_ = earlier
            parameters = self._train(supervised, data, stack)
        else:
            held = data.validation_inputs
            rehearsed = parameters = self._train(supervised, data, stack)
        if choices.calibrate and len(held):
            logs, truth = log_probabilities(rehearsed, units, held), labels[validation]
            decision = calibrate(
                decision, logs, truth, None if counts is None else counts[validation]
            )
            evidence |= held_out_evidence(decision.calibrated(logs), truth)

        stored = plan.phases[self.method].as_json(include=settings_read_by(self.method))
        about = (self.method, seed, stored, choices.hidden_units, decision)
        self.model_ = Model(parameters, preprocessing, classes.tolist(), *about, evidence=evidence)
        self.classes_ = classes
        history = self.history_[self.method]
        kept_row = (
            min(history, key=lambda row: rank(row, metric))
            if len(data.validation_labels)
            else history[-1]
        )
        warn_of(layer_warnings(self.model_, data) + majority_warnings(kept_row, data, metric))
        return self

    def predict_proba(self, X: Any) -> Array:
        """A row for each of X, and a column for each of `classes_`."""
        table = self._checked_table(X)
        return self.model_.predict_proba(table, check_inputs=False)

    def predict(self, X: Any) -> Array:
        """The likeliest class, or the cheapest under `costs`, `class_weight` or a threshold."""
        probabilities = self.predict_proba(X)
        predictions: Array = self.classes_[self.model_.decision.decide(probabilities)]
        return predictions

    def novelty(self, X: Any) -> Array:
        """For each row, the share of the training rows that are less strange than it is."""
        table = self._fitted_table(X)
        return self.model_.novelty(table)

    def unusual(self, X: Any) -> Array:
        """Marks each row with a value unlike those of training, where a prediction is a guess."""
        table = self._fitted_table(X)
        return self.model_.unusual(table)

    def __setstate__(self, state: dict[str, Any]) -> None:
        is_old = "check_inputs" not in state and not state.get("optimiser")
        chose_sgd = is_old and any(state.get(name) is not None for name in _ONCE_OF_SGD)
        super().__setstate__(state | {"optimiser": "sgd"} if chose_sgd else state)

    def _with_unlabelled(self, table: pd.DataFrame, X_unlabeled: Any) -> pd.DataFrame:
        if X_unlabeled is None or not len(X_unlabeled):
            return table
        # X alone decides which columns are categories.
        text = dict.fromkeys(table.select_dtypes(exclude=["number", "bool"]), object)
        numbers = {name: float for name in table.columns if name not in text}
        parts = (table, self._table(X_unlabeled, reset=False)[table.columns])
        labelled, unlabelled = (part.astype(text | numbers) for part in parts)
        if self.check_inputs and _on_other_scales(labelled[[*numbers]], unlabelled[[*numbers]]):
            raise BeliefboxError(_SKIPPED_STEPS)
        return pd.concat([labelled, unlabelled])

    def _adopt(self, model: Model, origin: object = None) -> None:
        if not model.has_head:
            raise BeliefboxError(f"{origin}: is a pretrained stack. Load it with DBNTransformer")
        self.model_, self.classes_ = model, np.array(model.classes)

    def _arguments_from(self, model: Model) -> dict[str, Any]:
        own = {"method": model.method, "hidden_units": model.hidden_units}
        own |= {"metric": "error"} if model.settings.get("metric") == "cost" else {}
        stored = {"optimiser": "sgd", **model.settings, "costs": model.decision.costs}
        return (
            stored
            | dict(model.settings.get("arguments", {}))
            | super()._arguments_from(model)
            | own
        )


def _group_numbers(given: Any, identifiers: pd.DataFrame) -> Array | None:
    """A row without a value is a group of its own."""
    repeating = (cells for _, cells in identifiers.items() if 2 * cells.nunique() <= len(cells))
    if (values := next(repeating, None) if given is None else pd.Series(np.ravel(given))) is None:
        return None
    codes = values.factorize()[0]
    return np.where(codes < 0, -1 - np.arange(len(codes)), codes)


def _on_other_scales(labelled: pd.DataFrame, unlabelled: pd.DataFrame) -> bool:
    """Whether, in many columns that vary, the two have ranges far apart or of other sizes."""
    if labelled.empty:
        return False
    low, high = labelled.min(), labelled.max()
    varying, (least, middle, most) = high > low, unlabelled.quantile([0.1, 0.5, 0.9]).to_numpy()
    apart = (middle < low) | (middle > high) | (most - least > 3 * (high - low))
    return bool(len(labelled) >= 10 and varying.any() and apart[varying].mean() >= 0.25)


def _decision(choices: Choices, data: Data, classes: int) -> Decision:
    """Without calibration or costs, class weights stay in the probabilities, as SGD leaves them."""
    if not (choices.calibrate or choices.costs):
        return Decision()
    decision = undoing_weights(data.labels, data.row_weights, classes)
    decision = decision.model_copy(update={"costs": choices.costs})
    if not decision.suits(classes):
        raise BeliefboxError(f"costs: needs a row and a column for each of the {classes} classes")
    return decision


def _phases(setup: Setup, plan: Resolved) -> tuple[list[Phase], list[Phase]]:
    """Those of pretraining, and those that read the labels."""
    phases = [phase for name, own in plan.phases.items() for phase in phases_of(setup, name, own)]
    count = sum(phase.name == PRETRAINED for phase in phases)
    return phases[:count], phases[count:]


def _only(rows: Array, data: Data) -> Data:
    """Those labelled rows, and the unlabelled ones."""
    inputs = np.concatenate([data.inputs[rows], data.inputs[len(data.labels) :]])
    weights = None if data.row_weights is None else data.row_weights[rows]
    return replace(data, inputs=inputs, labels=data.labels[rows], row_weights=weights)
