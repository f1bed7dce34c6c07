"""Records wait on disk until MLflow has them, so that tracking never holds training up.

Each process has a folder and holds its lock. A folder whose lock is free was left by a process
that died or could not reach the server, and the next process delivers it.
"""

import shutil
import subprocess
import threading
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import TypeAdapter

from beliefbox.core.files import write_whole
from beliefbox_pipeline.study.workspace import Workspace
from beliefbox_pipeline.terminal import warn
from beliefbox_pipeline.tracking.record import Record, Timeline
from beliefbox_pipeline.tracking.selection import Selection
from beliefbox_pipeline.tracking.store import error_summary, shown_uri
from beliefbox_pipeline.tracking.uploader import Uploader

_RECORD = "record.json"
_POSTED: TypeAdapter[Record | Selection] = TypeAdapter(Record | Selection)
_UPLOAD_INTERVAL_SECONDS = 3.0
_SHORT_JOB_SECONDS = 10.0


class Outbox:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._all = workspace, _outboxes(workspace)
        self._all.mkdir(parents=True, exist_ok=True)
        self._folder = self._all / f"{time.time_ns()}-{uuid.uuid4().hex[:8]}"
        self._owner = FileLock(self._folder.with_suffix(".lock"), thread_local=False)
        with FileLock(self._all.with_suffix(".opening")):  # so that it is never taken for abandoned
            self._owner.acquire()
        self._folder.mkdir()
        self._uploader = Uploader(workspace.tracking_home)
        self._commit = _git_commit(workspace.root)
        #: Undelivered records by run, in the order of their first posting: parents come first.
        self._pending: dict[str, Record | Selection] = {}
        self._folders: dict[str, Path] = {}
        self._refused: dict[Path, str] = {}
        self._began: dict[str, float] = {}
        self._timelines: dict[str, Timeline] = {}
        self._mutex, self._closing = threading.Lock(), threading.Event()
        self._wake = threading.Event()
        self._failure: str | None = None
        self._thread = threading.Thread(target=self._deliver_until_closed, daemon=True)
        self._thread.start()

    def post(
        self, record: Record, files: Mapping[str, bytes] | None = None, seconds: float | None = None
    ) -> None:
        """`seconds` is the training time so far. The default is the time since the first post."""
        key = record.key
        with self._mutex:
            self._began.setdefault(key, time.monotonic())
            if record.status == "RUNNING" or key in self._timelines:  # it is trained here and now
                known = {"git_commit": self._commit, "timeline": self._timeline(record, seconds)}
            else:
                known = {"timeline": Timeline.of_stored(self._workspace, record.training_record)}
            self._put(key, record.model_copy(update=known), files or {})

    def post_selection(self, selection: Selection) -> None:
        """A selection is delivered after all the records that were posted before it."""
        with self._mutex:
            self._put(uuid.uuid4().hex, selection, {})

    def has_posted(self, record: Record) -> bool:
        return record.key in self._folders

    def post_stored(self, artifact: Path) -> None:
        """Make sure that a stored model has its run, as after `dvc pull` it has none."""
        if (record := Record.of_stored(artifact)) and not self.has_posted(record):
            self.post(record)

    def flush(self, wait: bool = True) -> None:
        """Deliver now what is waiting. If that fails, `close` tries again and warns."""
        if wait:
            self.deliver()
        else:
            self._wake.set()

    def close(self) -> None:
        """Deliver what is left. Whatever is still running at this point was interrupted."""
        self._closing.set()
        self._wake.set()
        self._thread.join()
        self._owner.release()
        if self.deliver(own=False):
            return
        warn(
            f"could not write to MLflow at {shown_uri()} ({self._failure}). Nothing is lost: "
            "the next run delivers what is waiting"
        )

    def _put(self, key: str, record: Record | Selection, files: Mapping[str, bytes]) -> None:
        place = self._folders.setdefault(key, self._folder / f"{len(self._folders):06d}")
        for name, content in files.items():
            write_whole(place / "files" / name, content)
        write_whole(place / _RECORD, record.model_dump_json())
        self._pending[key] = record

    def _timeline(self, record: Record, seconds: float | None) -> Timeline:
        key = record.key
        seconds = time.monotonic() - self._began[key] if seconds is None else seconds
        timeline = self._timelines.get(key)
        if timeline is None or not timeline.seconds:  # until now, it waited for a worker
            timeline = Timeline(began=time.time() - seconds)
        self._timelines[key] = timeline.extended(record.training_record, seconds)
        return self._timelines[key]

    def _deliver_until_closed(self) -> None:
        while not self._closing.is_set():
            was_working = self._failure is None
            if not self.deliver() and was_working and not self._closing.is_set():
                warn(f"an upload to MLflow at {shown_uri()} failed and will be tried again")
            self._wake.wait(_UPLOAD_INTERVAL_SECONDS)
            self._wake.clear()

    def deliver(self, own: bool = True) -> bool:
        """Try once to upload all waiting records, and return whether they all arrived."""
        try:
            # One process at a time, so that no run or experiment is made twice.
            with FileLock(self._all.with_suffix(".lock")):
                with FileLock(self._all.with_suffix(".opening")):
                    # A kill can leave a lock without its folder.
                    folders = {each.with_suffix("") for each in self._all.iterdir()}
                for folder in sorted(folders):
                    self._deliver_abandoned(folder)
                if own:
                    self._deliver_own()
        except Exception as error:  # whatever MLflow, its database or its network may raise
            self._uploader.clear_cache()
            self._failure = error_summary(error)
            return False
        self._failure = next(iter(self._refused.values()), None)
        return not self._refused

    def _try_upload(self, record: Record | Selection, place: Path) -> bool:
        """If the store is up but refuses a record, that record waits and the others go on."""
        if place in self._refused and not self._closing.is_set():  # it gets a last try at the end
            return False
        try:
            self._uploader.deliver(record, place / "files")
        except Exception as error:
            if not self._uploader.is_reachable():
                raise
            self._uploader.clear_cache()
            self._refused[place] = error_summary(error)
            return False
        self._refused.pop(place, None)
        return True

    def _deliver_own(self) -> None:
        self._uploader.connect()
        for key, record in self._pending.copy().items():
            # A short job is delivered once, whole, which is far cheaper than regular updates.
            if _is_running(record) and time.monotonic() - self._began[key] < _SHORT_JOB_SECONDS:
                continue
            place = self._folders[key]
            if not self._try_upload(record, place):
                continue
            with self._mutex:
                if self._pending[key] is record:
                    del self._pending[key]
                    # A running record stays, to tell the next process that this one died.
                    if not _is_running(record):
                        shutil.rmtree(place)

    def _deliver_abandoned(self, folder: Path) -> None:
        lock_path = folder.with_suffix(".lock")
        with suppress(Timeout), FileLock(lock_path, blocking=False) as lock:
            for path in sorted(folder.glob(f"*/{_RECORD}")):
                record = _POSTED.validate_json(path.read_bytes())
                if _is_running(record):
                    record = record.model_copy(update={"status": "KILLED"})
                if self._try_upload(record, path.parent):
                    path.unlink()
            if not any(folder.glob(f"*/{_RECORD}")):
                shutil.rmtree(folder, ignore_errors=True)
                lock.release()  # Windows cannot remove a file that is open
                lock_path.unlink(missing_ok=True)


@contextmanager
def open_outbox(workspace: Workspace) -> Iterator[Outbox]:
    outbox = Outbox(workspace)
    try:
        yield outbox
    finally:
        outbox.close()


def deliver_leftovers(workspace: Workspace) -> None:
    """Deliver what earlier processes left. If there is nothing, MLflow is not imported."""
    if any(_outboxes(workspace).glob("*")):
        Outbox(workspace).close()


def _is_running(record: Record | Selection) -> bool:
    return isinstance(record, Record) and record.status == "RUNNING"


def _outboxes(workspace: Workspace) -> Path:
    return workspace.tracking_home / ".beliefbox" / "outbox"


def _git_commit(folder: Path) -> str | None:
    command = ["git", "rev-parse", "--verify", "--quiet", "HEAD"]
    with suppress(FileNotFoundError):
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        return done.stdout.strip() or None
    return None
