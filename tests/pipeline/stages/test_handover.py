"""From a table with costs to a final model, by the real DVC, and what is done with it."""

import json
import os
import shutil
import sys

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from filelock import FileLock
from scipy.special import expit
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

from beliefbox import DBNClassifier, load_model
from beliefbox.core.data import Data
from beliefbox.core.units import StackUnits
from beliefbox.estimators.arguments import study_of
from beliefbox.study.rows import Rows
from beliefbox.training import baselines
from beliefbox.training.baselines import baseline_predictions
from beliefbox.training.phases import Setup
from beliefbox_pipeline.tracking.store import open_client
from beliefbox_pipeline.workspace.params_file import read_params, read_yaml
from studies import FIXTURES, cli, litter, run, set_value, stages_run

COSTS, MODEL = np.array([[0, 20], [1, 0]]), "models/faults.safetensors"


def faults(rows, seed):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "unit": [f"U-{number:05}" for number in range(rows)],
            "mode": random.choice(["idle", "run", "test"], rows),
            "heat": random.normal(size=rows).round(3),
            "noise": random.normal(size=rows).round(3),
        }
    )
    probabilities = expit(1.5 * table["heat"] + (table["mode"] == "run") - 2.8)
    return table.assign(state=np.where(random.random(rows) < probabilities, "failed", "fine"))


TABLE, NEW = faults(1500, 0), faults(4000, 1)


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "handover"
    with FileLock(f"{folder}.lock"):
        if not folder.with_suffix(".log").exists():
            cli(base, "init", folder)
            TABLE.to_csv(folder / "faults.csv", index=False)
            NEW.to_csv(folder / "new.csv", index=False)
            cli(folder, "add", "faults.csv", "--label", "state", "--id", "unit")
            usual = read_yaml(folder / "params.yaml")["experiments"]["faults"]["methods"]["dbn-ffn"]
            methods = {"dbn-ffn": usual | {"epochs": 5}, "ffn": usual | {"epochs": 0}}
            changes = {"methods": methods, "layers": [16], "xla": False, "data.folds": 3}
            for key, value in (changes | {"costs": COSTS.tolist(), "metric": "cost"}).items():
                set_value(folder, key, value, "faults")
            cli(folder, "select", "faults")
            folder.with_suffix(".log").write_text(run(folder, "dvc", "repro"))
    return folder


def cost(truth, predictions):
    return COSTS[(truth == "fine") * 1, (predictions == "fine") * 1].mean()


def test_every_row_is_tested_once_by_a_model_that_never_saw_it(folder):
    metrics = json.loads((folder / "results/faults/metrics.json").read_text())
    assert (metrics["test_rows"], metrics["folds"], len(metrics["baselines"])) == (1500, 3, 5)
    notes = pd.read_parquet(folder / "data/splits/faults/test/labels.parquet")
    predictions = pd.Series("", TABLE.index)
    for fold, rows in notes.groupby("fold")["row"]:
        model = load_model(folder / f"artifacts/faults/dbn-ffn/seed-0-fold-{fold}.safetensors")
        predictions[rows - 2] = model.predict(TABLE.iloc[rows - 2])
        seen = np.load(folder / f"data/splits/faults/training/shared-fold-{fold}/inputs.npy")
        tested = model.preprocessing.transform(TABLE.iloc[rows - 2])
        assert not {row.tobytes() for row in seen} & {row.tobytes() for row in tested}
    assert metrics["methods"]["dbn-ffn"]["test_cost"] == pytest.approx(
        cost(TABLE["state"], predictions)
    )
    wrong = pd.read_csv(folder / "results/faults/details/wrong_rows.csv")
    assert sorted(wrong["id"]) == TABLE["unit"][predictions != TABLE["state"]].tolist()
    assert (TABLE["unit"].iloc[wrong["row"] - 2].to_numpy() == wrong["id"]).all()


