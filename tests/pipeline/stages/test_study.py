"""A whole study, run by the real DVC."""

import json
import shutil
import sys

import numpy as np
import pandas as pd
import pytest

from beliefbox import DBNClassifier, load_model, save_model
from beliefbox.methods import METHODS
from beliefbox_pipeline.stages.prepare import check_plan
from beliefbox_pipeline.workspace.params_file import read_params
from beliefbox_pipeline.workspace.paths import Workspace
from studies import (
    REPOSITORY,
    cli,
    commit_all,
    contents,
    litter,
    run,
    set_value,
    stages_run,
    tracked,
)


def model_path(folder, method, seed=0):
    return folder / "artifacts" / "small" / method / f"seed-{seed}.safetensors"


def test_the_committed_plan_is_current():
    check_plan(Workspace(REPOSITORY), read_params(REPOSITORY / "params.yaml"))


def test_the_run_ends_with_a_table_and_leaves_no_noise_or_litter(finished):
    output = finished.with_suffix(".log").read_text()
    ending = output[output.index("> beliefbox report") :]
    assert all(method.title in ending for method in METHODS.values())
    assert "report/index.html" in ending and "Best model: artifacts/small/" in ending
    assert not [
        word for word in ("tensorflow", "I0000", "absl", "mlflow.", "\x1b") if word in output
    ]
    assert litter(finished) == []


def test_metrics_are_those_of_the_stored_models_on_every_test_row(finished):
    metrics = json.loads((finished / "results/small/metrics.json").read_text())
    rows = pd.read_parquet(finished / "data/splits/small/test/rows.parquet")
    stored = pd.read_parquet(finished / "results/small/details/predictions.parquet").astype(str)
    assert metrics["test_rows"] == len(rows) == len(stored)
    assert list(metrics["methods"]) == list(METHODS)
    for method, scores in metrics["methods"].items():
        errors = []
        for seed in (0, 1):
            predictions = DBNClassifier.load(model_path(finished, method, seed)).predict(rows)
            assert predictions.tolist() == stored[f"{method}/seed-{seed}"].tolist()
            errors.append((predictions != stored["label"]).mean())
        assert [each["test_error"] for each in scores["seeds"].values()] == pytest.approx(errors)
        assert scores["test_error"] == pytest.approx(np.mean(errors))


@pytest.mark.parametrize("method", [name for name, each in METHODS.items() if each.boxed])
def test_every_boxed_artifact_lies_within_delta_of_its_centre(finished, method):
    for seed in (0, 1):
        pair = (load_model(model_path(finished, m, seed)) for m in (method, METHODS[method].start))
        boxed, centre = (model.parameters for model in pair)
        names = [name for name in centre if name.startswith("rbm.")]
        assert max(np.abs(boxed[name].astype(float) - centre[name]).max() for name in names) <= 0.05


def test_one_delta_reruns_one_method_and_dvcs_own_commands_work(study):
    assert stages_run(run(study, "dvc", "repro")) == ["prepare"]
    before = contents(study, "artifacts")
    commit_all(study)
    setting = "experiments.small.methods.ffn-dbnopt.delta=0.001"
    output = run(study, "dvc", "exp", "run", "-S", setting)
    assert stages_run(output) == ["prepare", "box-small", "evaluate@small", "report"]
    changed = [name for name, now in contents(study, "artifacts").items() if now != before[name]]
    assert {name.split("/")[2] for name in changed} == {"ffn-dbnopt"}
    assert "methods.bl.test_error" in run(study, "dvc", "metrics", "show")
    run(study, "dvc", "plots", "show")
    assert "validation_error" in (study / "dvc_plots" / "index.html").read_text()


def test_a_box_reads_the_stored_artifact(study):
    stored = load_model(model_path(study, "pretrained"))
    stored.parameters["rbm.0.hidden_bias"][:] = 3.25
    save_model(stored, model_path(study, "pretrained"))
    output = run(study, "beliefbox", "box", "small", "ffn-dbn")
    bias = load_model(model_path(study, "ffn-dbn")).parameters["rbm.0.hidden_bias"]
    assert np.abs(bias - 3.25).max() <= 0.05
    assert "seed 1: already trained" in output


def test_a_stored_model_that_does_not_suit_the_experiment_is_refused(study):
    set_value(study, "layers", [24, 8])
    output = cli(study, "box", "small", "ffn-dbn", fails=True)
    assert (
        "pretrained/seed-0.safetensors: has the shape 64-24-16, but small needs 64-24-8" in output
    )
    assert model_path(study, "ffn-dbn").exists()


def test_without_score_test_the_test_rows_are_never_opened(study):
    set_value(study, "score_test", False)
    shutil.rmtree(study / "data/splits/small/test")
    run(study, "beliefbox", "evaluate", "small")
    assert "test_error" not in (study / "results/small/metrics.json").read_text()
    assert "were not scored" in cli(study, "report")


@pytest.mark.slow
def test_a_fresh_clone_boxes_from_the_pulled_weights_and_regains_their_runs(study, tmp_path):
    run(study, "dvc", "remote", "add", "--default", "shelf", tmp_path / "shelf")
    run(study, "dvc", "push")
    commit_all(study)
    run(tmp_path, "git", "clone", "--quiet", study, clone := tmp_path / "clone")
    run(clone, "dvc", "pull")
    set_value(clone, "methods.el-dbnopt.delta", 0.002)
    output = run(clone, "dvc", "repro")
    assert stages_run(output) == ["prepare", "box-small", "evaluate@small", "report"]

    def others(folder):
        found = tracked(folder / "mlflow.db")
        return [[each for each in rows if not each[0].startswith("el-dbnopt")] for rows in found]

    assert others(clone) == others(study)


def test_stages_that_train_nothing_never_import_tensorflow(study):
    program = """
import sys
from beliefbox_pipeline.cli import app
def call(line, *absent):
    app(line.split(), standalone_mode=False)
    assert not set(absent) & set(sys.modules), (line, set(absent) & set(sys.modules))
call("--help", "numpy", "pydantic")
call("prepare", "pandas", "mlflow")
call("predict artifacts/small/bl/seed-0.safetensors data/splits/small/test/rows.parquet -o out.csv",
     "sklearn", "mlflow")
for line in ("download digits", "stratify small", "evaluate small", "report"):
    call(line, "tensorflow")
"""
    assert "Best model" in run(study, sys.executable, "-c", program)


def test_the_report_is_the_same_bytes_again_and_needs_no_network(study, browser):
    before = contents(study, "report")
    cli(study, "report")
    assert contents(study, "report") == before
    page, requests = browser.new_page(viewport={"width": 390, "height": 800}), []
    page.on("request", lambda request: requests.append(request.url.partition(":")[0]))
    page.goto((study / "report" / "index.html").as_uri())
    assert requests.count("file") == 1 and set(requests) <= {"file", "data"}
    assert "1.17%" in page.locator("tr", has_text="EL-DBNOPT").first.inner_text()  # the paper's
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 9
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
