"""`beliefbox ui`."""

import os
import signal
import socket
import subprocess
import sys
import time
import webbrowser
from contextlib import suppress
from pathlib import Path

import psutil

from beliefbox.core.errors import BeliefboxError
from beliefbox_pipeline.study.params_file import read_params
from beliefbox_pipeline.study.workspace import Workspace
from beliefbox_pipeline.terminal import console, say
from beliefbox_pipeline.tracking import store
from beliefbox_pipeline.tracking.outbox import open_outbox
from beliefbox_pipeline.tracking.publish import publish, publish_handover

_HOST = "127.0.0.1"


def ui(workspace: Workspace, port: int) -> None:
    params, home = read_params(workspace.params), workspace.tracking_home
    store.check_server()
    remote = store.is_server(store.chosen_uri())
    if not remote and _listening(port):
        raise BeliefboxError(f"port {port} is taken. Choose another with --port")
    # After `dvc pull`, or with mlflow.db deleted, this makes the runs again.
    with open_outbox(workspace) as outbox:
        for name in params.experiments:
            if (workspace.results(name) / "metrics.json").is_file():
                publish(workspace, name, outbox)
            if params.experiments[name].handover and workspace.handed_over(name).is_file():
                publish_handover(workspace, name, outbox)

    client = store.open_client(home)
    names = [*params.selected, *params.experiments]
    experiment = next(filter(None, map(client.get_experiment_by_name, names)), None)
    page = f"/#/experiments/{experiment.experiment_id}/runs" if experiment else "/#/experiments"
    if remote:
        _show(store.shown_uri().rstrip("/") + page)
    else:
        _serve(store.open_store(home), port, page, workspace.scratch / "ui.log")


def _serve(uri: str, port: int, page: str, log: Path) -> None:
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
            _show(f"http://{_HOST}:{port}{page}")
        server.wait()
        raise BeliefboxError(f"MLflow stopped by itself. Its output is in {log}")
    except KeyboardInterrupt:
        # `mlflow server` does not pass a signal on to the web server that it starts.
        with suppress(psutil.NoSuchProcess):
            family = psutil.Process(server.pid)
            for process in (*family.children(recursive=True), family):
                process.terminate()


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((_HOST, port)) == 0


def _show(address: str) -> None:
    say(f"The runs are at {address}")
    if console().is_terminal and (sys.platform != "linux" or "DISPLAY" in os.environ):
        webbrowser.open(address)
