"""`impute`, `sample` and `predict --novelty`, and a study that has no label."""

import json
import re
import sys
from dataclasses import replace

import numpy as np
import onnxruntime
import pandas as pd
import pytest

from beliefbox import DBNClassifier, DBNImputer, load_model, save_model
from beliefbox.inputs.preprocessing import TableReading
from beliefbox_pipeline.readers import layout
from studies import FIXTURES, cli, query, run, set_value, stages_run


def parcels(rows, seed):
    random = np.random.default_rng(seed)
    kind = random.choice(["=letter", "None", "crate"], rows)
    weight = pd.Series(kind).map({"=letter": 1, "None": 6, "crate": 12}) + random.random(rows)
    table = pd.DataFrame({"weight": weight.round(2), "kind": kind, "fragile": kind == "crate"})
    return table.assign(boxes=random.integers(1, 4, rows), late=np.where(weight > 6.5, "yes", "no"))


TABLE, NEW = parcels(300, 0), parcels(60, 1)
BLANK = NEW.mask(np.random.default_rng(0).random(NEW.shape) < [0.2, 0.2, 0.2, 0.2, 0])


def read(path, **options):
    return pd.read_csv(path, dtype=str, keep_default_na=False, **options)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("generative") / "model"
    classifier = DBNClassifier((32,), networks=2, random_state=0)
    own = classifier.fit(TABLE.drop(columns="late"), TABLE["late"]).model_
    fitted = own.preprocessing.model_copy(update={"reading": TableReading(label="late")})
    save_model(replace(own, preprocessing=fitted), path)
    return path


@pytest.mark.parametrize("saving", [{}, {"sep": ";", "decimal": ",", "na_rep": "?"}])
def test_impute_fills_each_missing_cell_and_leaves_the_rest(model, saving, tmp_path, monkeypatch):
    monkeypatch.setattr(layout, "_CHUNK_CELLS", 100)
    BLANK.assign(code="007").to_csv(tmp_path / "in.csv", index=False, **saving)
    output = cli(tmp_path, "impute", model, "in.csv", "-o", "out.csv")
    assert f"{BLANK.isna().sum().sum()} cells filled" in output
    given = read(tmp_path / "in.csv", sep=saving.get("sep", ","))
    found, missing = (
        read(tmp_path / "out.csv").replace("'=letter", "=letter"),
        given.isin(["", "?"]),
    )
    assert found.mask(missing).equals(given.mask(missing)) and not found.isin(["", "?"]).any(
        axis=None
    )
    assert set(found["fragile"]) == {"True", "False"} and set(found["boxes"].str[0]) <= set("123")
    weights = found["weight"].str.replace(saving.get("decimal", "."), ".").astype(float)
    np.testing.assert_allclose(weights, load_model(model).impute(BLANK)["weight"])
    assert '"=' not in (tmp_path / "out.csv").read_text()


def test_each_draw_is_a_whole_table_with_fills_of_its_own(model, tmp_path):
    BLANK.to_csv(tmp_path / "in.csv", index=False)
    cli(tmp_path, "impute", model, "in.csv", "--draws", 3, "-o", "out.csv")
    found = pd.read_csv(tmp_path / "out.csv")
    assert found["draw"].tolist() == np.repeat([1, 2, 3], len(NEW)).tolist()
    varies = found["weight"].to_numpy().reshape(3, -1).std(axis=0) > 1e-9
    assert (varies == BLANK["weight"].isna()).all()


def test_sample_draws_the_label_too_and_obeys_what_is_given(model, tmp_path):
    def drawn(*options):
        cli(tmp_path, "sample", model, "--rows", 300, "--output", "out.csv", *options)
        return pd.read_csv(tmp_path / "out.csv")

    rows = drawn()
    assert (
        list(rows) == list(TABLE) and rows.equals(drawn()) and not rows.equals(drawn("--seed", 1))
    )
    assert ((rows["weight"] > 6.5) == (rows["late"] == "yes")).mean() > 0.9
    rows = drawn("--given", "late=yes", "--given", "boxes=2")
    assert len(rows) == 300 and set(rows["boxes"]) == {2} and (rows["weight"] > 6).mean() > 0.95


