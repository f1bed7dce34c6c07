"""`beliefbox ui`, which brings MLflow up to date and serves its pages, with the best runs first.

MLflow's UI keeps its columns in the browser. Only a saved view, which is a tag of the experiment,
can choose them from outside.
"""

import json
import os
import signal
import socket
import subprocess
import sys
import time
import webbrowser
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import psutil
import typer

from beliefbox.core.errors import BeliefboxError
from beliefbox.core.files import digest
from beliefbox_pipeline.stored.results import read_results, read_suite_metrics
from beliefbox_pipeline.stored.training_records import validation_side
from beliefbox_pipeline.terminal import console, say
from beliefbox_pipeline.tracking import store
from beliefbox_pipeline.tracking.log import WRITTEN_TAG, Log, is_edited
from beliefbox_pipeline.tracking.run import PLACE, VERDICT, curve_name
from beliefbox_pipeline.tracking.sync import ALIAS, registered_model, sync
from beliefbox_pipeline.workspace.params import Params
from beliefbox_pipeline.workspace.params_file import read_params
from beliefbox_pipeline.workspace.paths import Workspace

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Experiment

_HOST = "127.0.0.1"
# The UI otherwise opens with its GenAI sidebar, whatever the experiment's kind.
_TRAINING = "workflowType=machine_learning"
_VIEW = "best-first"
_VIEW_TAG = f"mlflow.sharedViewState.{_VIEW}"


def ui(workspace: Workspace, port: Annotated[int, typer.Option(min=1, max=65535)] = 5000) -> None:
    """Serve MLflow's table of runs, to this machine only."""
    params, log = read_params(workspace.params), Log(workspace)
    store.check_connection(workspace.tracking_home)
    if not store.is_server() and _listening(port):
        raise BeliefboxError(f"port {port} is taken. Choose another with --port")
    sync(workspace, force=True)
    pages = _pages(log, params)
    if store.is_server():
        _show(store.shown_uri().rstrip("/"), pages)
    else:
        _serve(log.client.tracking_uri, port, pages, workspace.scratch / "ui.log")


def _pages(log: Log, params: Params) -> dict[str, str]:
    """By what they show: those of the selected studies that have runs, or else of another one."""
    pages = {}
    for name in dict.fromkeys([*params.selected, *params.experiments, *params.suites]):
        is_in_use = name in params.selected or log.workspace.has_results(name)
        experiment = log.experiment(name) if is_in_use else None
        if experiment and experiment.lifecycle_stage == "active":
            _save_view(log.client, experiment, *view_of(log.workspace, params, name))
            pages[name] = f"/#/experiments/{experiment.experiment_id}/runs?{_TRAINING}"
            if log.client.get_experiment(experiment.experiment_id).tags.get(_VIEW_TAG):
                pages[name] += f"&viewStateShareKey={_VIEW}"
    shown = [name for name in pages if name in params.selected] or [*pages][:1]
    links = {f"The runs of {name}": pages[name] for name in shown}
    for name in shown:
        model = registered_model(log, name)
        if model and ALIAS in model.aliases:
            subject = f"The model models:/{model.name}@{ALIAS} and its card"
            links[subject] = f"/#/models/{model.name}?{_TRAINING}"
    return links or {"The runs": f"/#/experiments?{_TRAINING}"}


def view_of(workspace: Workspace, params: Params, name: str) -> tuple[str, list[str]]:
    """What the runs of an experiment or a suite are sorted by, and the metrics that they show."""
    has_results = workspace.has_results(name)
    if name in params.suites:
        tested = [f"test_{read_suite_metrics(workspace, name)['metric']}"] if has_results else []
        return "metrics.`ratio`", ["ratio", *tested, "wins", "losses"]
    experiment = params.experiments[name]
    side = validation_side(experiment.data.refit)
    if not has_results:
        metric = experiment.metric if experiment.methods else "masked_loss"
        curve = curve_name(f"validation_{metric}", side)
        return f"tags.`{PLACE}`", [curve, "best_epoch"]
    results = read_results(workspace, name)
    shown = [f"test_{results.metrics['metric']}"] if results.tested else []
    if experiment.handover:
        shown.append(f"expected_{results.metrics['metric']}")
    if experiment.methods:
        shown += [f"best_{side}_{experiment.metric}", "best_epoch"]
    return f"tags.`{PLACE}`", shown


def _save_view(
    client: "MlflowClient", experiment: "Experiment", order: str, metrics: list[str]
) -> None:
    """Unless the user has changed or deleted the view."""
    from mlflow.exceptions import MlflowException

    if is_edited(experiment.tags.get(_VIEW_TAG), experiment.tags):
        return
    widths = {f"metrics.`{name}`": 50 + 7 * len(name) for name in metrics}
    widths = {f"tags.`{VERDICT}`": 130} | widths
    state = {
        "orderByKey": order,
        "orderByAsc": True,
        "selectedColumns": list(widths),
        "columnOrder": list(widths),
        "columnWidths": widths,
    }
    view = {
        "name": "Best first",
        "createdAt": experiment.creation_time or 0,
        "state": json.dumps(state),
    }
    text = json.dumps(view)
    with suppress(MlflowException):  # a shared server may let this user only read
        client.set_experiment_tag(experiment.experiment_id, _VIEW_TAG, text)
        client.set_experiment_tag(experiment.experiment_id, WRITTEN_TAG, digest(text))


def _serve(uri: str, port: int, pages: dict[str, str], log: Path) -> None:
    say("Starting MLflow. Ctrl-C stops it.")
    options = ["--backend-store-uri", uri, "--host", _HOST, "--port", str(port), "--workers", "1"]
    environment = {**os.environ, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    log.parent.mkdir(exist_ok=True)
    with log.open("w") as output:
        command = [sys.executable, "-m", "mlflow", "server", *options]
        server = subprocess.Popen(command, env=environment, stdout=output, stderr=output)
    try:
        while server.poll() is None and not _listening(port):
            time.sleep(0.2)
        if server.poll() is None:
            _show(f"http://{_HOST}:{port}", pages)
        server.wait()
        raise BeliefboxError(f"MLflow stopped by itself. Its output is in {log}")
    except KeyboardInterrupt:
        # `mlflow server` does not pass a signal on to the web server that it starts.
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(server.pid)
            for process in (*parent.children(recursive=True), parent):
                process.terminate()


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((_HOST, port)) == 0


def _show(server: str, pages: dict[str, str]) -> None:
    for subject, page in pages.items():
        say(f"{subject} are at {server}{page}")
    if console().is_terminal and (sys.platform != "linux" or "DISPLAY" in os.environ):
        webbrowser.open(server + next(iter(pages.values())))
