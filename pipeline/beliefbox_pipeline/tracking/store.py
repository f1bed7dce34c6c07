"""Where runs are kept: an SQLite file in the workspace, or what MLFLOW_TRACKING_URI names."""

import os
import shutil
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from filelock import FileLock

from beliefbox.core.errors import BeliefboxError
from beliefbox_pipeline.export.mlflow_setup import configure_mlflow
from beliefbox_pipeline.study.code import digest
from beliefbox_pipeline.study.workspace import Workspace
from beliefbox_pipeline.tracking.database import check_database, open_database

_HEALTH_SECONDS = 5


def chosen_uri() -> str | None:
    return os.environ.get("MLFLOW_TRACKING_URI") or None


def is_server(uri: str | None) -> bool:
    return bool(uri and uri.startswith(("http://", "https://")))


def shown_uri() -> str:
    """The store's address without a password."""
    uri = chosen_uri() or "mlflow.db"
    credentials, at, _ = urlsplit(uri).netloc.rpartition("@")
    return uri.replace(credentials + at, "", 1)


def check_server() -> None:
    """Refuse a store that would take no runs."""
    if not (uri := chosen_uri()):
        check_database(database(Workspace.find().tracking_home))
        return
    if is_server(uri):
        _check_that_it_is_up(uri)
    try:
        open_client(Path()).search_experiments(max_results=1)
    except Exception as error:  # whatever MLflow, its database or its network may raise
        cause = (str(error) or type(error).__name__).replace(uri, shown_uri()).splitlines()[0][:200]
        raise BeliefboxError(
            f"MLflow cannot use {shown_uri()} ({cause}). Check the address and its credentials, "
            "or unset MLFLOW_TRACKING_URI to track in mlflow.db"
        ) from None


def _check_that_it_is_up(uri: str) -> None:
    """In seconds, where MLflow's client would wait far longer."""
    import requests

    try:
        answer = requests.get(f"{uri.rstrip('/')}/health", timeout=_HEALTH_SECONDS)
        if answer.status_code < 500:
            return
    except requests.exceptions.SSLError:
        return  # it is up, and MLflow has its own certificate settings
    except requests.RequestException:
        pass
    raise BeliefboxError(
        f"the MLflow server at {shown_uri()} does not answer. Start it, or unset "
        "MLFLOW_TRACKING_URI to track in mlflow.db"
    )


def check_server_unless_piped() -> None:
    """Under DVC, `prepare` saw the server up. If it has died since, training goes on."""
    if "DVC_STAGE" not in os.environ:
        check_server()


def database(home: Path) -> Path:
    return home / "mlflow.db"


def stamps(home: Path) -> Path:
    """A folder that notes what this store was last told of each experiment."""
    return home / ".beliefbox" / "published" / digest(shown_uri())[:12]


def exists(home: Path) -> bool:
    return bool(chosen_uri()) or database(home).exists()


def open_store(home: Path) -> str:
    """The store's address. The embedded one is made, or mended after a move, if need be."""
    configure_mlflow()
    if uri := chosen_uri():
        return uri
    path = database(home)
    (home / ".beliefbox").mkdir(exist_ok=True)
    with FileLock(home / ".beliefbox" / "database.lock"):
        if not path.exists():
            shutil.rmtree(stamps(home), ignore_errors=True)
        return open_database(path)


def open_client(home: Path) -> Any:
    uri = open_store(home)
    from mlflow import MlflowClient

    return MlflowClient(uri, registry_uri=uri)