def test_novelty_names_the_wrong_cell_and_what_was_expected(model, tmp_path):
    crates = NEW[NEW["kind"] == "crate"]
    pd.concat([crates[:5].assign(weight=1.5), NEW]).to_csv(tmp_path / "in.csv", index=False)
    cli(tmp_path, "predict", model, "in.csv", "--novelty", "-o", "out.csv")
    found = pd.read_csv(tmp_path / "out.csv")[:5]
    assert set(found["surprising_column"]) == {"weight"} and (found["novelty"] > 0.95).all()
    assert found["expected_value"].astype(float).between(12, 13).all()


def test_onnx_sees_missing_values_and_averages_the_networks_as_predict_does(model, tmp_path):
    cli(tmp_path, "export", model, "--format", "onnx", "-o", "model.onnx")
    rows = pd.concat([BLANK, NEW[:2].assign(kind=["NA", "never seen"])])
    inputs = {
        "numbers": rows[["weight", "fragile", "boxes"]].to_numpy(float),
        "categories": rows[["kind"]].fillna("").to_numpy(object),
    }
    (found,) = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(["probabilities"], inputs)
    np.testing.assert_allclose(found, load_model(model).predict_proba(rows), atol=1e-5)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("sample OLD --rows 2", "cannot impute or sample"),
        ("impute OLD in.csv -o out.csv", "cannot impute or sample"),
        ("impute NEW in.csv -o in.csv", "an input of this command"),
        ("sample NEW --rows 2 --given kind -o out.csv", "should be COLUMN=VALUE"),
        ("sample NEW --rows 2 --given weight=heavy -o out.csv", "'weight'"),
        ("sample NEW --rows 2 --given late=maybe -o out.csv", "has no 'maybe'"),
    ],
)
def test_a_bad_request_is_named_and_writes_nothing(model, words, message, tmp_path):
    BLANK.to_csv(tmp_path / "in.csv", index=False)
    files = {"OLD": FIXTURES / "model.safetensors", "NEW": model}
    assert message in cli(tmp_path, *(files.get(each, each) for each in words.split()), fails=True)
    assert [each.name for each in tmp_path.iterdir()] == ["in.csv"]


@pytest.mark.slow
def test_a_study_without_a_label_reports_its_columns_and_gives_the_imputers_model(tmp_path):
    cli(tmp_path, "init", ".")
    TABLE.to_csv(tmp_path / "t.csv", index=False)
    assert "no --label" in cli(tmp_path, "add", "t.csv")
    for key, value in {"layers": [32], "networks": 2, "pretrain.epochs": 10}.items():
        set_value(tmp_path, key, value, "t")
    assert "do not clearly help to fill 'boxes'" in run(tmp_path, "dvc", "repro")
    assert stages_run(run(tmp_path, "dvc", "repro")) == ["prepare"]
    columns = json.loads((tmp_path / "results/t/metrics.json").read_text())["columns"]
    assert columns["weight"]["relative_error"] < 0.2 < 0.8 < columns["boxes"]["relative_error"]
    page = (tmp_path / "report/index.html").read_text()
    assert "How well each column is predicted" in page and "each column of t.csv" in page
    assert "class" not in re.sub(r"<style.*?</style>|<[^>]*>", "", page, flags=re.DOTALL)
    commands = re.findall("<pre>beliefbox (.*)</pre>", page)
    assert len(commands) == 3
    for command in commands:
        cli(tmp_path, *command.split())
    assert query(tmp_path / "mlflow.db", "SELECT name FROM registered_models") == [("t",)]

    path = tmp_path / "models/t.safetensors"
    imputer = DBNImputer((32,), networks=2, epochs=10, random_state=0).fit(TABLE)
    found, expected = load_model(path).impute(BLANK), imputer.transform(BLANK)
    pd.testing.assert_frame_equal(found, expected, atol=0.011)
    cli(tmp_path, "export", path, "--format", "mlflow", "-o", "served")
    program = "import mlflow, pandas; rows = pandas.read_csv('t.csv', keep_default_na=False)\n"
    program += "print(*mlflow.pyfunc.load_model('served').predict(rows))"
    assert "novelty surprising_column expected_value" in run(
        tmp_path, sys.executable, "-c", program
    )
