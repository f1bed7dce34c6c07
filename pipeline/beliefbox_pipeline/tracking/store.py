"""Where runs are kept: an SQLite file in the workspace, or what MLFLOW_TRACKING_URI names."""

import os
import shutil
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from filelock import FileLock

from beliefbox.core.digests import digest
from beliefbox.core.errors import BeliefboxError
from beliefbox_pipeline.export.mlflow_setup import configure_mlflow
from beliefbox_pipeline.study.workspace import Workspace
from beliefbox_pipeline.tracking.database import check_database, open_database

if TYPE_CHECKING:
    from mlflow import MlflowClient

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


def error_summary(error: Exception) -> str:
    """The first line of an error from the store, without a password."""
    text = (str(error) or type(error).__name__).replace(chosen_uri() or shown_uri(), shown_uri())
    return text.splitlines()[0][:200]


def check_server() -> None:
    """Raise an error if the store cannot be used."""
    if not (uri := chosen_uri()):
        check_database(database(Workspace.find().tracking_home))
        return
    if is_server(uri):
        _check_that_it_is_up(uri)
    try:
        open_client(Path()).search_experiments(max_results=1)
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


def check_server_unless_piped() -> None:
    """Under DVC, `prepare` has checked the server. If it has died since, training goes on."""
    if "DVC_STAGE" not in os.environ:
        check_server()


def database(home: Path) -> Path:
    return home / "mlflow.db"


def published_folder(home: Path) -> Path:
    """The folder that holds the state of each experiment when it was last sent to this store."""
    return home / ".beliefbox" / "published" / digest(shown_uri())[:12]


def exists(home: Path) -> bool:
    return bool(chosen_uri()) or database(home).exists()


def open_store(home: Path) -> str:
    """Return the store's URI. The workspace's own database is first created or updated."""
    configure_mlflow()
    if uri := chosen_uri():
        return uri
    path = database(home)
    (home / ".beliefbox").mkdir(exist_ok=True)
    with FileLock(home / ".beliefbox" / "database.lock"):
        if not path.exists():
            shutil.rmtree(published_folder(home), ignore_errors=True)
        return open_database(path)


def open_client(home: Path) -> "MlflowClient":
    uri = open_store(home)
    from mlflow import MlflowClient

    return MlflowClient(uri, registry_uri=uri)
