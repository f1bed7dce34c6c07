"""A wide table's columns are listed in a file of their own."""

import json

import numpy as np
import pandas as pd
import pytest

from beliefbox import BeliefboxError
from beliefbox_pipeline.datasets.own_table import read_table_dataset
from beliefbox_pipeline.workspace.params_file import read_params
from studies import cli, set_value

RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame(RANDOM.normal(size=(40, 60)).round(2)).add_prefix("gène ")
TABLE = TABLE.assign(
    id=range(40),
    site=RANDOM.choice(["a", "b"], 40),
    day=RANDOM.permutation(pd.date_range("2024-01-01", periods=40)),
    status=["ok", "worn"] * 20,
)
ADD = ("add", "t.csv", "--label", "status", "--independent")


@pytest.fixture
def folder(folder):
    TABLE.to_csv(folder / "t.csv", index=False)
    assert "schemas/t.json" in cli(folder, *ADD)
    return folder


def settings(folder, name="t"):
    return read_params(folder / "params.yaml").experiments[name].data


def test_it_gives_what_the_lists_would_and_they_overrule_it(folder):
    assert "gène" not in (folder / "params.yaml").read_text()
    assert "schemas/t.json" in settings(folder).files  # so an edit reruns the study
    TABLE.assign(new=1).to_csv(folder / "t.csv", index=False)
    dataset = read_table_dataset(folder, settings(folder))
    expected = TABLE.drop(columns=["id", "status"])
    pd.testing.assert_frame_equal(dataset.rows.table, expected, check_dtype=False)
    assert "'new' is new since `add`" in dataset.notices[0]

    set_value(folder, "data.drop", ["site"], "t")
    set_value(folder, "data.columns", ["id", "new"], "t")
    names = set(read_table_dataset(folder, settings(folder)).rows.table)
    assert names == {*expected, "id", "new"} - {"site"}


def test_add_overwrites_only_the_replaced_experiments_own_file(folder):
    cli(folder, *ADD, "--replace", "--drop", "site")
    assert json.loads((folder / "schemas/t.json").read_bytes())["site"] == "drop"
    (folder / "schemas/u.json").write_text("mine")
    cli(folder, *ADD, "--name", "u")
    assert (folder / "schemas/u.json").read_text() == "mine"
    assert settings(folder, "u").schema_file == "schemas/u-2.json"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "cannot be read as JSON"),
        ("[]", "each column's kind"),
        ('{"a": []}', "'a': should be"),
    ],
)
def test_a_mistake_in_it_is_named(folder, text, message):
    (folder / "schemas/t.json").write_text(text)
    with pytest.raises(BeliefboxError, match=rf"t\.json.*{message}"):
        read_table_dataset(folder, settings(folder))
