"""The workspace's SQLite file: creating it, checking it, and updating it after an upgrade or move.

This is the only module that uses SQL or MLflow's private names. MLflow has no public way to:

- check a file for damage. Its client would take an empty file for a new database.
- ask whether the schema is current. Its client migrates some old files in place, with no backup.
- change the absolute paths at which experiments, runs and model versions keep their files.
"""

import shutil
import sqlite3
import subprocess
import sys
import uuid
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from urllib.parse import quote

from beliefbox.core.errors import BeliefboxError
from beliefbox.core.files import whole_file
from beliefbox_pipeline.terminal import say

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


def open_database(path: Path, workspace_id: str) -> str:
    """Make the file ready for MLflow, and return its URI. The caller must hold its lock."""
    check_database(path)
    if not path.exists():
        _create(path)
    _migrate(path)
    _update_paths(path, workspace_id)
    return _sqlite_uri(path)


def check_database(path: Path) -> None:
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
