"""One executor for seeds and trials: local processes, or a Dask cluster."""

import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from dataclasses import dataclass, field
from threading import Event
from typing import TypeVar

import psutil

from beliefbox.core.errors import BeliefboxError
from beliefbox.core.memory import memory_limit
from beliefbox.training.phases import Phase, Row, State
from beliefbox_pipeline.jobs import task
from beliefbox_pipeline.stored.split_files import Split
from beliefbox_pipeline.study.fingerprints import digest, training_code

_TENSORFLOW_BYTES = 700 * 2**20
# A cluster may grow after the stage starts, so its size then is no guide.
_CLUSTER_JOBS = 64

Item = TypeVar("Item")
Result = TypeVar("Result")


class StoppedError(Exception):
    """The stage is ending, so this job gives up. Its checkpoint stays."""


@dataclass(frozen=True)
class Needs:
    """What a stage asks of its workers."""

    stage: str
    splits: Sequence[Split]
    methods: Sequence[str]
    threads: int
    jobs: int
    job_bytes: int


@dataclass(frozen=True)
class Workers:
    executor: Executor
    stage: str
    jobs_at_once: int
    abort: Callable[[], None]
    _stopping: Event = field(default_factory=Event)

    def advance(
        self, split: Split, phase: Phase, state: State, epochs: int
    ) -> tuple[State, list[Row], float]:
        try:
            if self._stopping.is_set():
                raise StoppedError
            arguments = (self.stage, split.sha256, phase, state, epochs)
            return self.executor.submit(task.run_task, *arguments).result()
        except Exception as error:
            if self._stopping.is_set():
                raise StoppedError from None
            if isinstance(error, BrokenProcessPool | BrokenPipeError | EOFError):
                raise BeliefboxError(
                    "a worker process died, most often for want of memory. Run the same command "
                    "to carry on, with a lower BELIEFBOX_WORKERS if it happens again"
                ) from None
            raise

    def each(self, job: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Run jobs side by side. Each is a thread that waits for one task after another."""
        with ThreadPoolExecutor(self.jobs_at_once) as threads:
            try:
                futures = [threads.submit(job, item) for item in items]
                for future in as_completed(futures):
                    future.result()
            except BaseException:
                self._stopping.set()
                threads.shutdown(wait=False, cancel_futures=True)
                self.abort()
                raise
        return [future.result() for future in futures]


@contextmanager
def open_workers(needs: Needs) -> Iterator[Workers]:
    # Unique to the stage and its inputs, as several drivers may share a cluster.
    code = {method: training_code(method) for method in needs.methods}
    splits = {split.sha256: split for split in needs.splits}
    stage = f"beliefbox.{needs.stage}.{digest([str(needs.splits[0].folder.resolve())])[:12]}"
    if address := os.environ.get("BELIEFBOX_SCHEDULER"):
        try:
            from beliefbox_pipeline.jobs.cluster import open_cluster
        except ModuleNotFoundError:
            raise BeliefboxError(
                "BELIEFBOX_SCHEDULER is set, but Dask is not installed. Install Beliefbox's "
                "`cluster` extra"
            ) from None
        shipped = task.Supplies(needs.threads, code, {k: s.data() for k, s in splits.items()})
        with open_cluster(address, stage, shipped) as (executor, abort):
            yield Workers(executor, stage, _CLUSTER_JOBS, abort)
        return

    # On this machine, mapping the split once a worker saves two copies of it in a pipe.
    supplies = task.Supplies(needs.threads, code, {k: s.data for k, s in splits.items()})
    count = local_worker_count(needs)
    pool = ProcessPoolExecutor(count, _context(), task.start_local, (stage, supplies))
    try:
        # More jobs than workers, so that three seeds keep two workers busy to the end.
        yield Workers(pool, stage, 2 * count, _kill_workers)
    finally:
        pool.shutdown(cancel_futures=True)


def local_worker_count(needs: Needs) -> int:
    if asked := os.environ.get("BELIEFBOX_WORKERS"):
        if not (asked.isascii() and asked.isdigit() and int(asked) > 0):
            raise BeliefboxError(f"BELIEFBOX_WORKERS is {asked!r}, and must be a number above 0")
        return min(int(asked), needs.jobs)
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    memory = min(memory_limit(), psutil.virtual_memory().available)
    fitting = memory // (needs.job_bytes + _TENSORFLOW_BYTES)
    return max(1, min(needs.jobs, cores // needs.threads, fitting))


def _context() -> multiprocessing.context.BaseContext:
    if sys.platform != "linux":
        return multiprocessing.get_context("spawn")
    from multiprocessing import forkserver, resource_tracker

    # TensorFlow is imported once, before it has any threads, and the workers fork from that.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["beliefbox_pipeline.jobs.tensorflow_setup"])
    # The helpers inherit this, and would otherwise print tracebacks on Ctrl-C or a kill.
    interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.warnoptions.append("ignore:resource_tracker")
    try:
        resource_tracker.ensure_running()
        forkserver.ensure_running()
    finally:
        signal.signal(signal.SIGINT, interrupt)
    return context


def _kill_workers() -> None:
    for process in multiprocessing.active_children():
        process.kill()
