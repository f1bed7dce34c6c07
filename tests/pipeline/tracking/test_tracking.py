"""What MLflow holds, with the real database, server and UI."""

import json
import re
import shutil
import sys
import threading
from contextlib import ExitStack, closing, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from beliefbox import load_model
from beliefbox.core.files import file_digest, write_whole
from beliefbox_pipeline.stored.training_records import TrainingRecord
from beliefbox_pipeline.tracking.live import LiveLog
from beliefbox_pipeline.tracking.store import open_client
from beliefbox_pipeline.tracking.sync import sync
from beliefbox_pipeline.workspace.paths import Workspace
from studies import (
    cli,
    free_port,
    group_members,
    listening,
    litter,
    query,
    run,
    running,
    set_value,
    small_experiment,
    stratified,
    tracked,
    wait_until,
)

CURVE = "curves/uncalibrated_validation/error"


@pytest.fixture(scope="module")
def moved(finished, tmp_path_factory):
    """One copy of the finished study, under an awkward name, for the tests that only read it."""
    return shutil.copytree(finished, tmp_path_factory.mktemp("tracking") / "moved study 100%")


@pytest.fixture(scope="module")
def split(tmp_path_factory):
    return stratified(tmp_path_factory.mktemp("split") / "study", small_experiment())


@pytest.fixture
def folder(split, tmp_path):
    """A workspace that is ready to train, and has no runs yet."""
    return shutil.copytree(split, tmp_path / "study")


def all_runs(client):
    return client.search_runs([client.get_experiment_by_name("small").experiment_id])


def runs_of(client):
    seeds = [each for each in all_runs(client) if "mean" not in each.data.tags]
    return {(each.data.tags["method"], int(each.data.tags["seed"])): each for each in seeds}


def test_every_run_has_its_settings_metrics_links_and_files_after_a_move(moved, tmp_path):
    client = open_client(moved)
    runs = runs_of(client)
    assert {each.info.status for each in runs.values()} == {"FINISHED"}
    boxed, commit = runs["el-dbnopt", 1], run(moved, "git", "rev-parse", "HEAD").strip()
    assert boxed.data.params["delta"] == "0.05"
    assert boxed.data.tags["mlflow.source.git.commit"] == commit
    assert boxed.data.tags["start_run_id"] == runs["dbn-ffn", 1].info.run_id
    split = moved / "data/splits/small/training/shared/split.json"
    assert boxed.data.tags["input_sha256"] == file_digest(split)

    wanted = {
        "el-dbnopt": {"expected_loss", "training_error", "share_at_wall", "test_recall/7"},
        "bl": {"cross_entropy", "squared_gradient_norm", "pseudo_likelihood", "mu"},
        "dbn-loss": {"free_energy_gap", "reconstruction_error", "rho", CURVE},
        "pretrained": {"rbm.0/pseudo_likelihood", "rbm.1/reconstruction_error"},
    }
    for method, names in wanted.items():
        assert names <= runs[method, 0].data.metrics.keys()
    scores = json.loads((moved / "results/small/metrics.json").read_text())["methods"]["el-dbnopt"]
    assert boxed.data.metrics["test_error"] == scores["seeds"]["1"]["test_error"]
    history = client.get_metric_history(boxed.info.run_id, CURVE)
    assert [each.step for each in history] == [0, 1, 2, 3, 4]

    assert boxed.info.artifact_uri.startswith(moved.as_uri())
    names = {"epoch-0002", "epoch-0004", "best", "last"}
    files = Path(client.download_artifacts(boxed.info.run_id, "", tmp_path))
    assert {path.stem for path in (files / "checkpoints").iterdir()} == names
    artifact = moved / "artifacts/small/el-dbnopt/seed-1.safetensors"
    assert (files / "checkpoints" / "best.safetensors").read_bytes() == artifact.read_bytes()
    assert pd.read_csv(files / "confusion_matrix.csv", index_col=0).shape == (10, 10)
    layer = client.list_artifacts(runs["pretrained", 0].info.run_id, "checkpoints/rbm.1")
    assert {Path(each.path).stem for each in layer} == names


