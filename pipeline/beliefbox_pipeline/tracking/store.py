"""Where runs are kept: an SQLite file in the workspace, or what MLFLOW_TRACKING_URI names.

This is the only module that uses SQL or MLflow's private names. MLflow has no public way to:

- check a file for damage. Its client would take an empty file for a new database.
- ask whether the schema is current. Its client migrates some old files in place, with no backup.
- change the absolute paths at which experiments, runs and model versions keep their files.
"""

import os
import shutil
import sqlite3
import subprocess
import sys
import uuid
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote, urlsplit

from filelock import FileLock

from beliefbox.core.errors import BeliefboxError
from beliefbox.core.files import digest, whole_file
from beliefbox_pipeline.export.mlflow_model import configure_mlflow
from beliefbox_pipeline.terminal import say
from beliefbox_pipeline.workspace.paths import Workspace
from beliefbox_pipeline.workspace.plan import read_workspace_id

if TYPE_CHECKING:
    from mlflow import MlflowClient

_DATABASE = "mlflow.db"
ARTIFACTS = "mlartifacts"
#: On an experiment or a run: the id of the workspace that made it.
WORKSPACE_TAG = "beliefbox_workspace"
# Every column in which MLflow stores an absolute path.
_PATH_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)
_HEALTH_SECONDS = 5


def chosen_uri() -> str:
    """Empty if the store is the workspace's own."""
    return os.environ.get("MLFLOW_TRACKING_URI", "")


def is_server() -> bool:
    return chosen_uri().startswith(("http://", "https://"))


def shown_uri() -> str:
    """The store's address without a password."""
    uri = chosen_uri() or _DATABASE
    credentials, at, _ = urlsplit(uri).netloc.rpartition("@")
    return uri.replace(credentials + at, "", 1)


def error_summary(error: Exception) -> str:
    """The first line of an error from the store, without a password."""
    text = (str(error) or type(error).__name__).replace(chosen_uri() or _DATABASE, shown_uri())
    return text.splitlines()[0][:200]


def lock(home: Path) -> FileLock:
    """One process writes at a time, so that no database, experiment or run is made twice."""
    return FileLock(Workspace(home).scratch / "tracking.lock", is_singleton=True)


def synced_folder(home: Path) -> Path:
    """It holds the state of each experiment's files when this store last matched them."""
    return Workspace(home).scratch / "published" / digest(shown_uri())[:12]


def synced_states(home: Path) -> dict[str, str]:
    exists = chosen_uri() or (home / _DATABASE).exists()
    paths = synced_folder(home).glob("*.txt") if exists else ()
    return {path.stem: path.read_text() for path in paths}


def open_client(home: Path) -> "MlflowClient":
    """The workspace's own database is first created or brought up to date."""
    configure_mlflow()
    from mlflow import MlflowClient

    path = home / _DATABASE
    if not chosen_uri():
        with lock(home):
            _check_database(path)
            if path.exists():
                _migrate(path)
                _update_paths(path, read_workspace_id(Workspace(home)))
            else:
                shutil.rmtree(synced_folder(home), ignore_errors=True)
                _create(path)
    uri = chosen_uri() or _sqlite_uri(path)
    return MlflowClient(uri, registry_uri=uri)


def check_connection(home: Path) -> None:
    """Raise an error if the store cannot be used."""
    if not chosen_uri():
        _check_database(home / _DATABASE)
        return
    if is_server() and not _server_answers():
        raise BeliefboxError(
            f"the MLflow server at {shown_uri()} does not answer. Start it, or unset "
            "MLFLOW_TRACKING_URI to track in mlflow.db"
        )
    try:
        open_client(home).search_experiments(max_results=1)
    except Exception as error:  # whatever MLflow, its database or its network may raise
        raise BeliefboxError(
            f"MLflow cannot use {shown_uri()} ({error_summary(error)}). Check the address and its "
            "credentials, or unset MLFLOW_TRACKING_URI to track in mlflow.db"
        ) from None


def _server_answers() -> bool:
    """This takes seconds at most, where MLflow's client would wait far longer."""
    import requests

    try:
        response = requests.get(f"{chosen_uri().rstrip('/')}/health", timeout=_HEALTH_SECONDS)
    except requests.RequestException as error:
        # MLflow has its own certificate settings.
        return isinstance(error, requests.exceptions.SSLError)
    return response.status_code < 500


