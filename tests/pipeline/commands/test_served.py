"""Requests to an exported model, by way of MLflow's own handler."""

import json

import numpy as np
import pandas as pd
import pytest

from beliefbox import load_model
from studies import FIXTURES, cli

MODEL = FIXTURES.parent / "version-3/model.safetensors"
TABLE = pd.read_csv(FIXTURES / "rows.csv")[:20]


@pytest.fixture(scope="module")
def post(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    cli(folder, "export", MODEL, "--format", "mlflow", "-o", "served")
    import mlflow
    from mlflow.pyfunc.scoring_server import invocations

    served = mlflow.pyfunc.load_model(str(folder / "served"))

    def post(**body):
        answer = invocations(json.dumps(body), "application/json", served, None)
        strictly = json.loads(answer.response, parse_constant=pytest.fail)
        return pd.DataFrame(strictly["predictions"])

    return post


def without_nulls(table):
    return [row.dropna().to_dict() for _, row in table.iterrows()]


@pytest.mark.parametrize("key", ["dataframe_records", "inputs"])
@pytest.mark.parametrize("name", ["temperature", "mode"])
@pytest.mark.parametrize("rows", [1, 3])
def test_a_field_that_is_left_out_is_missing(post, key, name, rows):
    table = TABLE[:rows].copy()
    table.loc[0, name] = None
    found = post(**{key: without_nulls(table)}).filter(like="probability")
    np.testing.assert_allclose(found, load_model(MODEL).predict_proba(table))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (TABLE[:1].rename(columns={"load": "laod"}), "has 'laod', and no 'load'"),
        (TABLE[:1].rename(columns={"temperature": "temp"}), "has 'temp', and no 'temperature'"),
        (TABLE[:1][["id"]], "no column named 'temperature'"),
        (TABLE.drop(columns="load"), "'load'.*check_inputs"),
    ],
)
def test_a_misspelt_or_lost_column_is_still_refused(post, table, message):
    with pytest.raises(Exception, match=message):
        post(dataframe_records=without_nulls(table))


def test_it_explains_as_predict_does(post, tmp_path):
    table = TABLE.copy()
    table.loc[0, "load"] = None  # which leaves that row only two reasons
    table.to_csv(tmp_path / "in.csv", index=False)
    cli(tmp_path, "predict", MODEL, "in.csv", "--explain", "-o", "out.csv")
    expected = pd.read_csv(tmp_path / "out.csv")
    found = post(dataframe_records=without_nulls(table), params={"explain": True})
    assert list(found) == list(expected) and found["reason_3"][0] == ""
    assert found["reason_1"].equals(expected["reason_1"])
    for row, name in found["reason_1"].items():
        assert found["value_1"][row] == str(table[name][row]).removesuffix(".0")
    effects = [frame.filter(like="effect_") for frame in (found, expected)]
    np.testing.assert_allclose(*effects, atol=1e-7)


@pytest.mark.parametrize("inputs", [[{"load": [1, 2]}], {"load": [1, 2], "mode": ["a", "b", "c"]}])
def test_a_request_that_is_no_table_is_refused(post, inputs):
    with pytest.raises(Exception, match="one value for each row and column"):
        post(inputs=inputs)