def test_a_runs_times_are_those_of_its_training(moved):
    client, database = open_client(moved), moved / "mlflow.db"
    trained = [each for each in runs_of(client).values() if "baseline" not in each.data.tags]
    assert len(trained) == 20
    for info, tags in ((each.info, each.data.tags) for each in trained):
        seconds = (info.end_time - info.start_time) / 1000
        assert seconds == pytest.approx(float(tags["training_seconds"]), abs=0.051)
        assert tags["device"] == "CPU"
    stack = runs_of(client)["pretrained", 0].info
    names = ("rbm.0/reconstruction_error", "rbm.1/reconstruction_error")
    times = [m.timestamp for name in names for m in client.get_metric_history(stack.run_id, name)]
    assert times == sorted(times) and times[0] == stack.start_time < times[1]
    assert times[-1] == stack.end_time
    outside = "SELECT key FROM metrics JOIN runs USING (run_uuid) WHERE timestamp > end_time"
    assert query(database, outside) == []


def test_a_baseline_has_a_run_for_each_seed(moved):
    forest = runs_of(open_client(moved))["random-forest", 1].data.metrics
    metrics = json.loads((moved / "results/small/metrics.json").read_text())
    scores = metrics["baselines"]["random-forest"]["seeds"]["1"]
    assert forest["test_error"] == scores["test_error"] and "test_recall/7" in forest
    assert forest["best_validation_error"] == scores["validation_error"]


def test_without_a_handover_the_selected_methods_best_seed_is_registered(moved):
    details = json.loads((moved / "results/small/details/details.json").read_text())
    best = details["best"]["method"]
    client = open_client(moved)
    version = client.get_model_version_by_alias("small", "best")
    assert version.tags["method"] == best
    assert "64-24-16-10" in version.description == client.get_registered_model("small").description
    assert "**Inputs:** pixel" in version.description
    program = """
import mlflow, pandas as pd
model = mlflow.pyfunc.load_model("models:/small@best")
print(*model.predict(pd.read_parquet("data/splits/small/test/rows.parquet"))["prediction"])
"""
    output = run(
        moved, sys.executable, "-c", program, env={"MLFLOW_TRACKING_URI": "sqlite:///mlflow.db"}
    )
    seed = client.get_run(version.run_id).data.tags["seed"]
    model = load_model(moved / f"artifacts/small/{best}/seed-{seed}.safetensors")
    rows = pd.read_parquet(moved / "data/splits/small/test/rows.parquet")
    assert " ".join(model.predict(rows)) in output


def test_each_method_has_a_mean_and_the_reports_verdict(moved):
    client = open_client(moved)
    metrics = json.loads((moved / "results/small/metrics.json").read_text())
    details = json.loads((moved / "results/small/details/details.json").read_text())
    expected = {key: each["verdict"] for key, each in details["against_best"].items()}
    expected[details["best"]["method"]] = "selected method"
    runs = {each.info.run_name: each.data for each in all_runs(client)}
    model = "{method} seed {seed}".format(**details["best"])
    assert runs.pop(model).tags["verdict"] == "selected model" and "tied" in expected.values()
    for data in runs.values():
        assert data.tags.get("verdict") == expected.get(data.tags["entry"])
    for entry, scores in (metrics["methods"] | metrics["baselines"]).items():
        mean = runs[f"{entry} mean"].metrics
        assert mean["test_error"] == scores["test_error"]
        assert mean["best_validation_log_loss"] == scores["validation_log_loss"]
    curves = {
        name: [point.value for point in client.get_metric_history(each.info.run_id, CURVE)]
        for each in all_runs(client)
        if (name := each.info.run_name).startswith("bl ")
    }
    by_seed = [curves["bl seed 0"], curves["bl seed 1"]]
    assert curves["bl mean"] == pytest.approx(np.mean(by_seed, axis=0)) and len(by_seed[0]) == 5


