"""Workers run tasks, here on this machine. A task is one call of the pure function `advance`."""

import multiprocessing
import os
import signal
import sys
import threading
import time
import traceback
from abc import ABC, abstractmethod
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import joblib
import psutil
from threadpoolctl import threadpool_limits

from beliefbox.core.data import Data
from beliefbox.core.errors import BeliefboxError
from beliefbox.core.runtime import import_tensorflow, memory_limit
from beliefbox.training.phases import Phase, Row, State
from beliefbox_pipeline.jobs.fork_server import process_context
from beliefbox_pipeline.stored.split_files import Split, read_data
from beliefbox_pipeline.workspace.fingerprints import training_code
from beliefbox_pipeline.workspace.plugins import Plugin, plugins_in_use, use_plugins

# A Dask worker may run tasks in several threads.
_setting_up = threading.Lock()
_TENSORFLOW_BYTES = 700 * 2**20


@cache
def lean_tensorflow() -> Any:
    """Without Keras, which is a third of its import time, is never used here, and may be absent."""
    if "keras" in sys.modules:
        return import_tensorflow()
    sys.modules["keras"] = None  # type: ignore[assignment]
    try:
        return import_tensorflow()
    finally:
        del sys.modules["keras"]


@cache
def use_threads(threads: int) -> None:
    """The thread count decides the order of sums, and so the bytes of the result."""
    config = lean_tensorflow().config
    try:
        config.threading.set_intra_op_parallelism_threads(threads)
        config.threading.set_inter_op_parallelism_threads(1)
    except RuntimeError:
        raise BeliefboxError(
            f"this experiment has `threads: {threads}`, but a worker has already started "
            "TensorFlow with another number, which cannot be changed. Restart the Dask workers"
        ) from None
    threadpool_limits(threads)
    config.experimental.enable_op_determinism()


class Step(NamedTuple):
    """Some epochs that a job asks to have trained."""

    split: Split
    phase: Phase
    state: State
    epochs: int


class Outcome(NamedTuple):
    state: State
    #: Each epoch's metrics.
    rows: list[Row]
    seconds: float
    device: str
    #: About the worker's machine.
    warning: str | None


@dataclass(frozen=True)
class Task:
    """A step, with all that a worker needs for it but the rows."""

    phase: Phase
    state: State
    epochs: int
    threads: int
    #: The fingerprint of its code, as the driver has it.
    code: str
    plugins: tuple[Plugin, ...]

    def run(self, data: Data) -> Outcome:
        with _setting_up:
            use_threads(self.threads)
            from beliefbox.graph import devices
            from beliefbox.training.advance import advance

            device = devices.training_device()
            use_plugins(self.plugins)
        if training_code(self.phase.name) != self.code:
            raise BeliefboxError(
                "a worker runs other code than this process. Give every worker the same versions "
                "of Beliefbox, TensorFlow and NumPy, and restart them"
            )

        began = time.perf_counter()
        try:
            state, rows = advance(self.phase, self.state, data, self.epochs)
        except lean_tensorflow().errors.ResourceExhaustedError:
            raise MemoryError from None
        warning = devices.UNUSED_GPU if devices.has_unused_gpu() else None
        return Outcome(state, rows, time.perf_counter() - began, device, warning)


class Workers(ABC):
    """An executor in which each thread waits for one worker, on this machine or on a cluster."""

    def __init__(self, count: int, threads: int) -> None:
        self._count, self._threads = count, threads
        self._executor = ThreadPoolExecutor(count)

    def submit(self, step: Step) -> Future[Outcome]:
        code = training_code(step.phase.name)
        task = Task(step.phase, step.state, step.epochs, self._threads, code, plugins_in_use())
        return self._executor.submit(self._run, task, step.split)

    def jobs_at_once(self, job_bytes: int) -> int:
        return self._count

    def close(self) -> None:
        """Stop at once, whatever is running."""
        self._executor.shutdown(wait=False, cancel_futures=True)
        self._stop()
        self._executor.shutdown()

    @abstractmethod
    def _run(self, task: Task, split: Split) -> Outcome: ...

    @abstractmethod
    def _stop(self) -> None: ...


class LocalWorkers(Workers):
    def __init__(self, threads: int) -> None:
        asked = os.environ.get("BELIEFBOX_WORKERS")
        if asked and not (asked.isascii() and asked.isdigit() and int(asked) > 0):
            raise BeliefboxError(f"BELIEFBOX_WORKERS is {asked!r}, and must be a number above 0")
        cores: int = joblib.cpu_count()  # which heeds a container's quota
        super().__init__(int(asked) if asked else max(cores // threads, 1), threads)
        self._is_asked = bool(asked)
        self._memory = min(memory_limit(), psutil.virtual_memory().available)
        self._context = process_context()
        self._processes: list[Any] = []
        self._thread = threading.local()
        self._starting, self._is_stopped = threading.Lock(), False

    def jobs_at_once(self, job_bytes: int) -> int:
        """Twice the workers if memory allows, so that none waits while the driver writes."""
        fitting = max(self._memory // (job_bytes + _TENSORFLOW_BYTES), 1)
        return 2 * self._count if self._is_asked or fitting >= self._count else fitting

    def _run(self, task: Task, split: Split) -> Outcome:
        try:
            if not hasattr(self._thread, "pipe"):
                self._thread.pipe = self._start_worker()
            # The worker maps the split itself, which saves two copies of it in a pipe.
            self._thread.pipe.send((task, split.folder))
            outcome: Outcome | Exception = self._thread.pipe.recv()
        except (EOFError, OSError):
            raise BeliefboxError(
                "a worker process died, most often for want of memory. Run the same command "
                "to carry on, with a lower BELIEFBOX_WORKERS if it happens again"
            ) from None
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def _start_worker(self) -> Any:
        ours, theirs = self._context.Pipe()
        with self._starting, theirs:
            if not self._is_stopped:
                process = self._context.Process(target=_serve, args=(theirs, len(self._processes)))
                process.start()
                self._processes.append(process)
        return ours

    def _stop(self) -> None:
        with self._starting:
            self._is_stopped = True
            for process in self._processes:
                process.kill()


def _serve(pipe: Connection, number: int) -> None:
    """A worker leaves Ctrl-C to the driver, and never outlives it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    driver = multiprocessing.parent_process()
    assert driver is not None

    def end_with_driver() -> None:
        driver.join()
        os._exit(1)

    threading.Thread(target=end_with_driver, daemon=True).start()
    lean_tensorflow()
    from beliefbox.graph.devices import use_card

    use_card(number)
    with suppress(EOFError, ConnectionError):
        while True:
            task, folder = pipe.recv()
            try:
                outcome = task.run(read_data(folder))
            except Exception as error:
                error.add_note(traceback.format_exc())
                outcome = error
            pipe.send(outcome)
