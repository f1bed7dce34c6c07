"""Predictions as tables, for `beliefbox predict` and for the MLflow models that import this."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

from beliefbox.core.errors import BeliefboxError
from beliefbox.core.target import COVERAGE
from beliefbox.trained.model import Model
from beliefbox.trained.model_file import load_model

_WAY_ON = 'send "params": {"check_inputs": false}'


def prediction_table(model: Model, table: pd.DataFrame, coverage: float = COVERAGE) -> pd.DataFrame:
    """`prediction`, `probability_<class>` for each class, and `unusual`. Check the batch first.

    In regression, `low` and `high` take the place of the probabilities.
    """
    probabilities = model.predict_proba(table, check_inputs=False)
    if model.target:
        low, high = model.intervals(probabilities, coverage).T
        found = {"prediction": model.target.means(probabilities), "low": low, "high": high}
        return pd.DataFrame(found | {"unusual": model.unusual(table)})
    predictions = pd.DataFrame(
        probabilities, columns=[f"probability_{name}" for name in model.classes]
    )
    predictions.insert(
        0, "prediction", np.array(model.classes, str)[model.decision.decide(probabilities)]
    )
    return predictions.assign(unusual=model.unusual(table))


def novelty_table(model: Model, table: pd.DataFrame) -> pd.DataFrame:
    """`novelty` and, if the model predicts cells, `surprising_column` and `expected_value`."""
    found = pd.DataFrame({"novelty": model.novelty(table).round(3)})
    if model.predicts_cells:
        cells = model.surprising_cells(table).reset_index(drop=True)
        columns = {each.name: each for each in model.preprocessing.columns}
        found["surprising_column"] = cells["column"].fillna("").astype(str)
        found["expected_value"] = [
            columns[name].as_text(value) if name else ""
            for name, value in zip(found["surprising_column"], cells["expected"], strict=True)
        ]
    return found


@dataclass(frozen=True)
class _Served:
    model: Model
    #: False for an export of format version 1 or 2, whose signature has no such output.
    marks_rows: bool

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> pd.DataFrame:
        # MLflow's server passes `inputs` and `instances` on with every value or column an array.
        if isinstance(model_input, dict):
            model_input = {name: np.atleast_1d(values) for name, values in model_input.items()}
        elif isinstance(model_input, list) and all(isinstance(row, dict) for row in model_input):
            model_input = [{k: np.asarray(v).item() for k, v in row.items()} for row in model_input]
        table = pd.DataFrame(model_input)
        try:
            table = self.model.schema.read_frame(table)
            if (params or {}).get("check_inputs", True):
                self.model.check_inputs(table, _WAY_ON)
            if not self.model.has_head:
                return novelty_table(self.model, table).assign(unusual=self.model.unusual(table))
            predictions = prediction_table(self.model, table)
        except BeliefboxError as error:
            # The server passes on the message of MLflow's own errors alone.
            refusal = import_module("mlflow.exceptions").MlflowException.invalid_parameter_value
            raise refusal(str(error)) from None
        return predictions if self.marks_rows else predictions.drop(columns="unusual")


def _load_pyfunc(data_path: str, model_config: dict[str, Any] | None = None) -> _Served:
    return _Served(load_model(data_path), bool((model_config or {}).get("marks_rows")))
