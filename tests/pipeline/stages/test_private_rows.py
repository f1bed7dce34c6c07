"""What a study stores of people's rows, and what `add` makes of some ordinary tables."""

import numpy as np
import pandas as pd
import pytest

from beliefbox import BeliefboxError
from beliefbox.core.settings import Encoding
from beliefbox.estimators.arguments import study_of
from beliefbox.estimators.frames import target_rows
from beliefbox.study.jobs import Job
from beliefbox_pipeline.workspace.params_file import read_params
from studies import cli, contents, run, set_value

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=120).round(3)
PEOPLE = pd.DataFrame(
    {
        "contact": [f"hush-hush{number}@example.org" for number in range(120)],
        "household": [f"hush-hush house {number // 2}" for number in range(120)],
        "x": X,
        "remark": [*(f"hush-hush {n}" for n in range(8)), *["hush-hush@example.org", "usual"] * 56],
        "left": np.where(X + RANDOM.normal(size=120) > 0, "yes", "no"),
    }
)


def added(folder, table, *options, fails=False):
    cli(folder, "init", ".")
    table.to_csv(folder / "small.csv", index=False)
    return cli(folder, "add", "small.csv", *options, fails=fails)


def experiment(folder):
    return read_params(folder / "params.yaml").experiments["small"]


def stored_test_rows(folder):
    cli(folder, "stratify", "small")
    return pd.read_parquet(folder / "data/splits/small/test/labels.parquet")


def test_nothing_that_a_study_stores_holds_a_rare_value_or_a_left_out_column(tmp_path):
    added(tmp_path, PEOPLE, "--label", "left", "--methods", "ffn", "--group", "household")
    quick = {"layers": [4], "networks": 1, "xla": False, "baselines": False, "shared.epochs": 1}
    for key, value in (quick | {"data.folds": 2}).items():
        set_value(tmp_path, key, value)
    cli(tmp_path, "select", "small")
    run(tmp_path, "dvc", "repro")
    stored = contents(tmp_path, ".")
    del stored["small.csv"]
    assert b"usual" in stored["models/small.safetensors"] and "mlflow.db" in stored
    for name, content in stored.items():
        if name.endswith(".parquet"):
            content = pd.read_parquet(tmp_path / name).to_csv().encode()
        assert b"hush-hush" not in content, name
    assert set(stored_test_rows(tmp_path)["group"]) == set(range(60))


def test_rows_have_names_only_if_the_user_asks(tmp_path):
    added(tmp_path, PEOPLE.drop(columns="household"), "--label", "left", "--id", "contact")
    assert set(stored_test_rows(tmp_path)["id"]) == set(PEOPLE["contact"])
    set_value(tmp_path, "data.drop", ["contact"])  # as `add` once wrote an id that it had guessed
    assert "id" not in stored_test_rows(tmp_path)


def test_spellings_of_a_label_are_one_class_unless_it_is_named_as_text(tmp_path):
    table = PEOPLE[["x"]].assign(left=PEOPLE["left"].mask(X > 1, PEOPLE["left"].str.title()))
    assert "'Yes' as 'yes'" in added(tmp_path, table, "--label", "left")
    assert set(stored_test_rows(tmp_path)["label"]) == {"yes", "no"}
    cli(tmp_path, "add", "small.csv", "--label", "left", "--text", "left", "--replace")
    assert "Yes" in set(stored_test_rows(tmp_path)["label"])


@pytest.mark.parametrize(
    ("table", "fails", "message"),
    [
        ({"x": X, "y": [*(50 + X[:-1]), 9999]}, False, "row 121 (9999)"),
        ({"x": X, "y": (5 + X) * 1e200}, True, "small.csv: column 'y' holds 5.126e+200"),
        ({"x": 1, "empty": "", "kind": "a", "y": X}, True, "no column is left to learn from"),
    ],
)
def test_a_wild_target_or_a_table_without_inputs_is_named(tmp_path, table, fails, message):
    output = added(tmp_path, pd.DataFrame(table), "--target", "y", fails=fails)
    assert message in " ".join(output.split())


def test_a_column_that_may_be_a_place_or_a_person_is_asked_about_and_then_kept(tmp_path):
    town = np.arange(400) % 50
    names = [chr(97 + number // 10) + chr(97 + number % 10) + "by" for number in town]
    table = pd.DataFrame({"town": names, "x": RANDOM.normal(size=400), "region": town % 4})
    assert "--independent" in added(tmp_path, table, "--label", "region", fails=True)
    cli(tmp_path, "add", "small.csv", "--label", "region", "--independent")
    assert experiment(tmp_path).data.text == ["town"]


def test_a_wide_table_gets_the_regressors_settings(tmp_path):
    table = pd.DataFrame(RANDOM.normal(size=(120, 201))).rename(columns="x{}".format)
    added(tmp_path, table.assign(y=X), "--target", "y", "--methods", "dbn-ffn")
    ours, theirs = experiment(tmp_path), study_of({}, target_rows(table, list(table), X))
    for entry in ours.jobs:
        # One network that trains on every row keeps its last epoch under either name.
        assert ours.entry(entry).recipe | {"keep": 0} == theirs.entry(entry).recipe | {"keep": 0}
    assert ours.networks == theirs.networks
    for key in Encoding.model_fields:
        assert getattr(ours.data, key) == getattr(theirs.data, key), key


def test_a_rate_of_sgd_opens_and_is_refused_when_adam_would_train_with_it(tmp_path):
    added(tmp_path, PEOPLE[["x", "left"]], "--label", "left", "--methods", "ffn")
    set_value(tmp_path, "shared.learning_rate", 0.5)
    study = experiment(tmp_path)
    with pytest.raises(BeliefboxError, match=r"methods\.ffn\.learning_rate: 0\.5 is far too high"):
        _ = Job(study, study.entry("ffn"), 0, None).phases