def test_the_results_name_the_columns_that_matter_and_judge_the_probabilities(folder):
    assert pd.read_csv(folder / "results/faults/details/importance.csv")["column"][0] == "heat"
    found = json.loads((folder / "results/faults/details/details.json").read_text())[
        "probabilities"
    ]
    best = roc_auc_score(TABLE["state"] == "failed", 1.5 * TABLE["heat"] + (TABLE["mode"] == "run"))
    assert found["auc"][0] == pytest.approx(best, abs=0.04)
    assert found["mean"][0] == pytest.approx((TABLE["state"] == "failed").mean(), abs=0.03)
    page = (folder / "report/index.html").read_text()
    assert all(word in page for word in ("Reliability", "Average precision", "Wrong rows", MODEL))


def test_the_model_saw_every_row_is_calibrated_and_decides_by_cost(folder):
    model = load_model(folder / MODEL)
    assert sum(model.card["data"]["rows_by_class"]) == 1500
    assert "3-fold cross-validation over 1,500 rows" in model.card["expected"]["estimated_by"]
    probabilities, predictions = model.predict_proba(NEW)[:, 0], model.predict(NEW)
    assert probabilities.mean() == pytest.approx((TABLE["state"] == "failed").mean(), abs=0.02)
    assert ((predictions == "failed") == (probabilities > 1 / 21)).all()
    found, expected = cost(NEW["state"], predictions), model.card["expected"]
    assert abs(found - expected["value"]) < expected["margin"]
    assert found < 0.9 * (NEW["state"] == "fine").mean()  # the cost of alarming on every row
    assert f"cost {found:.4f}" in cli(folder, "score", MODEL, "new.csv")
    assert f"Best model: {MODEL}" in folder.with_suffix(".log").read_text()
    assert litter(folder) == []


def test_a_threshold_is_obeyed_by_predict_the_estimator_and_both_exports(folder, tmp_path):
    goal = ("--class", "failed", "--recall", 0.6, "--output", "strict")
    cli(tmp_path, "threshold", folder / MODEL, *goal)
    cli(tmp_path, "predict", "strict", folder / "new.csv", "-o", "out.csv", "--keep", "unit")
    found = pd.read_csv(tmp_path / "out.csv")
    predictions = found["prediction"].tolist()
    assert found["unit"].tolist() == NEW["unit"].tolist()
    assert (found["prediction"][NEW["state"] == "failed"] == "failed").mean() == pytest.approx(
        0.6, abs=0.08
    )
    estimator = DBNClassifier.load(tmp_path / "strict")
    assert estimator.predict(NEW[["mode", "heat", "noise"]]).tolist() == predictions

    inputs = {
        "numbers": NEW[["heat", "noise"]].to_numpy(),
        "categories": NEW[["mode"]].to_numpy(object),
    }
    for model, expected in (
        ("strict", predictions),
        (folder / MODEL, load_model(folder / MODEL).predict(NEW)),
    ):
        cli(tmp_path, "export", model, "--format", "onnx", "-o", "model.onnx")
        probabilities, names = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(
            ["probabilities", "prediction"], inputs
        )
        np.testing.assert_allclose(probabilities[:, 0], found["probability_failed"], atol=1e-5)
        assert (names != expected).sum() <= 1  # a row may lie within rounding of the boundary
    cli(tmp_path, "export", "strict", "--format", "mlflow", "-o", "served")
    program = "import sys, mlflow, pandas as pd; rows = pd.read_csv(sys.argv[1])\n"
    program += "print(*mlflow.pyfunc.load_model('served').predict(rows)['prediction'])"
    assert " ".join(predictions) in run(tmp_path, sys.executable, "-c", program, folder / "new.csv")


