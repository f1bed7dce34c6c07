"""What a worker does: one `advance` of one job."""

import threading
import time
from dataclasses import dataclass
from typing import NamedTuple

from beliefbox.core.data import Data
from beliefbox.core.errors import BeliefboxError
from beliefbox.training.phases import Phase, Row, State
from beliefbox_pipeline.study.fingerprints import training_code
from beliefbox_pipeline.study.plugins import Plugin, use_plugins

_setting_up = threading.Lock()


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
