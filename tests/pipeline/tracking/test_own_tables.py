"""What MLflow holds of studies of a user's own table."""

import json

import numpy as np
import pytest

from beliefbox_pipeline.commands.ui import view_of
from beliefbox_pipeline.tracking.store import open_client
from beliefbox_pipeline.workspace.params_file import read_params
from beliefbox_pipeline.workspace.paths import Workspace
from studies import cli, contents, houses, make_workspace, set_value, small_experiment

DATA = {"source": "table", "file": "rows.csv", "text": ["town"], "id": "code", "drop": ["owner"]}


def study_of(folder, **changes):
    make_workspace(folder, small_experiment(**changes))
    table, number = houses(120, seed=0), np.arange(120).astype(str)
    table = table.assign(
        code=np.char.add("deed-no-", number), owner=np.char.add("owner-of-", number)
    )
    table.assign(owner=table["owner"][::10].repeat(10).to_numpy()).to_csv(
        folder / "rows.csv", index=False
    )
    return folder


def runs_of(folder):
    client = open_client(folder)
    runs = client.search_runs([client.get_experiment_by_name("small").experiment_id])
    return {run.info.run_name: run.data for run in runs}


def test_each_fold_has_its_own_scores_and_no_row_is_named(tmp_path):
    data = DATA | {"label": "town", "text": [], "folds": 3}
    methods = {"mean": {"method": "ffn", "epochs": 3, "keep": "calibrated"}}
    folder = study_of(tmp_path / "study", data=data, methods=methods, metric="log_loss")
    cli(folder, "stratify", "small")
    assert "validation log loss" in cli(folder, "finetune", "small", "mean")
    cli(folder, "evaluate", "small")
    runs = runs_of(folder)
    losses = [runs[f"mean seed 0 fold {fold}"].metrics["test_log_loss"] for fold in (1, 2, 3)]
    assert len(set(losses)) == 3 and "baseline" not in runs["mean mean"].tags
    assert np.mean(losses) == pytest.approx(runs["mean mean"].metrics["test_log_loss"], rel=0.01)
    curves = {name for name in runs["mean seed 0 fold 1"].metrics if name.startswith("curves/")}
    assert {name for name in curves if name.endswith("log_loss")} == {
        "curves/calibrated_validation/log_loss",
        "curves/uncalibrated_validation/log_loss",
    }

    assert b"deed-no-" in (folder / "results/small/details/wrong_rows.csv").read_bytes()
    logged = b"".join(
        [(folder / "mlflow.db").read_bytes(), *contents(folder, "mlartifacts").values()]
    )
    assert b"deed-no-" not in logged and b"owner-of-" not in logged


def test_a_study_without_labels_has_the_score_that_its_view_shows(tmp_path):
    recipe = {"recipe": "unlabelled-1", "pretrain": {"epochs": 2}}
    folder = study_of(tmp_path / "study", data=DATA, methods={}, **recipe)
    for stage in ("stratify", "pretrain", "evaluate"):
        cli(folder, stage, "small")
    _, (shown,) = view_of(Workspace(folder), read_params(folder / "params.yaml"), "small")
    runs = runs_of(folder)
    assert runs["pretrained mean"].metrics[shown] == runs["pretrained seed 0"].metrics[shown] > 0


def test_an_entry_keeps_a_name_that_a_baseline_has(tmp_path):
    data = DATA | {"target": "price"}
    folder = study_of(tmp_path / "study", data=data, metric="rmse", baselines=True)
    set_value(folder, "methods", {"mean": {"method": "ffn", "epochs": 1}})
    for words in ("select small", "stratify small", "finetune small mean", "evaluate small"):
        cli(folder, *words.split())
    metrics = json.loads((folder / "results/small/metrics.json").read_text())
    assert list(metrics["methods"]) == ["mean"] and "mean" not in metrics["baselines"]
