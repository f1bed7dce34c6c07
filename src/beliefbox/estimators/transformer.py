"""DBNTransformer."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_array, check_is_fitted

from beliefbox.core.data import Array, Data, chunks
from beliefbox.core.decision import Decision
from beliefbox.core.errors import BeliefboxError
from beliefbox.core.rbm import downward, free_energy, rbm_tensors
from beliefbox.core.runtime import one_thread
from beliefbox.core.settings import Encoding, PretrainSettings
from beliefbox.estimators.arguments import (
    checked,
    own_arguments,
    pretraining_of,
    seed_of,
    with_parameters,
)
from beliefbox.estimators.base import DBNEstimator, warn_of
from beliefbox.estimators.frames import unlabelled_rows
from beliefbox.estimators.runner import epoch_bar, in_threads, run_phases
from beliefbox.inputs.column_fitting import fit_preprocessing
from beliefbox.inputs.columns import as_numbers
from beliefbox.methods import PRETRAINED
from beliefbox.trained import generation
from beliefbox.trained.generation import FittedRBM
from beliefbox.trained.model import Model
from beliefbox.trained.novelty import missing_value_costs, missing_values_in
from beliefbox.training.health import layer_warnings
from beliefbox.training.phases import Setup, phases_of
from beliefbox.training.recipes import sgd_recipe

_PAPER = sgd_recipe()
_FEWEST_FIRST_ROWS, _ENOUGH_ROWS = 10, 100
_GIBBS_STEPS = 1000


@with_parameters({})
@dataclass(repr=False, eq=False)
class DBNTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, DBNEstimator):  # type: ignore[misc]
    """A stack of restricted Boltzmann machines (RBMs), whose top hidden layer gives the features.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    model_ : beliefbox.Model
        What `save` writes.
    rbms_ : list
        Each RBM, lowest first. The first one takes preprocessed inputs.
    history_ : dict
        Each layer's metrics by epoch, under "rbm.0" and so on.
    """

    hidden_layer_sizes: Sequence[int] = tuple(_PAPER.layers)
    _: KW_ONLY
    pretrain_epochs: int = _PAPER.pretrain.epochs
    pretrain_learning_rate: float = _PAPER.pretrain.learning_rate
    batch_size: int = _PAPER.pretrain.batch_size
    gibbs_steps: int = _PAPER.pretrain.gibbs_steps
    persistent: bool = _PAPER.pretrain.persistent
    mean_field: bool = _PAPER.pretrain.mean_field
    scaling: str = _PAPER.encoding.scaling
    visible_units: str = _PAPER.encoding.visible_units
    check_inputs: bool = True
    xla: bool | None = None
    n_jobs: int | None = None
    random_state: Any = None
    verbose: bool = False

    @property
    def rbms_(self) -> list[FittedRBM]:
        check_is_fitted(self)
        return [FittedRBM(rbm) for rbm in self.model_.rbms]

    def fit(self, X: Any, y: Any = None) -> Self:
        table, settings = self._table(X, reset=True), self._pretrain_settings()
        model, data = self._continue(self._untrained(table), table, settings, calls=0)
        warn_of(layer_warnings(model, data))
        return self

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """One pass over X for each layer. The first call fixes the preprocessing.

        A first call of a few rows cannot, so it then starts afresh until it has seen a hundred.
        """
        first = not hasattr(self, "model_")
        table = self._table(X, reset=first)
        settings = self._pretrain_settings().model_copy(update={"epochs": 1})
        early = self.__dict__.pop("_early_rows", None)
        if first or early is not None:
            table = table if first or early.empty else pd.concat([early, table])
            self._continue(self._untrained(table), table, settings, calls=0)
            if len(table) < (_FEWEST_FIRST_ROWS if first else _ENOUGH_ROWS):
                self._early_rows = table
        else:
            model = _with_wider_ranges(self.model_, self.model_.schema.read_frame(table, "X"))
            self._continue(model, table, settings, model.settings.get("calls", 1))
        return self

    def transform(self, X: Any) -> Array:
        table = self._checked_table(X)
        parts = [table.iloc[chunk] for chunk in chunks(len(table), self.model_.widest)]
        features = partial(self.model_.features, check_inputs=False)
        with one_thread():
            return np.concatenate(in_threads(features, parts, self.n_jobs))

    def inverse_transform(self, X: Any) -> Array:
        """The inputs that top-layer features stand for, in the columns' own units."""
        check_is_fitted(self)
        features = check_array(X, dtype=np.float32)
        if features.shape[1] != self._n_features_out:
            raise BeliefboxError(
                f"X has {features.shape[1]} columns, and the top layer {self._n_features_out} units"
            )
        inputs = downward(self.model_.rbms, features.astype(np.float64))
        return self.model_.preprocessing.inverse_transform(inputs)

    def score_samples(self, X: Any) -> Array:
        """−F(v) of the first RBM: each row's log-likelihood, plus the unknown log Z.

        A missing value is filled with the likeliest one, so it is charged the odds against it.
        """
        table = self._fitted_table(X)
        model, scores = self.model_, np.empty(len(table))
        for chunk in chunks(len(table), max(model.preprocessing.width, model.layers[0])):
            inputs = model.preprocessing.transform(table.iloc[chunk])
            scores[chunk] = -free_energy(model.rbms[0], inputs.astype(np.float64))
        # A model that kept no count of missing values is taken to have seen one in a thousand.
        costs = (model.evidence or {}).get("profile.gap_costs", np.log([1000]))
        charges = missing_values_in(table, model.preprocessing) * (costs + 0.5)
        return np.asarray(scores - charges.sum(axis=1))

    def sample(
        self, n_samples: int = 1, gibbs_steps: int | None = None, random_state: Any = None
    ) -> Array:
        """Rows drawn by Gibbs steps in the top RBM, by default 1,000, and a pass down."""
        check_is_fitted(self)
        if n_samples < 1 or (gibbs_steps is not None and gibbs_steps < 1):
            raise BeliefboxError("n_samples and gibbs_steps must be at least 1")
        if random_state is None:  # one stream, so that each call gives new rows
            random_state = self.__dict__.setdefault(
                "_sampling", check_random_state(self.random_state)
            )
        random = check_random_state(random_state)
        key = random.randint(2**32, size=2, dtype=np.uint32)
        steps = gibbs_steps or _GIBBS_STEPS
        inputs = generation.sample(self.model_, n_samples, steps, np.random.default_rng(key))
        return self.model_.preprocessing.inverse_transform(inputs)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds no rows. If `partial_fit` was still collecting them, it starts again."""
        state = dict(super().__getstate__())
        return state | {"_early_rows": pd.DataFrame()} if "_early_rows" in state else state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    @property
    def _n_features_out(self) -> int:
        return self.model_.layers[-1]

    def _arguments_from(self, model: Model) -> dict[str, Any]:
        stored = model.settings if model.method == PRETRAINED else {}
        prefixed = {f"pretrain_{name}": value for name, value in stored.items()}
        return {**stored, **prefixed, **super()._arguments_from(model)}

    def _pretrain_settings(self) -> PretrainSettings:
        return checked(PretrainSettings, pretraining_of(self.get_params()))

    def _untrained(self, table: pd.DataFrame) -> Model:
        self.history_ = {}
        for name in ("_early_rows", "_sampling"):
            self.__dict__.pop(name, None)
        encoding = checked(Encoding, {"scaling": self.scaling, "visible_units": self.visible_units})
        rows = unlabelled_rows(table, self._inputs(table, numbers_too=False), None)
        table, fitted = rows.table, fit_preprocessing(rows.table, encoding, groups=rows.owners)
        preprocessing = fitted.model_copy(update={"reading": rows.reading})
        evidence = {"profile.gap_costs": missing_value_costs(table, preprocessing)}
        seed = seed_of(self.random_state)
        return Model({}, preprocessing, [], PRETRAINED, seed, evidence=evidence)

    def _continue(
        self, model: Model, table: pd.DataFrame, settings: PretrainSettings, calls: int
    ) -> tuple[Model, Data]:
        table = model.schema.read_frame(table, "X")
        options, inputs = own_arguments(self.get_params()), model.preprocessing.transform(table)
        data = Data.unlabelled(inputs)
        layers = model.layers or tuple(options.hidden_layer_sizes or _PAPER.layers)
        # Each call has randomness of its own.
        setup = Setup(layers, 0, model.units, model.seed + calls * 2**32, xla=self.xla)
        phases = phases_of(setup, PRETRAINED, settings)
        with epoch_bar(phases, self.verbose) as bar:
            parameters, history = run_phases(phases, data, rbm_tensors(model.parameters), bar)
        for name, rows in history.items():
            self.history_.setdefault(name, []).extend(rows)
        stored = settings.as_json() | {"calls": calls + 1}
        self.model_ = replace(
            model,
            parameters=parameters,
            method=PRETRAINED,
            settings=stored,
            decision=Decision(),
            card=None,
            others=(),
            pretrained=None,
        )
        return self.model_, data


def _with_wider_ranges(model: Model, table: pd.DataFrame) -> Model:
    """Drawn rows stay in the training range, which must therefore cover every batch."""
    columns = list(model.preprocessing.columns)
    for place, column in enumerate(columns):
        if column.kind == "number" and (seen := column.seen):
            values = np.append(as_numbers(table[column.name].dropna()), [seen.low, seen.high])
            wider = {"low": float(values.min()), "high": float(values.max())}
            wider["whole"] = seen.whole and not (values % 1).any()
            columns[place] = column.model_copy(update={"seen": seen.model_copy(update=wider)})
    return replace(model, preprocessing=model.preprocessing.model_copy(update={"columns": columns}))