def _check_database(path: Path) -> None:
    """A damaged file is left as it is, since it may hold the user's notes."""
    if path.exists() and (damage := _damage(path)):
        raise BeliefboxError(
            f"{path} is damaged ({damage}), and was left as it is. Restore it from a backup, or "
            f"rename it to {path.name}.damaged and run the command again: the runs are then made "
            "again from the stored models"
        )


def _damage(path: Path) -> str | None:
    if not (size := path.stat().st_size):
        return "it is empty"
    try:
        with closing(sqlite3.connect(path, timeout=60)) as connection:
            connection.execute("SELECT version_num FROM alembic_version")
            (page,) = connection.execute("PRAGMA page_size").fetchone()
            (outcome,) = connection.execute("PRAGMA quick_check(1)").fetchone()
    except sqlite3.Error as error:
        return None if error.sqlite_errorcode == sqlite3.SQLITE_BUSY else str(error)
    is_whole = outcome == "ok" and size % page == 0
    return None if is_whole else "parts of it are missing or overwritten"


def _sqlite_uri(path: Path) -> str:
    return f"sqlite:///{quote(path.as_posix(), safe='/: ')}"


def _create(path: Path) -> None:
    """In memory, where MLflow's migrations wait for no disk, and cannot be left half done."""
    from mlflow import MlflowClient

    # A new name each time, because MLflow caches its connections by URI.
    name = f"file:{uuid.uuid4().hex}?mode=memory&cache=shared"
    with closing(sqlite3.connect(name, uri=True)) as memory, whole_file(path) as partial:
        MlflowClient(f"sqlite:///{name}&uri=true").search_experiments()
        memory.execute("VACUUM INTO ?", [str(partial)])
        path.with_name(f"{path.name}-journal").unlink(missing_ok=True)  # of a deleted database


def _migrate(path: Path) -> None:
    """Migrate a copy to the installed MLflow's schema, and keep the old file as a backup."""
    from mlflow.store.db.utils import _get_latest_schema_revision

    with closing(sqlite3.connect(path, timeout=60)) as connection:
        stored = connection.execute("SELECT version_num FROM alembic_version").fetchall()
    if stored == [(_get_latest_schema_revision(),)]:
        return
    backup = path.with_name(f"{path.name}.before-{version('mlflow')}")
    partial = path.with_name(f"{path.name}.migration.partial")
    shutil.copy(path, partial)  # with its permissions
    command = [sys.executable, "-m", "mlflow", "db", "upgrade", _sqlite_uri(partial)]
    if subprocess.run(command, capture_output=True, check=False).returncode:
        partial.unlink()
        raise BeliefboxError(
            f"{path}: MLflow {version('mlflow')} cannot migrate it, and it is unchanged. "
            "If a later MLflow wrote it, install that one"
        )
    shutil.copy(path, backup)
    partial.replace(path)
    say(f"Migrated {path.name} for MLflow {version('mlflow')}. The old one is {backup.name}")


def _update_paths(path: Path, workspace_id: str) -> None:
    """Point the workspace's stored paths at it, in case it was moved or copied."""
    here = (path.parent / ARTIFACTS).as_uri()
    with closing(sqlite3.connect(path, timeout=60)) as connection, connection:
        ours = connection.execute(
            "SELECT artifact_location FROM experiments WHERE artifact_location LIKE ? "
            "AND experiment_id NOT IN "
            "(SELECT experiment_id FROM experiment_tags WHERE key = ? AND value NOT IN (?, ''))",
            (f"%/{ARTIFACTS}/%", WORKSPACE_TAG, workspace_id),
        )
        roots = {place[: place.rindex(f"/{ARTIFACTS}/") + len(ARTIFACTS) + 1] for (place,) in ours}
        for old in roots - {here}:
            for table, column in _PATH_COLUMNS:
                connection.execute(
                    f"UPDATE {table} SET {column} = :here || substr({column}, length(:old) + 1) "
                    f"WHERE substr({column}, 1, length(:old)) = :old",
                    {"here": here, "old": old},
                )
