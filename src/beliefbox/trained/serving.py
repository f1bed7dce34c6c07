"""The loader that exported MLflow models name."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

from beliefbox.core.errors import BeliefboxError
from beliefbox.trained.model import Model
from beliefbox.trained.model_file import load_model

_WAY_ON = 'send "params": {"check_inputs": false}'


def prediction_table(model: Model, table: pd.DataFrame) -> pd.DataFrame:
    """`prediction`, `probability_<class>` for each class, and `unusual`. Check the batch first."""
    probabilities = model.predict_proba(table, check_inputs=False)
    predictions = pd.DataFrame(
        probabilities, columns=[f"probability_{name}" for name in model.classes]
    )
    predictions.insert(
        0, "prediction", np.array(model.classes, str)[model.decision.decide(probabilities)]
    )
    return predictions.assign(unusual=model.unusual(table))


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
            if (params or {}).get("check_inputs", True):
                self.model.check_inputs(table, _WAY_ON)
            predictions = prediction_table(self.model, table)
        except BeliefboxError as error:
            # The server passes on the message of MLflow's own errors alone.
            refusal = import_module("mlflow.exceptions").MlflowException.invalid_parameter_value
            raise refusal(str(error)) from None
        return predictions if self.marks_rows else predictions.drop(columns="unusual")


def _load_pyfunc(data_path: str, model_config: dict[str, Any] | None = None) -> _Served:
    return _Served(load_model(data_path), bool((model_config or {}).get("marks_rows")))
