"""Workers run tasks. A task is one call of the pure function `advance`."""

import threading
import time
from abc import ABC, abstractmethod
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

from beliefbox.core.data import Data
from beliefbox.core.errors import BeliefboxError
from beliefbox.training.phases import Phase, Row, State
from beliefbox_pipeline.stored.split_files import Split
from beliefbox_pipeline.workspace.fingerprints import training_code
from beliefbox_pipeline.workspace.plugins import Plugin, plugins_in_use, use_plugins

# A Dask worker may run tasks in several threads.
_setting_up = threading.Lock()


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
            from beliefbox_pipeline.jobs.tensorflow_setup import tf, use_threads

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
        except tf.errors.ResourceExhaustedError:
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
