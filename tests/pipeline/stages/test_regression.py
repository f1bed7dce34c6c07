"""A study of a number, from `add --target` to the exports."""

import html
import json
import re
import shlex
from dataclasses import replace

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from sklearn.metrics import root_mean_squared_error

from beliefbox import DBNRegressor, load_model, save_model
from beliefbox.core.decision import Target
from beliefbox.training.recipes import target_recipe
from beliefbox_pipeline.workspace.params_file import read_yaml, yaml_text
from studies import FIXTURES, cli, commit_all, houses, query, run, set_value

NEW, MODEL = houses(500, 1), "models/houses.safetensors"
SHARED = {"epochs": 8, "updates_per_epoch": 40, "learning_rate": 0.02, "dropout": 0.1}


def added(folder):
    cli(folder, "init", ".")
    table = houses(400, 0)
    prices = table["price"].map("${:,.0f}".format).mask(table.index >= 380)
    table.assign(price=prices).to_csv(folder / "houses.csv", index=False)
    cli(folder, "add", "houses.csv", "--target", "price", "--methods", "dbn-ffn,ffn")
    return folder


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = added(tmp_path_factory.mktemp("regression"))
    NEW.to_csv(folder / "new.csv", index=False)
    small = {"layers": [32], "networks": 2, "data.folds": 2, "xla": False}
    # The estimator fits its recipe to the number of updates that its arguments allow.
    small["shared"] = target_recipe(380, 3, [32], 8 * 40).shared.given | SHARED
    small["pretrain"] = {"epochs": 2, "updates_per_epoch": None}
    small["sweep"] = {"trials": 2, "ranges": {"dropout": {"choices": [0.0, 0.2]}}}
    for key, value in small.items():
        set_value(folder, key, value, "houses")
    params = read_yaml(folder / "params.yaml")
    own = params["experiments"]["houses"]
    brief = {"methods": {"ffn": {"epochs": 1, "learning_rate": 1e-5}}, "handover": False}
    params["experiments"]["brief"] = json.loads(json.dumps(own | brief | {"baselines": False}))
    (folder / "params.yaml").write_text(yaml_text(params))
    cli(folder, "select", "houses", "brief")
    commit_all(folder)
    (folder / "repro.log").write_text(run(folder, "dvc", "repro"))
    return folder


def predicted(folder, model, *options):
    cli(folder, "predict", model, "new.csv", "-o", "out.csv", *options)
    return pd.read_csv(folder / "out.csv")


@pytest.mark.slow
def test_the_estimator_and_the_workspace_give_the_same_model(study):
    model, rows = load_model(study / MODEL), pd.read_csv(study / "houses.csv")
    y, own = rows.pop("price"), {"networks": 2, "pretrain_epochs": 2, "method": model.method}
    estimator = DBNRegressor([32], **SHARED, **own, xla=False, random_state=0)
    means, ends = estimator.fit(rows[:380], y[:380], rows[380:]).predict(NEW[rows.columns], 0.9)
    np.testing.assert_allclose(model.predict(NEW), means, rtol=1e-3)
    np.testing.assert_allclose(model.predict_interval(NEW), ends, rtol=1e-3)


@pytest.mark.slow
def test_the_results_the_report_and_mlflow_speak_of_a_number(study):
    metrics = json.loads((study / "results/houses/metrics.json").read_text())
    tested = pd.read_parquet(study / "results/houses/details/predictions.parquet")
    own = metrics["methods"]["dbn-ffn"]
    rmse = root_mean_squared_error(tested["label"], tested["dbn-ffn/seed-0"])
    assert len(tested) == 380 and own["test_rmse"] == pytest.approx(rmse, rel=1e-5)
    assert rmse < 0.5 * metrics["baselines"]["mean"]["test_rmse"]
    assert 0.8 < own["test_coverage"] <= 1

    page = next((study / "report").glob("*.html")).read_text()
    words = re.sub(r"<(style|script|svg).*?</\1>|<[^>]*>", " ", page, flags=re.DOTALL)
    assert "Test RMSE" in words and "Predicted and true values" in words
    assert "Predicting the column 'price' in houses.csv" in html.unescape(words)
    assert all(part in words for part in ("typical miss", "Bands of the target", "Largest misses"))
    assert not re.search("wrong rows|Filters|Claims", words, re.IGNORECASE)
    bands = pd.read_csv(study / "report/houses/bands.csv")
    assert bands["rows"].sum() == 380 and bands["typical_miss"].iloc[-1] > bands["typical_miss"][0]
    for command in re.findall("<pre>beliefbox (.*)</pre>", page):
        cli(study, *shlex.split(html.unescape(command)))
    assert len(pd.read_csv(study / "predictions.csv")) == 400
    for text in (words, (study / "repro.log").read_text(), cli(study, "score", MODEL)):
        assert not re.findall(r"\bclass\w*|log loss|\bnan\b|\brmse\b", text)

    logged = query(study / "mlflow.db", "SELECT value FROM metrics WHERE key LIKE '%test_rmse'")
    assert pytest.approx(rmse, rel=1e-5) in [value for (value,) in logged]
    aliases = query(study / "mlflow.db", "SELECT name, alias FROM registered_model_aliases")
    assert ("houses", "best") in aliases


