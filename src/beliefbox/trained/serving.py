"""Predictions as tables, for `beliefbox predict` and for the MLflow models that import this."""

from dataclasses import dataclass
from difflib import get_close_matches
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

from beliefbox.core.decision import COVERAGE
from beliefbox.core.errors import BeliefboxError
from beliefbox.inputs.columns import category_name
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
        columns = {"prediction": model.target.means(probabilities), "low": low, "high": high}
    else:
        columns = {"prediction": np.array(model.classes, str)[model.decision.decide(probabilities)]}
        for name, values in zip(model.classes, probabilities.T, strict=True):
            columns[f"probability_{name}"] = values
    return pd.DataFrame(columns | {"unusual": model.unusual(table)})


def novelty_table(model: Model, table: pd.DataFrame) -> pd.DataFrame:
    """`novelty` and, if the model predicts cells, `surprising_column` and `expected_value`."""
    scores = pd.DataFrame({"novelty": model.novelty(table).round(3)})
    if model.predicts_cells:
        cells = model.surprising_cells(table).reset_index(drop=True)
        columns = {column.name: column for column in model.preprocessing.columns}
        scores["surprising_column"] = cells["column"].fillna("").astype(str)
        scores["expected_value"] = [
            columns[name].as_text(value) if name else ""
            for name, value in zip(scores["surprising_column"], cells["expected"], strict=True)
        ]
    return scores


def reasons_table(model: Model, table: pd.DataFrame, cells: pd.DataFrame) -> pd.DataFrame:
    """What `Model.explain` gives, with each value as the text that it has among the `cells`.

    They may lack a column that was constant in training, whose value `table` has.
    """
    reasons = model.explain(table, check_inputs=False).reset_index(drop=True)
    for reason, value, _ in reasons.columns.to_numpy().reshape(-1, 3):
        texts = np.full(len(cells), "", object)
        for name, rows in reasons.groupby(reason).indices.items():
            values = cells[name] if name in cells else table[name]
            texts[rows] = list(map(category_name, values.iloc[rows]))
        reasons[reason], reasons[value] = reasons[reason].fillna("").astype("str"), texts
    return reasons


@dataclass(frozen=True)
class _Served:
    model: Model
    #: False for an export of format version 1 or 2, whose signature has no such output.
    marks_rows: bool

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> pd.DataFrame:
        try:
            predictions = self._predict(self._cells(model_input), params or {})
        except BeliefboxError as error:
            # The server passes on the message of MLflow's own errors alone.
            refusal = import_module("mlflow.exceptions").MlflowException.invalid_parameter_value
            raise refusal(str(error)) from None
        return predictions if self.marks_rows else predictions.drop(columns="unusual")

    def _predict(self, cells: pd.DataFrame, params: dict[str, Any]) -> pd.DataFrame:
        model, table = self.model, self.model.schema.read_frame(cells)
        if params.get("check_inputs", True):
            model.check_inputs(table, _WAY_ON)
        if model.has_head:
            predictions = prediction_table(model, table)
        else:
            predictions = novelty_table(model, table).assign(unusual=model.unusual(table))
        if params.get("explain"):
            if not model.has_head:
                raise BeliefboxError("this model has no labels, so no prediction to explain")
            reasons = reasons_table(model, table, cells).astype(object)
            predictions = predictions.join(reasons.where(reasons.notna(), None))  # JSON has no NaN
            predictions["unusual"] = predictions.pop("unusual")
        return predictions

    def _cells(self, request: Any) -> pd.DataFrame:
        """The request's rows. Many writers of JSON leave out a field that is null."""
        schema = self.model.schema
        cells = schema.with_its_names(_as_frame(request))
        others = [str(name) for name in cells.columns.difference(schema.names, sort=False)]
        if len(others) == cells.shape[1]:
            return cells  # reading it names the columns that it lacks
        absent = [name for name in schema.needed if name not in cells]
        for name in absent:
            near = get_close_matches(name, others, n=1)
            near += [other for other in others if _abbreviates(*sorted([name, other], key=len))]
            if near:
                raise BeliefboxError(
                    f"the request has {near[0]!r}, and no {name!r}, which the model needs. "
                    f"Correct the name or, if the value is missing, send {name!r} as null"
                )
        return cells.reindex(columns=[*cells.columns, *absent])


def _abbreviates(short: str, long: str) -> bool:
    """As `temp` does `temperature`. An `id` starts too many words."""
    return len(short) > 2 and long.startswith(short)


def _as_frame(request: Any) -> pd.DataFrame:
    """MLflow's server passes `inputs` and `instances` on with every value or column an array."""
    try:
        if isinstance(request, dict):
            request = {name: np.atleast_1d(values) for name, values in request.items()}
        elif isinstance(request, list) and all(isinstance(row, dict) for row in request):
            request = [{k: np.asarray(v).item() for k, v in row.items()} for row in request]
        return pd.DataFrame(request)
    except ValueError as error:
        raise BeliefboxError(
            f"the request needs one value for each row and column ({error})"
        ) from None


def _load_pyfunc(data_path: str, model_config: dict[str, Any] | None = None) -> _Served:
    return _Served(load_model(data_path), bool((model_config or {}).get("marks_rows")))
