"""The loader that exported MLflow models name. It needs no MLflow itself."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from beliefbox.trained.model import Model
from beliefbox.trained.model_file import load_model


def prediction_table(model: Model, table: pd.DataFrame) -> pd.DataFrame:
    """`prediction`, then `probability_<class>` for each class."""
    probabilities = model.predict_proba(table)
    answers = pd.DataFrame(probabilities, columns=[f"probability_{name}" for name in model.classes])
    answers.insert(
        0, "prediction", np.array(model.classes, str)[model.decision.decide(probabilities)]
    )
    return answers


@dataclass(frozen=True)
class _Served:
    model: Model

    def predict(self, model_input: Any, params: Any = None) -> pd.DataFrame:
        # MLflow's server passes `inputs` and `instances` on as a dictionary of columns.
        if isinstance(model_input, dict):
            model_input = {name: np.atleast_1d(values) for name, values in model_input.items()}
        return prediction_table(self.model, pd.DataFrame(model_input))


def _load_pyfunc(data_path: str) -> _Served:
    return _Served(load_model(data_path))
