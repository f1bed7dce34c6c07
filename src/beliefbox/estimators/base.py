"""What the estimators share."""

import os
import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from beliefbox.core import limits
from beliefbox.core.data import Array
from beliefbox.core.errors import BeliefboxError, TrainingWarning
from beliefbox.estimators.arguments import seed_of, study_of
from beliefbox.estimators.frames import as_dense, as_pandas, left_out_columns, with_unlabelled
from beliefbox.estimators.runner import History, run_final_fit
from beliefbox.inputs.images import is_array_of_images
from beliefbox.inputs.spelling import match_names
from beliefbox.inputs.unusual import UnusualCounts
from beliefbox.methods import safe_mu
from beliefbox.study.rows import Rows
from beliefbox.study.splits import FittedSplit, with_validation
from beliefbox.trained.model import Model
from beliefbox.trained.model_file import load_model, save_model
from beliefbox.training.health import layer_warnings, majority_warnings
from beliefbox.training.recipes import Task, default_recipe


class DBNEstimator(BaseEstimator):  # type: ignore[misc]
    """Its subclasses are dataclasses, so an older pickle finds a newer argument's default."""

    model_: Model
    history_: History

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file, which `beliefbox predict` and `beliefbox export` read too."""
        check_is_fitted(self)
        arguments = {name: plain_value(value) for name, value in self.get_params().items()}
        stored = {"estimator": arguments, "named_columns": hasattr(self, "feature_names_in_")}
        if self.n_features_in_ > len(self.model_.preprocessing.columns):
            stored["columns"] = self._names()
        save_model(replace(self.model_, settings=self.model_.settings | stored), path)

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

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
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
        if is_array_of_images(X):
            raise BeliefboxError("X holds images, and this takes a table. Flatten each to a row")
        X = as_pandas(as_dense(X))
        if isinstance(X, pd.DataFrame) and X.size:
            if not reset and hasattr(self, "feature_names_in_"):
                X = X.set_axis(match_names(X.columns, self.feature_names_in_), axis=1)
            validate_data(self, X, reset=reset, skip_check_array=True)
            table: pd.DataFrame = X.infer_objects()
        else:
            numbers = validate_data(self, X, reset=reset, ensure_all_finite="allow-nan")
            table = pd.DataFrame(numbers, copy=False)
        limits.check_limit("X", len(table), "rows", limits.MAX_ROWS)
        limits.check_limit("X", table.shape[1], "columns", limits.MAX_COLUMNS)
        return table.set_axis(self._names(), axis=1)

    def _names(self) -> list[str]:
        # The names that `beliefbox predict` gives the columns of a file with no header.
        unnamed = (f"column_{position}" for position in range(1, self.n_features_in_ + 1))
        return list(getattr(self, "feature_names_in_", unnamed))

    def _inputs(self, table: pd.DataFrame, numbers_too: bool = True) -> list[str]:
        """The columns to learn from, without those that name rows or people."""
        named = hasattr(self, "feature_names_in_")
        left_out = left_out_columns(table, numbers_too and named)
        for name, reason in left_out.items():
            warnings.warn(f"X: column {name!r} is left out: {reason}", stacklevel=3)
        return [name for name in table.columns if name not in left_out]

    def _fitted_table(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self)
        if (images := self.model_.preprocessing.images) and not hasattr(X, "columns"):
            return images.table(as_dense(X))
        return self.model_.schema.read_frame(self._table(X, reset=False), "X")

    def _checked_table(self, X: Any) -> pd.DataFrame:
        """For a prediction that is to be acted on."""
        table = self._fitted_table(X)
        if self.check_inputs:
            self.model_.check_inputs(table)
            counts = UnusualCounts(self.model_.expected_inputs).count(table)
            for notice in counts.notices(above_share=0.5):
                warnings.warn(f"X: {notice}", stacklevel=3)
        return table


def warn_of(problems: list[str], stacklevel: int = 3) -> None:
    for problem in problems:
        warnings.warn(problem, TrainingWarning, stacklevel=stacklevel)


def plain_value(value: Any) -> Any:
    """What JSON can hold of an argument. A random generator is not kept."""
    if isinstance(value, tuple | list | np.generic | np.ndarray):
        value = np.asarray(value).tolist()
    if isinstance(value, dict):  # as pairs, since JSON's keys can only be text
        return [[plain_value(key), plain_value(item)] for key, item in value.items()]
    return value if isinstance(value, str | int | float | list) else None


def defaults_of(task: Task) -> dict[str, Any]:
    """What the default recipe gives the arguments, for a small table."""
    recipe = default_recipe(task)
    defaults = recipe.values | recipe.encoding.given | recipe.settings_of("ffn-dbn")
    defaults = recipe.settings_of("dbn-loss") | recipe.settings_of("bl") | defaults
    defaults |= {f"pretrain_{name}": value for name, value in recipe.pretrain}
    return defaults | {
        "hidden_layer_sizes": recipe.layers,
        "validation_fraction": None,
        "calibrate": True,
    }


class SupervisedEstimator(DBNEstimator):
    def novelty(self, X: Any) -> Array:
        """For each row, the share of the training rows that are less unusual than it is."""
        table = self._fitted_table(X)
        return self.model_.novelty(table)

    def unusual(self, X: Any) -> Array:
        """Marks each row with a value unlike those of training, where a prediction is a guess."""
        table = self._fitted_table(X)
        return self.model_.unusual(table)

    def _fit(self, rows: Rows, X_unlabeled: Any) -> Self:
        if X_unlabeled is not None and np.shape(X_unlabeled)[0]:
            rows = with_unlabelled(rows, self._table(X_unlabeled, reset=False), self.check_inputs)
        seed = seed_of(self.random_state)
        arguments = self.get_params() | {"random_state": seed}
        study = study_of(arguments, rows)

        sides = with_validation(rows, study.data.validation_fraction, seed)
        split = FittedSplit.fit(rows, sides, study.data)
        if self.method == "bl" and arguments.get("optimiser") == "sgd" and self.mu is None:
            gaussian = split.preprocessing.visible_units == "gaussian"
            mu = safe_mu(split.preprocessing.width, study.layers[0], gaussian)
            study = study_of(arguments | {"mu": mu}, rows)
        self.model_, fit, self.history_ = run_final_fit(
            study, self.method, split, self.verbose, self.n_jobs
        )
        data, phase = fit.networks[0].split.data, fit.networks[0].phases[-1]

        history = self.history_[self.method]
        kept = min(history if len(data.validation_labels) else history[-1:], key=phase.rank)
        problems = majority_warnings(kept, data, phase.setup.metric)
        warn_of(layer_warnings(self.model_, data) + problems, stacklevel=4)
        return self

    def _arguments_from(self, model: Model) -> dict[str, Any]:
        arguments = {"optimiser": "sgd", **model.settings, "costs": model.decision.costs}
        arguments |= dict(model.settings.get("arguments", {})) | super()._arguments_from(model)
        if model.settings.get("metric") == "cost":
            arguments["metric"] = "error"
        return arguments | {"method": model.method, "hidden_units": model.hidden_units}
