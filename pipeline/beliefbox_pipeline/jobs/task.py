"""What runs in a worker. It holds the data, and each task is one `advance`."""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from beliefbox.core.data import Data
from beliefbox.core.errors import BeliefboxError
from beliefbox.training.phases import Phase, Row, State
from beliefbox_pipeline.study.fingerprints import training_code


@dataclass
class Supplies:
    """What a worker gets once: the splits of one stage, by their checksum."""

    threads: int
    #: Each job's code fingerprint, as the driver has it.
    code: Mapping[str, str]
    splits: dict[str, Data | Callable[[], Data]]
    on_device: dict[str, Data] = field(default_factory=dict)


_supplies: dict[str, Supplies] = {}
_lock = threading.Lock()


def receive(stage: str, supplies: Supplies) -> None:
    _supplies[stage] = supplies


def discard(stage: str) -> None:
    _supplies.pop(stage, None)


def start_local(stage: str, supplies: Supplies) -> None:
    """A local worker leaves Ctrl-C to the driver, and never outlives it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    driver = multiprocessing.parent_process()
    assert driver is not None

    def end_with_driver() -> None:
        driver.join()
        os._exit(1)

    threading.Thread(target=end_with_driver, daemon=True).start()
    receive(stage, supplies)


def run_task(
    stage: str, split: str, phase: Phase, state: State, epochs: int
) -> tuple[State, list[Row], float]:
    """Returns the later state, each epoch's metrics and the seconds taken."""
    supplies = _supplies[stage]
    if training_code(phase.name) != supplies.code[phase.name]:
        raise BeliefboxError(
            "a worker runs other code than this process. Give every worker the same versions of "
            "Beliefbox, TensorFlow and NumPy, and restart them"
        )
    with _lock:
        from beliefbox_pipeline.jobs.tensorflow_setup import use_threads

        use_threads(supplies.threads)
        import tensorflow as tf

        from beliefbox.training.advance import advance

    try:
        with _lock:
            if split not in supplies.on_device:
                source = supplies.splits[split]
                supplies.on_device[split] = source() if callable(source) else source
                del supplies.splits[split], source
        began = time.perf_counter()
        state, rows = advance(phase, state, supplies.on_device[split], epochs)
    except tf.errors.ResourceExhaustedError:
        raise MemoryError from None
    return state, rows, time.perf_counter() - began