def test_one_absurd_value_is_named_and_is_the_most_novel(folder, tmp_path):
    rows = NEW[:200].assign(heat=[1e6, *NEW["heat"][1:200]])
    rows.to_csv(tmp_path / "in.csv", index=False)
    output = cli(tmp_path, "predict", folder / MODEL, "in.csv", "-o", "out.csv", "--novelty")
    novelty = pd.read_csv(tmp_path / "out.csv")["novelty"]
    assert "column 'heat'" in output and "1e+06" in output
    assert novelty[0] == 1 and 0.4 < novelty.median() < 0.6


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (f"threshold {MODEL} --class failed -o x", "either --recall or --precision"),
        (f"threshold {MODEL} --class failed --recall 90 -o x", "a share such as 0.9"),
        (f"threshold {MODEL} --class worn --recall 0.9 -o x", "no class 'worn'"),
        (f"threshold {MODEL} --class failed --recall 0.9 -o {MODEL}", "an input of this command"),
        ("threshold OLD --class failed --recall 0.9 -o x", "no probabilities of held-out rows"),
        ("predict OLD new.csv --novelty -o x", "no profile of its training rows"),
        (f"predict {MODEL} new.csv --keep serial -o x", "has no column 'serial'"),
        ("score OLD new.csv", "with --label"),
    ],
)
def test_a_bad_request_is_named_and_writes_nothing(folder, words, message):
    words = [FIXTURES / "model.safetensors" if each == "OLD" else each for each in words.split()]
    assert message in cli(folder, *words, fails=True)
    assert not (folder / "x").exists()


def test_load_reports_the_arguments_that_made_it(folder):
    arguments = clone(DBNClassifier.load(folder / MODEL)).get_params()
    expected = {"class_weight": "balanced", "costs": COSTS.tolist(), "optimiser": "adam"}
    expected |= {"epochs": 5, "updates_per_epoch": 50, "ramps": 4, "calibrate": True}
    assert arguments == arguments | expected


def test_add_and_the_classifier_take_the_same_defaults(tmp_path):
    cli(tmp_path, "init", ".")
    TABLE[:90].to_csv(tmp_path / "t.csv", index=False)
    cli(tmp_path, "add", "t.csv", "--label", "state")
    experiment = read_params(tmp_path / "params.yaml").experiments["t"]

    rows = Rows(TABLE[["mode", "heat", "noise"]][:90], pd.Categorical(TABLE["state"][:90]))
    for method in experiment.methods:
        study = study_of(DBNClassifier(method=method).get_params(), rows)
        assert study.data.given.items() >= {"ramps": experiment.data.ramps}.items()
        for name in study.jobs:  # `add` scores a skewed table by balanced error
            own, usual = (each.entry(name).recipe | {"metric": ""} for each in (study, experiment))
            assert own == usual, name


@pytest.mark.slow
def test_the_registry_follows_the_model_when_a_setting_goes_and_comes_back(folder, tmp_path):
    study, first = shutil.copytree(folder, tmp_path / "study"), (folder / MODEL).read_bytes()

    def registered():
        client = open_client(study)
        version = client.get_model_version_by_alias("faults", "best")
        return next((study / "mlartifacts").glob(f"*/{version.run_id}/**/data/*")).read_bytes()

    assert registered() == first
    for calibrate in (False, True):
        set_value(study, "calibrate", calibrate, "faults")
        assert "handover@faults" in stages_run(run(study, "dvc", "repro"))
        assert registered() == (study / MODEL).read_bytes()
        assert (registered() == first) == calibrate


def test_the_forests_memory_does_not_grow_with_its_trees():
    random = np.random.default_rng(0)
    inputs, labels = random.random((1500, 2), np.float32), np.arange(1500, dtype=np.int32) % 100
    program = Data(inputs, labels, inputs[:9], labels[:9]), Setup((1,), 100, StackUnits(), 0)

    held = [
        sum(tree.tree_.value.nbytes for tree in part.fit(inputs, labels).estimators_)
        for part in baselines._forest_in_parts(1500, program[1])
    ]
    assert max(held) < 70e6 < sum(held) / 3
    _, predictions = baseline_predictions("random-forest", *program, 2, inputs[:200])
    assert (predictions.argmax(axis=1) == labels[:200]).mean() > 0.95
    np.testing.assert_allclose(np.exp(predictions).sum(axis=1), 1)
