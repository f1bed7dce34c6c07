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
from beliefbox_pipeline.jobs.tickets import Ticket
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
        self._tickets: dict[Path, Ticket] = {}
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
                if job.artifact not in self._tickets:
                    self._add(Ticket(job, self._tickets.get(job.start) if job.start else None))

    def finish(self, keys: Sequence[tuple[Job, str | None]]) -> list[Ticket]:
        """Wait for jobs with these keys, or as queued. Divergence stops only its job."""
        with self._changed:
            tickets = [self._awaited(job, key) for job, key in keys]
            self._start_ready()
        with self._view.shown() as show:
            while True:
                with self._changed:
                    failures = [each.error for each in tickets if each.error]
                    failure = next((e for e in failures if not isinstance(e, DivergedError)), None)
                    if not (ended := failure or all(each.ended for each in tickets)):
                        self._changed.wait(_REFRESH_SECONDS)
                    everything = list(self._tickets.values())
                show(everything, [self._news.popleft() for _ in range(len(self._news))])
                if failure:
                    raise failure
                if ended:
                    return tickets

    def close(self) -> None:
        if self._workers:
            self._workers.close()
        with self._changed:
            threads = list(self._threads)
        for thread in threads:
            thread.join()
        self._opened.close()

    def _add(self, ticket: Ticket) -> Ticket:
        self._tickets[ticket.job.artifact] = ticket
        if ticket.parent:
            ticket.parent.children.append(ticket)
        ticket.resolve()
        return ticket

    def _awaited(self, job: Job, key: str | None) -> Ticket:
        ticket = self._tickets.get(job.artifact)
        if ticket is None or key not in (None, ticket.key):
            if ticket:  # its settings or its start changed during the run
                ticket.error = StoppedError()
            ticket = self._add(Ticket(job))
        ticket.awaited = True
        return ticket

    def _start_ready(self) -> None:
        tickets = self._tickets.values()
        for ticket in tickets:
            ticket.resolve()
        ready = [each for each in tickets if each.key and not (each.ended or each.running)]
        if ready and not self._workers:
            self._workers = open_workers()
            self._view.begin()
            # MLflow's client would otherwise hold each job's thread up at every system call.
            sys.setswitchinterval(0.001)
        if not self._workers or self._workers.closed.is_set():
            return
        self._threads = [thread for thread in self._threads if thread.is_alive()]
        room = self._workers.jobs_at_once - sum(each.running for each in tickets)
        for ticket in sorted(ready, key=Ticket.urgency, reverse=True)[: max(room, 0)]:
            ticket.running = True
            thread = threading.Thread(target=self._run, args=(ticket, self._workers), daemon=True)
            self._threads.append(thread)
            thread.start()

    def _run(self, ticket: Ticket, workers: Workers) -> None:
        job, model, failure = ticket.job, None, None
        try:
            with self._alone(ticket, workers):
                ticket.look_for_model()  # another process may have trained it meanwhile
                model = ticket.model or self._train(ticket, workers)
        except Exception as error:
            failure = error
            if isinstance(error, DivergedError):
                self._news.append(f"{job.title}: stopped, because it diverged")
        with self._changed:
            ticket.running, ticket.model, ticket.error = False, model, failure
            self._start_ready()
            self._changed.notify_all()

    def _train(self, ticket: Ticket, workers: Workers) -> Path:
        job = ticket.job
        memory = memory_needed(job.name, job.experiment, job.entry.name, job.split)
        advance = partial(workers.advance, Needs(job.experiment.threads, memory, ticket.urgency))
        outbox = self.outbox if job.tracked else None
        for earlier in job.lineage[:-1] if outbox else ():
            made = self._tickets.get(earlier)
            self.outbox.post_stored(made.model if made and made.model else earlier)

        def say(text: str) -> None:
            self._news.append(f"{job.title}: {text}")

        account = train_tracked(job, ticket.start, advance, outbox, say, ticket.watch)
        with self._changed:
            ticket.model = job.workspace.finished(job.artifact)
            say(f"trained{outcome_of(account)} ({self._view.summary(self._tickets.values())})")
        return ticket.model

    @contextmanager
    def _alone(self, ticket: Ticket, workers: Workers) -> Iterator[None]:
        """A stage that was started by hand may be training the same job."""
        checkpoint = ticket.job.checkpoint
        lock = ticket.job.workspace.lock(f"{checkpoint.parent.name}.{checkpoint.stem}")
        while not lock.is_locked:
            if workers.closed.is_set():
                raise StoppedError
            with suppress(Timeout):
                lock.acquire(_REFRESH_SECONDS)
                break
            ticket.note = "another process is training it"
        try:
            yield
        finally:
            lock.release()
