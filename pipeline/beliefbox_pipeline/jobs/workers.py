"""What local and cluster workers have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from threading import Event

from beliefbox.core.memory import check_memory, training_bytes
from beliefbox.training.phases import Phase, State
from beliefbox_pipeline.jobs.task import Outcome, Task
from beliefbox_pipeline.stored.split_files import Split
from beliefbox_pipeline.study.fingerprints import training_code
from beliefbox_pipeline.study.params import Experiment
from beliefbox_pipeline.study.plugins import plugins_in_use
from beliefbox_pipeline.terminal import warn

_warn_once = cache(warn)


class StoppedError(Exception):
    """The run is ending, so this job gives up. Its checkpoint stays."""


@dataclass(frozen=True)
class Needs:
    """What a job asks of a worker."""

    threads: int
    memory: int
    #: The seconds of work that wait on the job, its own included. The greatest goes first.
    urgency: Callable[[], float] = float


def memory_needed(name: str, experiment: Experiment, method: str, split: Split) -> int:
    """The bytes that one job takes. A job that cannot fit is refused."""
    data, entry = split.data, experiment.entry(method)
    rows = len(data.inputs) + len(data.validation_inputs)
    needed = training_bytes(
        rows, split.preprocessing.width, entry.layers, entry.settings.batch_size
    )
    remedy = f"lower layers, batch_size or data.fraction under experiments.{name}"
    check_memory(f"{method} with layers {entry.layers}", needed, remedy)
    return needed


class Workers(ABC):
    #: More than there are workers, so that none waits while a checkpoint is written.
    jobs_at_once: int

    def __init__(self) -> None:
        self.closed = Event()

    def advance(
        self, needs: Needs, split: Split, phase: Phase, state: State, epochs: int
    ) -> Outcome:
        """Wait for a worker, and for its outcome. Any thread may call this."""
        task = Task(
            phase, state, epochs, needs.threads, training_code(phase.name), plugins_in_use()
        )
        try:
            if not self.closed.is_set():
                outcome = self._run(task, split, needs)
                if outcome.warning:
                    _warn_once(outcome.warning)
                return outcome
        except Exception:
            if not self.closed.is_set():
                raise
        raise StoppedError

    def close(self) -> None:
        """Stop at once, whatever is running."""
        if not self.closed.is_set():
            self.closed.set()
            self._stop()

    @abstractmethod
    def _run(self, task: Task, split: Split, needs: Needs) -> Outcome: ...

    @abstractmethod
    def _stop(self) -> None: ...
