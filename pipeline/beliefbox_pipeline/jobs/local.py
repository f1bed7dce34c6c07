"""Worker processes on this machine."""

import multiprocessing
import os
import signal
import threading
import traceback
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection
from typing import Any

import joblib
import psutil

from beliefbox.core.errors import BeliefboxError
from beliefbox.core.runtime import memory_limit
from beliefbox_pipeline.jobs.fork_server import process_context
from beliefbox_pipeline.jobs.workers import Outcome, Task, Workers
from beliefbox_pipeline.stored.split_files import Split, read_data

_TENSORFLOW_BYTES = 700 * 2**20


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
    import_module("beliefbox_pipeline.jobs.tensorflow_setup")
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
