"""The runs of entries with names of their own, of a plug-in's method, and of a suite."""

import json
import shutil
import sys

import pytest

from beliefbox_pipeline.commands import ui
from beliefbox_pipeline.tracking.store import open_client
from beliefbox_pipeline.workspace.params_file import yaml_text
from beliefbox_pipeline.workspace.plugins import use_plugins
from studies import FIXTURES, cli, free_port, make_workspace, run, small_experiment, tracked

# Every process that reads these settings imports TensorFlow for the plug-in.
pytestmark = pytest.mark.slow

PLUGIN = """
from beliefbox.methods import register
from beliefbox.objectives import Loss, cross_entropy

def loss(step):
    own = cross_entropy.loss(step)
    return Loss(own.surrogate, {"half (nats)": own.terms["cross_entropy"] / 2})

register("own", loss, settings={"gain": 1.5})
"""
# In one process, as every stage would import TensorFlow again for the plug-in.
STAGES = """
from pathlib import Path
from beliefbox_pipeline.stages import evaluate, stratify, suite, train
from beliefbox_pipeline.workspace.params_file import read_experiment
from beliefbox_pipeline.workspace.paths import Workspace

workspace = Workspace(Path())
experiment = read_experiment(workspace.params, "small")
stratify.stratify(workspace, "small")
train.train(workspace, "pretrain", "small", experiment.jobs[:2])
train.train(workspace, "finetune", "small", experiment.jobs[2:])
evaluate.evaluate(workspace, "small")
suite.run_suite(workspace, "many")
"""
ENTRIES = {
    "dbn-ffn": {"epochs": 1},
    "wide": {"method": "dbn-ffn", "epochs": 1, "layers": [16]},
    "own": {"epochs": 1},
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = make_workspace(tmp_path_factory.mktemp("entries") / "study", small_experiment())
    (folder / "own.py").write_text(PLUGIN)
    shutil.copy(FIXTURES / "rows.csv", folder)
    suite = small_experiment(
        tables=["rows.csv"],
        data={"label": "status", "text": ["mode"], "drop": ["id"], "folds": 2},
        methods={"ffn": {"epochs": 1}, "fast": {"method": "ffn", "epochs": 1, "learning_rate": 1}},
    )
    params = {"selected": ["many", "small"], "plugins": ["own.py"], "suites": {"many": suite}}
    params["experiments"] = {"small": small_experiment(methods=ENTRIES)}
    (folder / "params.yaml").write_text(yaml_text(params))
    run(folder, sys.executable, "-c", STAGES)
    return folder


def runs_in(client, experiment):
    found = client.search_runs([client.get_experiment_by_name(experiment).experiment_id])
    return {each.info.run_name: each for each in found}


def test_named_entries_and_plug_ins_have_their_own_runs_and_starts(folder):
    runs = runs_in(open_client(folder), "small")
    metrics = json.loads((folder / "results/small/metrics.json").read_text())
    means = {f"{entry} mean" for entry in ENTRIES}
    assert runs.keys() == {f"{entry} seed 0" for entry in metrics["entries"]} | means
    assert len(runs) == 8
    wide, stack = runs["wide seed 0"].data, metrics["entries"]["wide"]["start"]
    assert (wide.tags["method"], wide.tags["entry"]) == ("dbn-ffn", "wide")
    assert stack != "pretrained"
    assert wide.tags["start_run_id"] == runs[f"{stack} seed 0"].info.run_id
    assert wide.metrics["test_error"] == metrics["methods"]["wide"]["test_error"]
    own = runs["own seed 0"].data
    assert own.params["gain"] == "1.5" and {"half__nats_", "test_error"} <= own.metrics.keys()


def test_the_ui_publishes_a_finished_suite_and_has_a_page_for_all_that_is_selected(
    folder, tmp_path, monkeypatch
):
    study, shown = shutil.copytree(folder, tmp_path / "study"), []
    (study / "mlflow.db").unlink()
    monkeypatch.setattr(ui, "_serve", lambda _uri, _port, pages, _log: shown.append(pages))
    cli(study, "ui", "--port", free_port())
    use_plugins([])  # other tests share this process's table of methods
    assert tracked(study / "mlflow.db") == tracked(folder / "mlflow.db")
    runs = runs_in(open_client(study), "many")
    metrics = json.loads((study / "results/many/metrics.json").read_text())
    assert runs.keys() == {"ffn", "fast"}
    assert runs["fast"].data.metrics["ratio"] == metrics["methods"]["fast"]["ratio"]
    (pages,) = shown
    assert f"/experiments/{runs['fast'].info.experiment_id}/runs" in pages["The runs of many"]
    model = "The model models:/small@best and its card"
    assert list(pages) == ["The runs of many", "The runs of small", model]