@pytest.mark.slow
def test_the_ui_opens_on_the_best_runs_even_with_the_database_deleted(study, browser, tmp_path):
    before, port, log = tracked(study / "mlflow.db"), free_port(), tmp_path / "ui.log"
    best = json.loads((study / "results/small/details/details.json").read_text())["best"]
    (study / "mlflow.db").unlink()
    with running(study, "beliefbox", "ui", "--port", port, log=log) as server:
        wait_until(lambda: "and its card are at" in log.read_text() or server.poll())
        runs_page, model_page = re.findall(r"http\S+", log.read_text())
        page = browser.new_page(viewport={"width": 1280, "height": 900})
        page.set_default_timeout(90_000)
        page.goto(runs_page)
        column = page.get_by_role("columnheader", name="test_error").first
        expect(column).to_be_in_viewport(ratio=0.99, timeout=90_000)
        expect(page.get_by_role("columnheader", name="verdict").first).to_be_in_viewport()
        assert page.get_by_role("link", name="Model registry").is_visible()  # not GenAI's sidebar
        rows = (
            page.locator(f"[row-index='{n}'] a", has_text=re.compile("seed|mean")) for n in "01"
        )
        names = [row.inner_text() for row in rows]
        assert names == ["{method} seed {seed}".format(**best), f"{best['method']} mean"]

        page.locator("[role=row] a", has_text=re.compile("(ffn|dbn).* seed")).first.click()
        page.get_by_role("tab", name="Model metrics").click()
        curves, recalls = (
            page.get_by_text(name, exact=True) for name in (CURVE.rpartition("/")[0], "test_recall")
        )
        assert curves.bounding_box()["y"] < recalls.bounding_box()["y"]
        page.goto(model_page)
        page.locator("li", has_text="Decision: the likeliest class").wait_for()

        sockets = [each for member in group_members(server) for each in member.net_connections()]
        assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}
        server.terminate()
        wait_until(lambda: not listening(port))
    assert tracked(study / "mlflow.db") == before


@pytest.mark.slow
def test_two_stages_at_once_in_a_fresh_workspace(folder):
    with ExitStack() as stack:
        commands = (("pretrain", "small"), ("finetune", "small", "ffn"), ("pretrain", "small"))
        stages = [stack.enter_context(running(folder, "beliefbox", *each)) for each in commands]
        assert [stage.wait(300) for stage in stages] == [0, 0, 0]
    assert query(folder / "mlflow.db", "PRAGMA integrity_check") == [("ok",)]
    runs, values = tracked(folder / "mlflow.db")
    assert runs == [("ffn seed 0", "FINISHED"), ("pretrained seed 0", "FINISHED")]
    assert len(values) == len({each[:3] for each in values})


@pytest.mark.parametrize("command", [("prepare",), ("finetune", "small", "ffn")])
def test_a_server_that_is_down_at_the_start_is_reported(folder, monkeypatch, command):
    port = free_port()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://name:secret@127.0.0.1:{port}")
    output = cli(folder, *command, fails=True)
    assert f"server at http://127.0.0.1:{port} does not answer" in output


@contextmanager
def mlflow_server(folder, port):
    options = ("--backend-store-uri", "sqlite:///server.db", "--port", port, "--workers", 1)
    quick = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with running(folder, "mlflow", "server", "--host", "127.0.0.1", *options, env=quick):
        wait_until(lambda: listening(port))
        yield


@pytest.mark.slow
def test_a_server_that_dies_costs_no_training_and_gets_its_metrics_later(folder, tmp_path):
    port = free_port()
    set_value(folder, "methods.ffn.epochs", 1500)
    set_value(folder, "checkpoint_every", 375)
    env, log = {"MLFLOW_TRACKING_URI": f"http://127.0.0.1:{port}"}, tmp_path / "log"
    with ExitStack() as stack:
        with mlflow_server(tmp_path, port):
            command = ("beliefbox", "finetune", "small", "ffn")
            stage = stack.enter_context(running(folder, *command, env=env, log=log))
            wait_until(lambda: tracked(tmp_path / "server.db")[1])
        assert stage.wait(300) == 0
    assert log.read_text().count("Nothing is lost") == 1
    assert (folder / "artifacts/small/ffn/seed-0.safetensors").exists()
    assert tracked(tmp_path / "server.db")[0] == [("ffn seed 0", "RUNNING")]

    with mlflow_server(tmp_path, port):
        run(folder, "beliefbox", "prepare", env=env)
    runs, values = tracked(tmp_path / "server.db")
    assert runs == [("ffn seed 0", "FINISHED")]
    assert [step for _, key, step, _ in values if key == CURVE] == list(range(1501))
    assert len(list(tmp_path.glob("mlartifacts/**/*.safetensors"))) == 6
    assert litter(folder) == [] and not (folder / "mlflow.db").exists()