@pytest.mark.slow
def test_predict_and_score_give_the_models_numbers(study):
    model, found = load_model(study / MODEL), predicted(study, MODEL, "--explain")
    assert list(found)[:4] == ["prediction", "low", "high", "reason_1"]
    np.testing.assert_allclose(found["prediction"], model.predict(NEW), rtol=1e-6)
    assert (found["reason_1"] != "noise").mean() > 0.9
    half = predicted(study, MODEL, "--interval", 0.5)[["low", "high"]]
    np.testing.assert_allclose(half, model.predict_interval(NEW, 0.5), rtol=1e-6)

    rmse = root_mean_squared_error(NEW["price"], found["prediction"])
    held = NEW["price"].between(found["low"], found["high"]).mean()
    output = cli(study, "score", MODEL, "new.csv")
    assert f"RMSE {rmse:,.0f}, MAE" in output and f"held {held:.1%}" in output

    edges = [each * 1e-15 for each in model.target.edges]
    tiny = {"target": Target(edges=edges, low=0, high=edges[-1])}
    save_model(
        replace(model, preprocessing=model.preprocessing.model_copy(update=tiny)), study / "tiny"
    )
    np.testing.assert_allclose(
        1e15 * predicted(study, "tiny")["prediction"], found["prediction"], rtol=1e-5
    )
    assert "is better than tiny by RMSE" in cli(
        study, "score", MODEL, "new.csv", "--against", "tiny"
    )

    NEW.assign(price=np.nan).to_csv(study / "blank.csv", index=False)
    classifier = FIXTURES / "model.safetensors"
    for words, message in {
        ("predict", MODEL, "new.csv", "-o", "-", "--interval", 90): "should be a share",
        ("predict", classifier, "new.csv", "-o", "-", "--interval", 0.5): "gives no --interval",
        ("score", MODEL, "new.csv", "--against", classifier): "one predicts a number",
        ("score", MODEL, "blank.csv"): "has no number to score",
    }.items():
        assert message in cli(study, *words, fails=True)


@pytest.mark.slow
def test_both_exports_agree_with_predict(study):
    import mlflow.pyfunc

    expected = predicted(study, MODEL)
    cli(study, "export", MODEL, "--format", "onnx", "-o", "model.onnx")
    inputs = {"numbers": NEW[["area", "noise"]].to_numpy(), "categories": NEW[["town"]].to_numpy()}
    session = onnxruntime.InferenceSession(study / "model.onnx")
    found = np.column_stack(session.run(["prediction", "interval"], inputs))
    np.testing.assert_allclose(found, expected[["prediction", "low", "high"]], rtol=1e-5)

    cli(study, "export", MODEL, "--format", "mlflow", "-o", "served")
    served = mlflow.pyfunc.load_model(str(study / "served")).predict(NEW)
    pd.testing.assert_frame_equal(served, expected, rtol=1e-6)


@pytest.mark.slow
def test_compare_and_sweep_go_by_the_rmse(study):
    cli(study, "compare", "houses", "brief", "--output", "compared.csv")
    found = pd.read_csv(study / "compared.csv").iloc[0]
    own = json.loads((study / "results/houses/metrics.json").read_text())["methods"]["dbn-ffn"]
    assert found["rmse_against"] == pytest.approx(own["test_rmse"])
    assert found["difference"] == pytest.approx(found["rmse"] - own["test_rmse"])
    assert found["rmse"] > 2 * own["test_rmse"]
    output = run(study, "beliefbox", "sweep", "houses", "ffn")
    assert "Validation RMSE" in output and "Log loss" not in output


@pytest.mark.parametrize(
    "tables", ["regression-tuning", [{"file": "houses.csv", "target": "price"}]]
)
def test_a_suite_says_that_it_takes_no_target(tmp_path, tables):
    cli(tmp_path, "init", ".")
    params = read_yaml(tmp_path / "params.yaml")
    params["suites"] = {"mine": {"tables": tables, "methods": {"ffn": {}}}}
    (tmp_path / "params.yaml").write_text(yaml_text(params))
    assert "takes no table with a `target`" in cli(tmp_path, "select", "mine", fails=True)
