"""Worker processes on this machine, which keep what they have compiled."""

import multiprocessing
import os
import signal
import threading
import traceback
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import import_module
from multiprocessing.connection import Connection
from typing import Any

import joblib
import psutil

from beliefbox.core.errors import BeliefboxError
from beliefbox.core.memory import memory_limit
from beliefbox_pipeline.jobs.task import Outcome, Task
from beliefbox_pipeline.jobs.worker_start import process_context
from beliefbox_pipeline.jobs.workers import Needs, StoppedError, Workers
from beliefbox_pipeline.stored.split_files import Split, read_data

_TENSORFLOW_BYTES = 700 * 2**20
_COMPILE_SECONDS = 1.5


@dataclass(eq=False)
class _Worker:
    #: TensorFlow fixes this when it starts.
    threads: int
    compiled: set[object] = field(default_factory=set)
    process: Any = None
    pipe: Any = None


@dataclass(eq=False)
class _Claim:
    """A task that waits for a worker, or has one."""

    needs: Needs
    #: Tasks that share this mostly share a compiled loop.
    program: object
    worker: _Worker | None = None


class LocalWorkers(Workers):
    def __init__(self) -> None:
        super().__init__()
        asked = os.environ.get("BELIEFBOX_WORKERS")
        if asked and not (asked.isascii() and asked.isdigit() and int(asked) > 0):
            raise BeliefboxError(f"BELIEFBOX_WORKERS is {asked!r}, and must be a number above 0")
        self._asked = int(asked) if asked else None
        self._cores: int = joblib.cpu_count()  # which heeds a container's quota
        self._memory = min(memory_limit(), psutil.virtual_memory().available)
        self.jobs_at_once = 3 * (self._asked or self._cores)
        self._context = process_context()
        self._workers: list[_Worker] = []
        self._claims: list[_Claim] = []
        self._changed = threading.Condition()

    def _run(self, task: Task, split: Split, needs: Needs) -> Outcome:
        phase = task.phase
        shape = (split.preprocessing.width, phase.setup.layers, phase.trained_layers)
        claim = _Claim(needs, (phase.method.objective, phase.method.boxed, shape))
        with self._changed:
            self._claims.append(claim)
            self._hand_out()
            self._changed.wait_for(lambda: claim.worker or self.closed.is_set())
        try:
            if not claim.worker:
                raise StoppedError
            # The worker maps the split itself, which saves two copies of it in a pipe.
            outcome: Outcome | Exception = self._ask(claim.worker, (task, split.folder))
        finally:
            with self._changed:
                self._claims.remove(claim)
                self._hand_out()
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def _ask(self, worker: _Worker, question: object) -> Any:
        try:
            if not worker.process:
                worker.pipe, theirs = self._context.Pipe()
                given = (theirs, self._workers.index(worker))
                process = self._context.Process(target=_serve, args=given, daemon=True)
                process.start()
                theirs.close()
                worker.process = process
            if self.closed.is_set():  # while it was starting
                worker.process.kill()
            worker.pipe.send(question)
            return worker.pipe.recv()
        except (EOFError, ConnectionError):
            worker.process, worker.compiled = None, set()
            raise BeliefboxError(
                "a worker process died, most often for want of memory. Run the same command "
                "to carry on, with a lower BELIEFBOX_WORKERS if it happens again"
            ) from None

    def _hand_out(self) -> None:
        while waiting := [claim for claim in self._claims if not claim.worker]:
            busy = [claim for claim in self._claims if claim.worker]
            idle = [each for each in self._workers if all(c.worker is not each for c in busy)]
            pairs = [
                (claim, worker)
                for claim in waiting
                for worker in [each for each in idle if each.threads == claim.needs.threads]
                or [_Worker(claim.needs.threads)]
            ]
            claim, worker = max(pairs, key=lambda pair: self._merit(*pair))
            if self.closed.is_set() or (busy and not self._fit([*busy, claim])):
                break
            claim.worker = worker
            worker.compiled.add(claim.program)
            if worker not in self._workers:
                self._workers.append(worker)
        self._changed.notify_all()

    def _merit(self, claim: _Claim, worker: _Worker) -> float:
        """Among jobs of a few seconds, what counts is not to compile the same loop twice."""
        knowing = [each for each in self._workers if claim.program in each.compiled]
        wasteful = bool(knowing) and worker not in knowing
        return claim.needs.urgency() - 2 * _COMPILE_SECONDS * wasteful

    def _fit(self, claims: list[_Claim]) -> bool:
        if self._asked:
            return len(claims) <= self._asked
        memory = sum(claim.needs.memory + _TENSORFLOW_BYTES for claim in claims)
        return (
            sum(claim.needs.threads for claim in claims) <= self._cores and memory <= self._memory
        )

    def _stop(self) -> None:
        with self._changed:
            for process in filter(None, (worker.process for worker in self._workers)):
                process.kill()
            self._changed.notify_all()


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