class Unauthorised(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_error(401)

    do_POST = do_GET


def test_a_store_that_would_take_no_runs_is_refused_at_the_start(folder, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Unauthorised) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with_password = f"http://me:secret@127.0.0.1:{server.server_port}"
        for uri in (with_password, (folder / "runs").as_uri()):
            monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
            output = cli(folder, "prepare", fails=True)
            assert "MLflow cannot use" in output and "secret" not in output
        server.shutdown()


def test_a_refused_upload_holds_up_nothing_and_arrives_later(folder, capsys):
    workspace = Workspace(folder)
    (folder / "mlartifacts").mkdir()
    (folder / "mlartifacts" / "first").write_text("a file, where its folder should be")
    with closing(LiveLog(workspace)) as log:
        for name in ("first", "second"):
            record = TrainingRecord(key=name, experiment=name, method=name, seed=0)
            log.begin(record, starts=[])
            log.progress(record, 1.0, {"note.txt": name.encode()})
            log.end(name, "FINISHED", {})
    assert "could not write to MLflow" in capsys.readouterr().err
    assert [status for _, status in tracked(folder / "mlflow.db")[0]] == ["FINISHED"] * 2
    assert [path.read_text() for path in folder.glob("mlartifacts/**/note.txt")] == ["second"]
    (folder / "mlartifacts" / "first").unlink()
    sync(workspace)
    assert len(list(folder.glob("mlartifacts/**/note.txt"))) == 2 and litter(folder) == []


def test_a_resumed_run_gets_only_the_steps_that_it_lacks_and_their_times_never_fall(folder):
    # The second attempt starts from an earlier checkpoint, and the third has quicker workers.
    for epochs, seconds in ((3, 30.0), (2, 20.0), (5, 10.0)):
        history = {"": [{"epoch": epoch, "rho": epoch / 10} for epoch in range(epochs)]}
        record = TrainingRecord(key="key", experiment="small", method="ffn", seed=0)
        with closing(LiveLog(Workspace(folder))) as log:
            log.begin(record, starts=[])
            log.progress(record.model_copy(update={"history": history, "best_epoch": 1}), seconds)
    runs, values = tracked(folder / "mlflow.db")
    assert runs == [("ffn seed 0", "KILLED")]
    wanted = [("best_epoch", 0, 1), *(("rho", epoch, epoch / 10) for epoch in range(5))]
    assert [value[1:] for value in values] == wanted
    times = query(
        folder / "mlflow.db", "SELECT timestamp FROM metrics WHERE key='rho' ORDER BY step"
    )
    assert times == sorted(times)


def test_a_record_that_an_earlier_release_left_in_the_outbox_is_delivered(folder):
    training = {"key": "old", "experiment": "small", "method": "ffn", "seed": 0}
    training |= {"settings": {}, "input_sha256": "", "history": {"": [{"epoch": 1, "rho": 0.5}]}}
    timeline = {"began": 1.0, "marks": [[0, 0.0], [1, 2.0]]}
    record = {"account": training, "status": "RUNNING", "timeline": timeline, "retired": None}
    path = folder / ".beliefbox/outbox/1-old/000000/record.json"
    write_whole(path, json.dumps(record))
    write_whole(path.with_name("files") / "checkpoints/epoch-0001.safetensors", "weights")
    write_whole(folder / ".beliefbox/outbox/1-old/000001/record.json", '{"verdicts": {}}')
    sync(Workspace(folder))
    runs, values = tracked(folder / "mlflow.db")
    assert runs == [("ffn seed 0", "KILLED")] and values == [("ffn seed 0", "rho", 1, 0.5)]
    assert len(list(folder.glob("mlartifacts/**/checkpoints/epoch-0001.safetensors"))) == 1
    assert litter(folder) == [] and not (folder / ".beliefbox/outbox").exists()


def test_an_older_mlflows_database_is_backed_up_and_migrated(tmp_path):
    program = """
import sqlalchemy
from alembic import command, script
from mlflow.store.db.utils import InitialBase, _get_alembic_config
uri = "sqlite:///mlflow.db"
engine, config = sqlalchemy.create_engine(uri), _get_alembic_config(uri)
InitialBase.metadata.create_all(engine)
with engine.begin() as connection:
    config.attributes["connection"] = connection
    revisions = list(script.ScriptDirectory.from_config(config).walk_revisions())
    command.upgrade(config, revisions[8].revision)
    connection.exec_driver_sql(
        "INSERT INTO experiments (experiment_id, name, lifecycle_stage) VALUES (7, 'old', 'active')"
    )
"""
    run(tmp_path, sys.executable, "-c", program)
    before = (tmp_path / "mlflow.db").read_bytes()
    assert open_client(tmp_path).get_experiment("7").name == "old"
    assert [path.read_bytes() for path in tmp_path.glob("mlflow.db.*")] == [before]
