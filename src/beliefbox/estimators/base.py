"""What the classifier and the transformer share."""

import os
import warnings
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd
from pydantic import ValidationError
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from beliefbox.core import limits
from beliefbox.core.data import Data, Parameters
from beliefbox.core.errors import BeliefboxError, TrainingWarning
from beliefbox.core.memory import check_memory, training_bytes
from beliefbox.core.settings import Layers, Seed, Settings, first_problem
from beliefbox.estimators.sharing import trained
from beliefbox.inputs.identifiers import ADDRESSES, holds_addresses, why_identifier
from beliefbox.inputs.unusual import UnusualCounts
from beliefbox.trained.model import Model
from beliefbox.trained.model_file import load_model, save_model
from beliefbox.training.phases import Phase, Pretraining, Row, Scouting

Checked = TypeVar("Checked", bound=Settings)


class _Shape(Settings):
    hidden_layer_sizes: Layers | None
    random_state: Seed
    xla: bool | None


class DBNEstimator(BaseEstimator):  # type: ignore[misc]
    model_: Model
    history_: dict[str, list[Row]]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file, which `beliefbox predict` and `beliefbox export` read too."""
        check_is_fitted(self)
        arguments = {name: _plain(value) for name, value in self.get_params().items()}
        own = {"estimator": arguments, "named_columns": hasattr(self, "feature_names_in_")}
        if self.n_features_in_ > len(self.model_.preprocessing.columns):
            own["columns"] = self.feature_names_in_.tolist()
        save_model(replace(self.model_, settings=self.model_.settings | own), path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """A fitted estimator from a model file, whether `save` or the pipeline wrote it."""
        model, estimator = load_model(path), cls()
        stored = model.settings.get("estimator") or estimator._arguments_from(model)
        # Up to format version 2, giving a rate chose SGD. Version 1 had nothing else.
        if not stored.get("optimiser") and model.settings.get("optimiser", "sgd") == "sgd":
            stored = stored | {"optimiser": "sgd"}
        # A classifier's None stands for its recipe, and leaves a transformer's default alone.
        arguments = {k: stored[k] for k in estimator.get_params() if stored.get(k) is not None}
        if arguments.get("delta") == "Infinity":
            arguments["delta"] = float("inf")
        for name in ("class_weight", "method_settings"):
            if isinstance(arguments.get(name), list):
                arguments[name] = dict(arguments[name])
        # Layers that were left to the recipe stay so.
        layers = model.layers if stored.get("hidden_layer_sizes", True) else None
        estimator.set_params(**{**arguments, "hidden_layer_sizes": layers})
        names = model.settings.get("columns", model.preprocessing.names)
        estimator.n_features_in_ = len(names)
        if model.settings.get("named_columns", True):
            estimator.feature_names_in_ = np.array(names, object)
        estimator.history_ = {}
        estimator._adopt(model, path)
        return estimator

    def __setstate__(self, state: dict[str, Any]) -> None:
        """An earlier release's pickle lacks the newer arguments."""
        super().__setstate__(type(self)().get_params() | state)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _adopt(self, model: Model, origin: object = None) -> None:
        self.model_ = model

    def _arguments_from(self, model: Model) -> dict[str, Any]:
        """The arguments that a pipeline's model file implies."""
        units = model.preprocessing.visible_units
        return {"random_state": model.seed, "visible_units": units}

    def _table(self, X: Any, reset: bool) -> pd.DataFrame:
        """X as a frame with the model's column names. A frame keeps its text columns."""
        if reset:  # a fit that fails must not leave the old model under the new columns
            self.__dict__.pop("model_", None)
        if isinstance(X, pd.DataFrame) and X.size:
            validate_data(self, X, reset=reset, skip_check_array=True)
            table = X.infer_objects()
        else:
            numbers = validate_data(self, X, reset=reset, ensure_all_finite="allow-nan")
            table = pd.DataFrame(numbers, copy=False)
        limits.check_limit("X", len(table), "rows", limits.MAX_ROWS)
        limits.check_limit("X", table.shape[1], "columns", limits.MAX_COLUMNS)
        # The names that `beliefbox predict` gives the columns of a file with no header.
        unnamed = (f"column_{position}" for position in range(1, table.shape[1] + 1))
        return table.set_axis(list(getattr(self, "feature_names_in_", unnamed)), axis=1)

    def _inputs(self, table: pd.DataFrame, numbers_too: bool = True) -> pd.DataFrame:
        """The columns to learn from, without those that name rows or people."""
        if hasattr(self, "feature_names_in_"):
            used, left_out = input_columns(table, numbers_too)
            for name, reason in left_out.items():
                warnings.warn(f"X: column {name!r} is left out: {reason}", stacklevel=3)
            table = table[used]
        _check_categories(table)
        return table

    def _fitted_table(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self)
        return self._table(X, reset=False)

    def _checked_table(self, X: Any) -> pd.DataFrame:
        """For an answer that is to be acted on."""
        table = self._fitted_table(X)
        if self.check_inputs:
            self.model_.check_inputs(table)
            counts = UnusualCounts(self.model_.expected_inputs).count(table)
            for notice in counts.notices(above_share=0.5):
                warnings.warn(f"X: {notice}", stacklevel=3)
        return table

    def _shape(self) -> _Shape:
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31)
        sizes = self.hidden_layer_sizes
        layers = None if sizes is None else np.atleast_1d(sizes).tolist()
        return checked(_Shape, hidden_layer_sizes=layers, random_state=seed, xla=self.xla)

    def _train(self, phases: list[Phase], data: Data, stored: Parameters) -> Parameters:
        """Train, adding each epoch's metrics to `history_`."""
        layers, (rows, inputs) = phases[0].setup.layers, data.inputs.shape
        needed = training_bytes(rows, inputs, layers, phases[0].settings.batch_size)
        check_memory(f"hidden_layer_sizes={layers}", needed, "use fewer units or rows")
        for phase in phases:
            stored, history = trained(phase, data, stored)
            name = f"rbm.{phase.layer}" if isinstance(phase, Pretraining) else phase.name
            if not isinstance(phase, Scouting):
                self.history_.setdefault(name, []).extend(history)
        return stored


