"""The registry and the verdicts follow the workspace, and what the user did in MLflow stays."""

import json
import re
import shutil
from pathlib import Path

import pytest

from beliefbox import load_model
from beliefbox_pipeline.commands import ui
from beliefbox_pipeline.stored.training_records import TrainingRecord
from beliefbox_pipeline.study.workspace import Workspace
from beliefbox_pipeline.tracking.outbox import open_outbox
from beliefbox_pipeline.tracking.record import Record
from beliefbox_pipeline.tracking.store import open_client
from studies import (
    cli,
    commit_all,
    free_port,
    litter,
    make_workspace,
    query,
    run,
    small_experiment,
    stages_run,
    tracked,
)

MODEL, NOTE = "models/small.safetensors", "mlflow.note.content"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A calibrated study with a final model. A test that changes it takes `folder`, a copy."""
    methods = {"dbn-ffn": {"epochs": 2}}
    experiment = small_experiment(calibrate=True, handover=True, methods=methods)
    folder = make_workspace(tmp_path_factory.mktemp("selection") / "study", experiment)
    run(folder, "dvc", "repro")
    commit_all(folder)
    return folder


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "study")


@pytest.fixture
def open_ui(monkeypatch):
    """`beliefbox ui`, up to the point where it starts the web server."""
    monkeypatch.setattr(ui, "_serve", lambda _uri, _port, pages, _log: ui._show("", pages))
    return lambda folder, **options: cli(folder, "ui", "--port", free_port(), **options)


def runs_in(client, experiment="small"):
    return client.search_runs([client.get_experiment_by_name(experiment).experiment_id])


def named(client, name, experiment="small"):
    (found,) = [each for each in runs_in(client, experiment) if each.info.run_name == name]
    return found


def verdicts(client):
    found = runs_in(client) + runs_in(client, "small.handover")
    return {each.info.run_id: each.data.tags.get("verdict") for each in found}


def best(folder):
    version = open_client(folder).get_model_version_by_alias("small", "best")
    return next((folder / "mlartifacts").glob(f"*/{version.run_id}/**/data/*")).read_bytes()


@pytest.mark.slow
def test_the_best_model_is_the_workspaces_through_a_temporary_run_and_a_rollback(folder, open_ui):
    client, first = open_client(folder), (folder / MODEL).read_bytes()
    before = verdicts(client)
    assert best(folder) == first and "superseded" not in before.values()
    client.update_registered_model("small", "Mine")

    longer = "experiments.small.methods.dbn-ffn.epochs=3"
    run(folder, "dvc", "exp", "run", "--temp", "--name", "longer", "--set-param", longer)
    assert best(folder) == first and len(client.search_model_versions()) == 1
    cli(folder, "prepare")
    added = {key: each for key, each in verdicts(client).items() if key not in before}
    assert len(added) == 4 and set(added.values()) == {"superseded"}

    run(folder, "dvc", "exp", "apply", "longer")
    open_ui(folder)
    assert best(folder) == (folder / MODEL).read_bytes() != first
    applied = verdicts(client)
    assert [each for each in applied.values() if each == "superseded"] == ["superseded"] * 4
    assert "superseded" not in map(applied.get, added)

    run(folder, "git", "checkout", "HEAD", "--", ".")
    run(folder, "dvc", "checkout")
    assert stages_run(run(folder, "dvc", "repro")) == ["prepare"]
    assert best(folder) == first and verdicts(client) == before | added
    assert client.get_registered_model("small").description == "Mine" and litter(folder) == []


def test_an_unchanged_workspace_does_not_import_mlflow(original):
    imported = run(original, "beliefbox", "prepare", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert re.search(r"\| +filelock$", imported, re.M)
    assert not re.search(r"\| +(mlflow|pandas)$", imported, re.M)


def test_a_workspace_that_has_lost_its_model_has_no_best(folder):
    (folder / MODEL).unlink()
    cli(folder, "prepare")
    assert open_client(folder).get_registered_model("small").aliases == {}


def test_scores_and_checkpoints_are_calibrated_as_in_the_report(original, tmp_path):
    client = open_client(original)
    seed = named(client, "dbn-ffn seed 0")
    scores = json.loads((original / "results/small/metrics.json").read_text())["methods"]["dbn-ffn"]
    for name in ("validation_error", "validation_log_loss"):
        history = client.get_metric_history(seed.info.run_id, f"best_{name}")
        assert [each.value for each in history] == [scores["seeds"]["0"][name]]
        assert name not in seed.data.metrics
    curve = client.get_metric_history(seed.info.run_id, "curves/uncalibrated_validation_log_loss")
    assert curve[int(seed.data.metrics["best_epoch"])].value != scores["validation_log_loss"]

    files = Path(client.download_artifacts(seed.info.run_id, "checkpoints", tmp_path))
    stored = original / "artifacts/small/dbn-ffn/seed-0.safetensors"
    assert (files / "best.safetensors").read_bytes() == stored.read_bytes()
    assert load_model(files / "last.safetensors").decision.sharpness != 1


def test_the_final_models_run_links_to_the_study_and_to_its_training(original):
    client = open_client(original)
    final = client.get_run(client.get_model_version_by_alias("small", "best").run_id)
    wanted = [named(client, "dbn-ffn mean"), named(client, "dbn-ffn seed 0")]
    wanted.append(named(client, "dbn-ffn seed 0", "small.handover"))
    assert re.findall(r"/runs/(\w+)", final.data.tags[NOTE]) == [w.info.run_id for w in wanted]
    assert final.data.tags["verdict"] == "selected model"


def test_what_the_user_wrote_stays(folder, open_ui):
    client = open_client(folder)
    open_ui(folder)
    client.update_registered_model("small", "Mine")
    client.update_model_version("small", 1, "Mine")
    for each in runs_in(client):
        client.set_tag(each.info.run_id, NOTE, "Mine")
        client.set_tag(each.info.run_id, "entry", "Mine")
    experiment = client.get_experiment_by_name("small").experiment_id
    client.set_experiment_tag(experiment, "mlflow.sharedViewState.best-first", "Mine")
    own = client.create_run(experiment).info.run_id
    client.set_terminated(own)
    tables = ("tags", "experiment_tags", "registered_models", "model_versions")
    before = [query(folder / "mlflow.db", f"SELECT * FROM {table}") for table in tables]
    open_ui(folder)
    assert [query(folder / "mlflow.db", f"SELECT * FROM {table}") for table in tables] == before


@pytest.mark.parametrize("what", ["runs", "experiment", "version", "model"])
def test_what_the_user_deleted_stays_deleted(folder, open_ui, what):
    client = open_client(folder)
    if what == "runs":
        for each in runs_in(client):
            client.delete_run(each.info.run_id)
    elif what == "experiment":
        client.delete_experiment(client.get_experiment_by_name("small").experiment_id)
    elif what == "version":
        client.delete_model_version("small", 1)
    else:
        client.delete_registered_model("small")

    def left():
        found = (client.search_experiments, client.search_registered_models)
        return [len(search()) for search in (*found, client.search_model_versions)], [
            each.info.run_id for each in runs_in(client)
        ]

    before = left()
    assert "warning" not in open_ui(folder).lower()
    assert left() == before and litter(folder) == []


def test_new_work_arrives_after_a_deletion_and_brings_nothing_back(folder):
    client = open_client(folder)

    def post(key, status):
        record = TrainingRecord(
            key=key, experiment="small", method=key, seed=0, settings={}, input_sha256=""
        )
        with open_outbox(Workspace(folder)) as outbox:
            outbox.post(Record(training_record=record, status=status))

    post("resumed", "KILLED")
    client.delete_experiment(client.get_experiment_by_name("small").experiment_id)
    post("new", "FINISHED")
    post("resumed", "FINISHED")
    assert {each.info.run_name for each in runs_in(client)} == {"new seed 0", "resumed seed 0"}


def test_a_damaged_database_is_named_and_left_as_it_is(folder, open_ui):
    path = folder / "mlflow.db"
    whole = path.read_bytes()
    truncated = (b"", whole[: len(whole) // 2], whole[:-100])
    for damaged in (*truncated, b"no database" * 999, whole[:-40960] + b"x" * 40960):
        path.write_bytes(damaged)
        for output in (open_ui(folder, fails=True), cli(folder, "prepare", fails=True)):
            assert "mlflow.db is damaged" in output and "rename it to mlflow.db.damaged" in output
        assert path.read_bytes() == damaged


def test_the_next_run_makes_a_lost_database_again(folder):
    before = {name for name, _ in tracked(folder / "mlflow.db")[0]}
    (folder / "mlflow.db").rename(folder / "mlflow.db.damaged")
    cli(folder, "prepare")
    assert {name for name, _ in tracked(folder / "mlflow.db")[0]} == before
    assert best(folder) == (folder / MODEL).read_bytes()
