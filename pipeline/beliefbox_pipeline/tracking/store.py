"""Where runs are kept: an SQLite file in the workspace, or what MLFLOW_TRACKING_URI names."""

import os
import shutil
import sqlite3
import subprocess
import sys
import uuid
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from filelock import FileLock

from beliefbox.core.errors import BeliefboxError
from beliefbox_pipeline.export.mlflow_setup import configure_mlflow
from beliefbox_pipeline.terminal import say

ARTIFACTS = "mlartifacts"
_HEALTH_SECONDS = 5
# Every column in which MLflow stores an absolute path.
_PATH_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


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
    """Refuse a store named by MLFLOW_TRACKING_URI that would take no runs."""
    if not (uri := chosen_uri()):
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


def open_store(home: Path) -> str:
    """The store's address. The embedded one is made, or mended after a move, if need be."""
    configure_mlflow()
    if uri := chosen_uri():
        return uri
    path = database(home)
    (home / ".beliefbox").mkdir(exist_ok=True)
    with FileLock(home / ".beliefbox" / "database.lock"):
        if not path.exists():
            _create(path)
        _migrate(path)
        _follow_a_move(home)
    return _sqlite_uri(path)


def open_client(home: Path) -> Any:
    uri = open_store(home)
    from mlflow import MlflowClient

    return MlflowClient(uri, registry_uri=uri)


def _sqlite_uri(path: Path) -> str:
    return f"sqlite:///{quote(path.as_posix(), safe='/: ')}"


def _create(path: Path) -> None:
    """Under another name, as a database whose creation was cut short never opens."""
    from mlflow import MlflowClient

    for leftover in path.parent.glob(f"{path.name}[.-]*"):
        if leftover.name.endswith((".partial", "-journal")):
            leftover.unlink()
    # A new name each time, because MLflow keeps its connections by address.
    partial = path.with_name(f"{path.name}.{uuid.uuid4().hex}.partial")
    client = MlflowClient(_sqlite_uri(partial))
    client.search_experiments()
    # Windows cannot rename an open file, and MLflow has no public way to close one.
    client._tracking_client.store.engine.dispose()
    partial.replace(path)


def _migrate(path: Path) -> None:
    """After an upgrade of MLflow. A copy is migrated, and the old file stays as a backup."""
    from mlflow.store.db.utils import _get_latest_schema_revision

    # Asked first, because MLflow's client migrates some old databases in place, with no backup.
    with closing(sqlite3.connect(path, timeout=60)) as connection:
        stored = connection.execute("SELECT version_num FROM alembic_version").fetchall()
    if stored == [(_get_latest_schema_revision(),)]:
        return
    backup = path.with_name(f"{path.name}.before-{version('mlflow')}")
    partial = path.with_name(f"{path.name}.migration.partial")
    shutil.copyfile(path, partial)
    command = [sys.executable, "-m", "mlflow", "db", "upgrade", _sqlite_uri(partial)]
    if subprocess.run(command, capture_output=True, check=False).returncode:
        partial.unlink()
        raise BeliefboxError(
            f"{path}: MLflow {version('mlflow')} cannot migrate it, and it is unchanged. "
            "If a later MLflow wrote it, install that one"
        )
    shutil.copyfile(path, backup)
    partial.replace(path)
    say(f"Migrated {path.name} for MLflow {version('mlflow')}. The old one is {backup.name}")


def _follow_a_move(home: Path) -> None:
    here = (home / ARTIFACTS).as_uri()
    with closing(sqlite3.connect(database(home), timeout=60)) as connection, connection:
        ours = connection.execute(
            "SELECT artifact_location FROM experiments WHERE artifact_location LIKE ?",
            (f"%/{ARTIFACTS}/%",),
        )
        roots = {place[: place.rindex(f"/{ARTIFACTS}/") + len(ARTIFACTS) + 1] for (place,) in ours}
        for old in roots - {here}:
            for table, column in _PATH_COLUMNS:
                connection.execute(
                    f"UPDATE {table} SET {column} = :here || substr({column}, length(:old) + 1) "
                    f"WHERE substr({column}, 1, length(:old)) = :old",
                    {"here": here, "old": old},
                )
