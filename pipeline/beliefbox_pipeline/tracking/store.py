"""Where runs are kept: an SQLite file in the workspace, or what MLFLOW_TRACKING_URI names."""

import os
import shutil
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from filelock import FileLock

from beliefbox.core.errors import BeliefboxError
from beliefbox.core.files import digest
from beliefbox_pipeline.export.mlflow_model import configure_mlflow
from beliefbox_pipeline.terminal import warn
from beliefbox_pipeline.tracking.database import check_database, open_database
from beliefbox_pipeline.workspace.paths import Workspace
from beliefbox_pipeline.workspace.plan import read_workspace_id

if TYPE_CHECKING:
    from mlflow import MlflowClient

_DATABASE = "mlflow.db"
_HEALTH_SECONDS = 5


def chosen_uri() -> str | None:
    return os.environ.get("MLFLOW_TRACKING_URI") or None


def is_server(uri: str | None) -> bool:
    return bool(uri and uri.startswith(("http://", "https://")))


def shown_uri() -> str:
    """The store's address without a password."""
    uri = chosen_uri() or _DATABASE
    credentials, at, _ = urlsplit(uri).netloc.rpartition("@")
    return uri.replace(credentials + at, "", 1)


def error_summary(error: Exception) -> str:
    """The first line of an error from the store, without a password."""
    text = (str(error) or type(error).__name__).replace(chosen_uri() or shown_uri(), shown_uri())
    return text.splitlines()[0][:200]


def warn_of_failure(error: Exception) -> None:
    cause = error if isinstance(error, BeliefboxError) else error_summary(error)
    warn(
        f"could not write to MLflow at {shown_uri()} ({cause}). Nothing is lost: the next run "
        "sends what is missing"
    )


def check_connection(home: Path) -> None:
    """Raise an error if the store cannot be used."""
    if not (uri := chosen_uri()):
        check_database(home / _DATABASE)
        return
    if is_server(uri):
        _check_that_it_is_up(uri)
    try:
        open_client(home).search_experiments(max_results=1)
    except Exception as error:  # whatever MLflow, its database or its network may raise
        raise BeliefboxError(
            f"MLflow cannot use {shown_uri()} ({error_summary(error)}). Check the address and its "
            "credentials, or unset MLFLOW_TRACKING_URI to track in mlflow.db"
        ) from None


def _check_that_it_is_up(uri: str) -> None:
    """This fails within seconds, where MLflow's client would wait far longer."""
    import requests

    try:
        response = requests.get(f"{uri.rstrip('/')}/health", timeout=_HEALTH_SECONDS)
        if response.status_code < 500:
            return
    except requests.exceptions.SSLError:
        return  # it is up, and MLflow has its own certificate settings
    except requests.RequestException:
        pass
    raise BeliefboxError(
        f"the MLflow server at {shown_uri()} does not answer. Start it, or unset "
        "MLFLOW_TRACKING_URI to track in mlflow.db"
    )


def writing(workspace: Workspace) -> FileLock:
    """One process writes at a time, so that no run or experiment is made twice."""
    return FileLock(_scratch(workspace.tracking_home) / "tracking.lock")


def synced_folder(home: Path) -> Path:
    """It holds the state of each experiment's files when this store last matched them."""
    return home / ".beliefbox" / "published" / digest(shown_uri())[:12]


def synced_states(home: Path) -> dict[str, str]:
    exists = chosen_uri() or (home / _DATABASE).exists()
    paths = synced_folder(home).glob("*.txt") if exists else ()
    return {path.stem: path.read_text() for path in paths}


def open_store(home: Path) -> str:
    """Return the store's URI. The workspace's own database is first created or updated."""
    configure_mlflow()
    if uri := chosen_uri():
        return uri
    with FileLock(_scratch(home) / "database.lock"):
        if not (home / _DATABASE).exists():
            shutil.rmtree(synced_folder(home), ignore_errors=True)
        return open_database(home / _DATABASE, read_workspace_id(Workspace(home)))


def open_client(home: Path) -> "MlflowClient":
    uri = open_store(home)
    from mlflow import MlflowClient

    return MlflowClient(uri, registry_uri=uri)


def _scratch(home: Path) -> Path:
    Workspace(home).scratch.mkdir(exist_ok=True)
    return Workspace(home).scratch
