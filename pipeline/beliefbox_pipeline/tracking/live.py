"""Logging runs while they train.

A run's training record and checkpoints wait in a folder of their own until MLflow has them. So a
dead server or a kill loses nothing, and the next `sync` sends what is left.
"""

import json
import os
import shutil
import subprocess
import time
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import psutil
from pydantic import TypeAdapter

from beliefbox.core.files import PARTIAL, write_whole
from beliefbox_pipeline.stored.training_records import TrainingRecord
from beliefbox_pipeline.tracking.log import Log
from beliefbox_pipeline.tracking.run import Run, Status, stored_run
from beliefbox_pipeline.workspace.paths import Workspace

_RUN = TypeAdapter(Run)
_UPLOAD_SECONDS = 5.0
# The driver hands out no task while it uploads, so that may take only this share of its time.
_UPLOAD_SHARE = 0.1


class LiveLog:
    """After one failure it warns and stops uploading, so that MLflow never holds training up."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._log = workspace, Log(workspace)
        self._runs: dict[str, Run] = {}
        self._folders: dict[str, Path] = {}
        self._starts: set[Path] = set()
        self._due = 0.0

    def begin(
        self, record: TrainingRecord, starts: Iterable[Path], tags: Mapping[str, str] | None = None
    ) -> None:
        """`starts` are the stored models that it builds on, which after `dvc pull` have no runs."""
        for path in starts:
            start = None if path in self._starts else stored_run(self._workspace, path)
            if start and start.record.key not in self._folders:
                self._save(start)
            self._starts.add(path)
        self._runs[record.key] = Run(record, "RUNNING", self._commit_tag | dict(tags or {}))
        self._save(self._runs[record.key])

    def progress(
        self, record: TrainingRecord, seconds: float, files: Mapping[str, bytes] | None = None
    ) -> None:
        run = self._runs[record.key]
        if not run.seconds:  # until now, it waited for a worker
            run.began = time.time() - seconds
        run.record, run.seconds = record, seconds
        for name, content in (files or {}).items():
            write_whole(self._folders[record.key] / "files" / name, content)
        self._save(run)

    def end(
        self, key: str, status: Status, tags: dict[str, str], scores: dict[str, float] | None = None
    ) -> None:
        run = self._runs.pop(key)
        run.status, run.tags, run.scores = status, run.tags | tags, scores or {}
        self._save(run)

    def upload_if_due(self) -> None:
        began = time.monotonic()
        if began >= self._due:
            is_first = not self._due  # which is slow, as it imports MLflow
            self._upload()
            took = 0.0 if is_first else time.monotonic() - began
            self._due = began + max(_UPLOAD_SECONDS, took / _UPLOAD_SHARE)

    def close(self) -> None:
        """Whatever is still running at this point was interrupted."""
        self._runs.clear()
        self._log.forget()
        self._upload()

    def _save(self, run: Run) -> None:
        folder = self._folders.setdefault(run.record.key, _new_folder(self._workspace))
        write_whole(folder / "run.json", _RUN.dump_json(run))

    def _upload(self) -> None:
        if self._folders and not self._log.failures:
            with self._log.writing():
                send_waiting(self._log, running=[self._folders[key] for key in self._runs])

    @cached_property
    def _commit_tag(self) -> dict[str, str]:
        command = ["git", "rev-parse", "--verify", "--quiet", "HEAD"]
        with suppress(FileNotFoundError, subprocess.CalledProcessError):
            commit = subprocess.check_output(
                command, cwd=self._workspace.root, stderr=subprocess.DEVNULL, text=True
            )
            return {"mlflow.source.git.commit": commit.strip()}
        return {}


def send_waiting(log: Log, running: Collection[Path] = ()) -> None:
    """The oldest first. `running` has the folders of the runs that this process still trains."""
    _take_over_outbox(log.workspace)
    for folder in sorted(_waiting(log.workspace).glob("*-*")):
        if _is_another_process(int(folder.name.partition("-")[2])):
            continue
        with log.carrying_on():
            if (folder / "run.json").is_file():  # a kill can leave a folder without it
                _send(log, folder, is_running=folder in running)
            if folder not in running:
                shutil.rmtree(folder)


def _send(log: Log, folder: Path, is_running: bool) -> None:
    run = _RUN.validate_json((folder / "run.json").read_bytes())
    if is_running and run.seconds < _UPLOAD_SECONDS:
        return  # a short job is sent once, whole, which is far cheaper
    if run.status == "RUNNING" and not is_running:
        run.status = "KILLED"
    run_id, files = log.write(run).info.run_id, folder / "files"
    for partial in files.rglob(f"*{PARTIAL}"):
        partial.unlink()
    if files.exists():
        log.client.log_artifacts(run_id, str(files))
        shutil.rmtree(files)


def _waiting(workspace: Workspace) -> Path:
    return workspace.tracking_home / ".beliefbox" / "unlogged"


def _new_folder(workspace: Workspace) -> Path:
    folder = _waiting(workspace) / f"{time.time_ns()}-{os.getpid()}"
    return _new_folder(workspace) if folder.exists() else folder  # Windows' clock is coarse


def _is_another_process(pid: int) -> bool:
    try:
        return pid != os.getpid() and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def _take_over_outbox(workspace: Workspace) -> None:
    """Up to version 0.2, undelivered runs waited in an outbox, in another form."""
    outbox = _waiting(workspace).with_name("outbox")
    for path in sorted(outbox.glob("*/*/record.json")):
        old = json.loads(path.read_bytes())
        if not (record := old.get("training_record") or old.get("account")):
            continue  # verdicts, which `sync` works out again
        run = Run(TrainingRecord.model_validate(record), old["status"], old.get("tags", {}))
        run.scores = old.get("summary", {})
        if timeline := old.get("timeline"):
            run.began, run.seconds = timeline["began"], timeline["marks"][-1][1]
        if commit := old.get("git_commit"):
            run.tags["mlflow.source.git.commit"] = commit
        write_whole(path.with_name("run.json"), _RUN.dump_json(run))
        _waiting(workspace).mkdir(exist_ok=True)
        path.parent.rename(_new_folder(workspace))
    shutil.rmtree(outbox, ignore_errors=True)