def checked(kind: type[Checked], prefixed: Iterable[str] = (), **values: Any) -> Checked:
    """Settings from arguments. `prefixed` names those whose argument starts with `pretrain_`."""
    plain = {name: v.item() if isinstance(v, np.generic) else v for name, v in values.items()}
    try:
        return kind.model_validate(plain, strict=True)
    except ValidationError as error:
        key, cause = first_problem(error)
        name = f"pretrain_{key}" if key in prefixed else key
        raise BeliefboxError(f"{name}: {cause}" if name else cause) from None


def input_columns(
    table: pd.DataFrame, numbers_too: bool = True
) -> tuple[list[str], dict[str, str]]:
    """The columns to learn from, and why each other is left out.

    The `category` dtype, or a float one without missing values, says that a column is an input.
    """
    left_out: dict[str, str] = {}
    for name, cells in table.items():
        numeric = pd.api.types.is_numeric_dtype(cells)
        if isinstance(cells.dtype, pd.CategoricalDtype):
            reason = ADDRESSES if holds_addresses(cells) else None
        elif cells.dtype.kind == "M" or (numeric and not (numbers_too and _may_be_whole(cells))):
            continue
        else:
            reason = why_identifier(str(name), cells, numeric)
        left_out |= {str(name): reason} if reason else {}
    if len(left_out) == table.shape[1]:
        name, reason = next(iter(left_out.items()))
        raise BeliefboxError(f"X: no column is left to learn from. {name!r} is left out: {reason}")
    return [str(name) for name in table.columns if name not in left_out], left_out


def _may_be_whole(cells: "pd.Series[Any]") -> bool:
    return cells.dtype.kind != "f" or cells.hasnans


def _check_categories(table: pd.DataFrame) -> None:
    """A stray word must not turn a column of numbers into categories in silence."""
    for name, cells in table.select_dtypes(exclude=["number", "bool", "category"]).items():
        filled = cells.dropna()
        words = filled[pd.to_numeric(filled.astype(str), errors="coerce").isna()]
        if cells.dtype.kind == "M":
            problem = "dates"
        elif 2 * len(words) < len(filled):
            problem = f"numbers and {words.iloc[0]!r}" if len(words) else "numbers as text"
        else:
            continue
        raise BeliefboxError(
            f"X: column {name!r} holds {problem}. Make it numeric, or give it the category dtype"
        )


def warn_of(problems: list[str]) -> None:
    for problem in problems:
        warnings.warn(problem, TrainingWarning, stacklevel=3)


def _plain(value: Any) -> Any:
    """What JSON can hold of an argument. A random generator is not kept."""
    value = (
        np.asarray(value).tolist()
        if isinstance(value, tuple | list | np.generic | np.ndarray)
        else value
    )
    if isinstance(value, dict):  # as pairs, since JSON's keys can only be text
        return [[_plain(key), _plain(each)] for key, each in value.items()]
    return value if isinstance(value, str | int | float | list) else None
