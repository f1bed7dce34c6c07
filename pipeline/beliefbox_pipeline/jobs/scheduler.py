"""Training jobs as soon as their starts are ready, for whichever stage will ask for them.

A job that runs ahead of its stage writes nothing that DVC watches. The stage takes the result
only if it has the key that the stage works out for itself, from the stored start.
"""

import sys
import threading
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from filelock import Timeout

from beliefbox.core.errors import DivergedError
from beliefbox_pipeline.jobs.job import Job
from beliefbox_pipeline.jobs.pool import open_workers
from beliefbox_pipeline.jobs.status import JobStatus
from beliefbox_pipeline.jobs.tracked import train_tracked
from beliefbox_pipeline.jobs.view import StudyView, outcome_of
from beliefbox_pipeline.jobs.workers import Needs, StoppedError, Workers, memory_needed
from beliefbox_pipeline.study.workspace import Workspace
from beliefbox_pipeline.tracking.outbox import Outbox, open_outbox

_REFRESH_SECONDS = 0.25


class Scheduler:
    """Workers and MLflow are started only when a job needs training."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._opened = workspace, ExitStack()
        self._workers: Workers | None = None
        self._outbox: Outbox | None = None
        self._statuses: dict[Path, JobStatus] = {}
        self._threads: list[threading.Thread] = []
        self._changed, self._view = threading.Condition(), StudyView()
        #: Lines for the stage to print, as DVC has the terminal between stages.
        self._news: deque[str] = deque()

    @property
    def outbox(self) -> Outbox:
        with self._changed:
            self._outbox = self._outbox or self._opened.enter_context(open_outbox(self._workspace))
            return self._outbox

    @property
    def jobs_at_once(self) -> int:
        return self._workers.jobs_at_once if self._workers else 1

    def deliver(self) -> None:
        """Wait until MLflow has all that is known so far."""
        if self._outbox:
            self._outbox.flush()

    def queue(self, jobs: Iterable[Job]) -> None:
        """Add jobs that later stages will ask for. Each comes after its start's job."""
        with self._changed:
            for job in jobs:
                if job.artifact not in self._statuses:
                    self._add(JobStatus(job, self._statuses.get(job.start) if job.start else None))

    def finish(self, keys: Sequence[tuple[Job, str | None]]) -> list[JobStatus]:
        """Wait for jobs with these keys, or as queued. Divergence stops only its job."""
        with self._changed:
            statuses = [self._awaited(job, key) for job, key in keys]
            self._start_ready()
        with self._view.shown() as show:
            while True:
                with self._changed:
                    failures = [each.error for each in statuses if each.error]
                    failure = next((e for e in failures if not isinstance(e, DivergedError)), None)
                    if not (ended := failure or all(each.ended for each in statuses)):
                        self._changed.wait(_REFRESH_SECONDS)
                    everything = list(self._statuses.values())
                show(everything, [self._news.popleft() for _ in range(len(self._news))])
                if failure:
                    raise failure
                if ended:
                    return statuses

    def close(self) -> None:
        if self._workers:
            self._workers.close()
        with self._changed:
            threads = list(self._threads)
        for thread in threads:
            thread.join()
        self._opened.close()

    def _add(self, status: JobStatus) -> JobStatus:
        self._statuses[status.job.artifact] = status
        if status.parent:
            status.parent.children.append(status)
        status.resolve()
        return status

    def _awaited(self, job: Job, key: str | None) -> JobStatus:
        status = self._statuses.get(job.artifact)
        if status is None or key not in (None, status.key):
            if status:  # its settings or its start changed during the run
                status.error = StoppedError()
            status = self._add(JobStatus(job))
        status.awaited = True
        return status

    def _start_ready(self) -> None:
        statuses = self._statuses.values()
        for status in statuses:
            status.resolve()
        ready = [each for each in statuses if each.key and not (each.ended or each.running)]
        if ready and not self._workers:
            self._workers = open_workers()
            self._view.begin()
            # MLflow's client would otherwise hold each job's thread up at every system call.
            sys.setswitchinterval(0.001)
        if not self._workers or self._workers.closed.is_set():
            return
        self._threads = [thread for thread in self._threads if thread.is_alive()]
        room = self._workers.jobs_at_once - sum(each.running for each in statuses)
        for status in sorted(ready, key=JobStatus.urgency, reverse=True)[: max(room, 0)]:
            status.running = True
            thread = threading.Thread(target=self._run, args=(status, self._workers), daemon=True)
            self._threads.append(thread)
            thread.start()

    def _run(self, status: JobStatus, workers: Workers) -> None:
        job, model, failure = status.job, None, None
        try:
            with self._alone(status, workers):
                status.look_for_model()  # another process may have trained it meanwhile
                model = status.model or self._train(status, workers)
        except Exception as error:
            failure = error
            if isinstance(error, DivergedError):
                self._news.append(f"{job.title}: stopped, because it diverged")
        with self._changed:
            status.running, status.model, status.error = False, model, failure
            self._start_ready()
            self._changed.notify_all()

    def _train(self, status: JobStatus, workers: Workers) -> Path:
        job = status.job
        memory = memory_needed(job.name, job.experiment, job.entry.name, job.split)
        advance = partial(workers.advance, Needs(job.experiment.threads, memory, status.urgency))
        outbox = self.outbox if job.tracked else None
        for earlier in job.lineage[:-1] if outbox else ():
            made = self._statuses.get(earlier)
            self.outbox.post_stored(made.model if made and made.model else earlier)

        def say(text: str) -> None:
            self._news.append(f"{job.title}: {text}")

        record = train_tracked(job, status.start, advance, outbox, say, status.watch)
        with self._changed:
            status.model = job.workspace.finished(job.artifact)
            say(f"trained{outcome_of(record)} ({self._view.summary(self._statuses.values())})")
        return status.model

    @contextmanager
    def _alone(self, status: JobStatus, workers: Workers) -> Iterator[None]:
        """A stage that was started by hand may be training the same job."""
        checkpoint = status.job.checkpoint
        lock = status.job.workspace.lock(f"{checkpoint.parent.name}.{checkpoint.stem}")
        while not lock.is_locked:
            if workers.closed.is_set():
                raise StoppedError
            with suppress(Timeout):
                lock.acquire(_REFRESH_SECONDS)
                break
            status.note = "another process is training it"
        try:
            yield
        finally:
            lock.release()
