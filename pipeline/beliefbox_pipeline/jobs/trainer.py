"""The driver: one thread that hands out steps to the workers, and alone writes files and logs."""

import os
import shutil
from collections import deque
from collections.abc import Callable, Generator, Iterable, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, closing
from functools import cache, cached_property
from graphlib import TopologicalSorter
from typing import Self, TypeVar

from beliefbox.core.errors import BeliefboxError, DivergedError
from beliefbox.core.files import write_whole
from beliefbox.core.metrics import validation_score
from beliefbox.core.runtime import one_thread
from beliefbox_pipeline.jobs.job import Job
from beliefbox_pipeline.jobs.runner import JobRunner, Position
from beliefbox_pipeline.jobs.workers import LocalWorkers, Outcome, Step, Workers
from beliefbox_pipeline.stored.training_records import TrainingRecord, read_record, write_artifact
from beliefbox_pipeline.terminal import Bar, progress, say, warn
from beliefbox_pipeline.tracking.live import LiveLog
from beliefbox_pipeline.workspace.paths import Workspace

Item = TypeVar("Item")
#: Yields the steps that it wants trained, and is sent their outcomes or thrown their errors.
Routine = Generator[Step, Outcome, None]


def open_workers(threads: int) -> Workers:
    if not (address := os.environ.get("BELIEFBOX_SCHEDULER")):
        return LocalWorkers(threads)
    try:
        from beliefbox_pipeline.jobs.cluster import ClusterWorkers
    except ModuleNotFoundError:
        raise BeliefboxError(
            "BELIEFBOX_SCHEDULER is set, but Dask is not installed. Install Beliefbox's "
            "`cluster` extra"
        ) from None
    return ClusterWorkers(address, threads)


class Trainer:
    """The workers and MLflow start only when something needs training."""

    def __init__(self, workspace: Workspace, threads: int) -> None:
        self._threads, self._opened = threads, ExitStack()
        self._warn_once = cache(warn)
        self._opened.enter_context(one_thread())  # idle threads would spin on the workers' cores
        self.log = self._opened.enter_context(closing(LiveLog(workspace)))
        self.bars = self._opened.enter_context(progress())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()

    @cached_property
    def workers(self) -> Workers:
        return self._opened.enter_context(closing(open_workers(self._threads)))

    def run(
        self,
        starts: Mapping[Item, Iterable[Item]],
        routine_of: Callable[[Item], Routine],
        job_bytes: int,
    ) -> None:
        """Run each item's routine, side by side, and after those of the items it starts from."""
        order, ready = TopologicalSorter(starts), deque[Item]()
        waiting: dict[Future[Outcome], tuple[Item, Routine]] = {}

        def resume(item: Item, routine: Routine, done: Future[Outcome] | None = None) -> None:
            try:
                step = self._next_step(routine, done)
            except StopIteration:
                order.done(item)
            else:
                waiting[self.workers.submit(step)] = (item, routine)

        order.prepare()
        while order.is_active():
            ready.extend(order.get_ready())
            if ready and (not waiting or len(waiting) < self.workers.jobs_at_once(job_bytes)):
                item = ready.popleft()
                resume(item, routine_of(item))
                continue
            self.log.upload_if_due()  # while the workers are busy
            for done in wait(waiting, return_when=FIRST_COMPLETED).done:
                resume(*waiting.pop(done), done)

    def _next_step(self, routine: Routine, done: Future[Outcome] | None) -> Step:
        if done is None:
            return next(routine)
        if error := done.exception():
            return routine.throw(error)
        if warning := done.result().warning:
            self._warn_once(warning)
        return routine.send(done.result())

    def train(self, jobs: list[Job]) -> dict[Job, DivergedError]:
        """Replace the models that are out of date. Each stays until its replacement is trained.

        Returns the jobs that diverged, and those whose start did.
        """
        makers = {job.artifact: job for job in jobs}
        starts = {job: [makers[job.start]] if job.start in makers else [] for job in jobs}
        failures: dict[Job, DivergedError] = {}
        tally = _Tally(Bar(self.bars, "Training", len(jobs)), len(jobs))

        def routine_of(job: Job) -> Routine:
            try:
                for start in filter(failures.__contains__, starts[job]):
                    raise failures[start]
                yield from self._train(job, tally)
            except DivergedError as error:
                failures[job] = error
                tally.finish(job, "stopped, because it diverged")

        with closing(tally.bar):
            self.run(starts, routine_of, max(job.memory for job in jobs))
        for folder in {job.checkpoint.parent for job in jobs}:
            shutil.rmtree(folder, ignore_errors=True)
        return {job: failures[job] for job in jobs if job in failures}

    def _train(self, job: Job, tally: "_Tally") -> Routine:
        start = job.read_start()
        record = job.training_record()
        stored = read_record(job.artifact)
        if stored and stored.key == record.key:
            tally.finish(job, f"already trained{_kept_epoch(job, stored)}")
            return
        runner = JobRunner(
            job.title,
            record.key,
            job.split,
            job.phases,
            start,
            job.checkpoint,
            job.experiment.checkpoint_every,
            record.holds_out_rows,
        )
        bar = Bar(self.bars, f"  {job.title}", 1, in_logs=False)

        def watch(position: Position) -> None:
            bar.update(runner.share_done(position), runner.describe(position))
            tally.update(job, runner.share_done(position))
            if job.tracked:
                so_far = job.with_history(record, position)
                self.log.progress(so_far, position.seconds, job.kept_models(position))

        if job.tracked:
            self.log.begin(record, job.lineage[:-1])
        try:
            with closing(bar):
                end = yield from runner.steps(watch)
        except DivergedError as error:
            if job.tracked:
                self.log.end(record.key, "FAILED", {"failure": str(error)})
            raise
        model, record = job.result(record, end)
        seconds = f"{end.seconds:.1f}"
        # The log first: once the model is there, no later run comes back to this job.
        if job.tracked:
            self.log.progress(record, end.seconds)
            self.log.end(
                record.key, "FINISHED", {"training_seconds": seconds, "device": end.device}
            )
        write_whole(job.workspace.timing(record.key), str(end.seconds))
        write_artifact(job.artifact, model, record)
        job.checkpoint.unlink(missing_ok=True)
        tally.finish(job, f"trained{_kept_epoch(job, record)}")


class _Tally:
    """How far some jobs have got together."""

    def __init__(self, bar: Bar, jobs: int) -> None:
        self.bar, self._jobs, self._finished = bar, jobs, 0
        self._shares: dict[Job, float] = {}

    def update(self, job: Job, share: float) -> None:
        self._shares[job] = share
        self.bar.update(sum(self._shares.values()), f"{self._finished} of {self._jobs} jobs")

    def finish(self, job: Job, outcome: str) -> None:
        self._finished += 1
        say(f"{job.title}: {outcome} ({self._finished} of {self._jobs} jobs)")
        self.update(job, 1.0)


def _kept_epoch(job: Job, record: TrainingRecord) -> str:
    if record.best_epoch is None or not record.holds_out_rows:
        return ""
    score = validation_score(record.history[""][record.best_epoch], job.experiment.metric)
    return f", {score} at epoch {record.best_epoch}"
