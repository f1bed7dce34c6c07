"""Running a study's jobs in this process. What estimators share is trained once."""

import math
import os
import warnings
from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any, TypeVar

import joblib
from tqdm import tqdm

from beliefbox.core.data import Data, Parameters
from beliefbox.core.errors import BeliefboxError
from beliefbox.core.runtime import check_memory, import_tensorflow, one_thread, training_bytes
from beliefbox.study.jobs import FinalFit, Job
from beliefbox.study.settings import Study
from beliefbox.study.splits import FittedSplit
from beliefbox.trained.model import Model
from beliefbox.training.phases import Phase, Pretraining, Row, Unconstrained
from beliefbox.training.starts import initial_state

#: Each phase's metrics by epoch.
History = dict[str, list[Row]]
Trained = tuple[Parameters, list[Row]]
Item = TypeVar("Item")
Result = TypeVar("Result")
_REPORTS_A_PHASE = 10
_shared: ContextVar[dict[str, Trained] | None] = ContextVar("shared", default=None)


@contextmanager
def sharing_phases() -> Iterator[None]:
    """Within it, a phase with the same settings, rows and start is never trained twice."""
    token = _shared.set({})
    try:
        yield
    finally:
        _shared.reset(token)


def epoch_bar(phases: list[Phase], verbose: bool) -> Any:
    total = sum(phase.settings.epochs for phase in phases)
    return tqdm(total=total, desc="Training", unit="epoch", disable=not verbose)


def in_threads(
    work: Callable[[Item], Result], items: Sequence[Item], n_jobs: int | None
) -> list[Result]:
    """TensorFlow and NumPy release the interpreter while they compute."""
    count = min(joblib.effective_n_jobs(n_jobs), len(items))
    if count <= 1:
        return list(map(work, items))
    threads = ThreadPoolExecutor(count)
    try:
        futures = [threads.submit(copy_context().run, work, item) for item in items]
        return [future.result() for future in futures]
    finally:
        threads.shutdown(cancel_futures=True)


def run_final_fit(
    study: Study, entry: str, split: FittedSplit, verbose: bool = False, n_jobs: int | None = None
) -> tuple[Model, FinalFit, History]:
    """The final model, its jobs, and the history of its first network."""
    seed, has_rows = study.seeds[0], len(split.sides.validation)
    needs_rows = study.networks or (study.calibrate and not has_rows)
    held = split.for_final_fit(study.networks, seed) if needs_rows else []
    fit = FinalFit.of(study, entry, seed, split, held)
    jobs = list(dict.fromkeys(start for job in fit.jobs for start in job.lineage))
    weights, histories = dict[Job, Parameters](), dict[Job, History]()

    def run(job: Job) -> None:
        start = weights[job.start] if job.start else {}
        weights[job], histories[job] = run_phases(job.phases, job.split.data, start, bar)

    with epoch_bar([phase for job in jobs for phase in job.phases], verbose) as bar, one_thread():
        for depth in sorted({len(job.lineage) for job in jobs}):
            in_threads(run, [job for job in jobs if len(job.lineage) == depth], n_jobs)
        # The final model is calibrated as a whole, so its networks need not be.
        models = {job: job.model(weights[job], calibrated=False) for job in fit.jobs}
        model = fit.model(models, split.profile())
    return model, fit, dict(ChainMap(*(histories[job] for job in fit.networks[0].lineage[::-1])))


def run_phases(
    phases: list[Phase], data: Data, stored: Parameters, bar: Any
) -> tuple[Parameters, History]:
    layers, history = phases[0].setup.layers, History()
    needed = training_bytes(data, layers, phases[0].settings.batch_size)
    # This process holds the table's inputs, this job's rows of them, and TensorFlow's copy.
    needed += 2 * data.inputs.nbytes
    check_memory(f"hidden_layer_sizes={layers}", needed, "use fewer units or rows")
    for phase in phases:
        with one_thread():
            stored, rows = _shared_or_trained(phase, data, stored, bar)
        bar.update(phase.settings.epochs + 1 - len(rows))  # it may have stopped early
        if not isinstance(phase, Unconstrained):
            name = f"rbm.{phase.layer}" if isinstance(phase, Pretraining) else phase.name
            history[name] = list(rows)
    return stored, history


def _shared_or_trained(phase: Phase, data: Data, stored: Parameters, bar: Any) -> Trained:
    if (shared := _shared.get()) is None:
        return _train(phase, data, stored, bar)
    # The phase's text abridges the arrays of its layout.
    key = joblib.hash((repr(phase), phase.setup.layout, data, stored), hash_name="sha1")
    if key not in shared:
        shared[key] = _train(phase, data, stored, bar)
    return shared[key]


@cache
def _first_process_to_train() -> int:
    return os.getpid()


def _refuse_forked_child() -> None:
    """TensorFlow's threads do not survive a fork, so the child would wait for them for ever."""
    if _first_process_to_train() != os.getpid():
        raise BeliefboxError(
            "this process was forked from one that has already trained, and TensorFlow cannot run "
            'in it. Start workers with `spawn`, as in multiprocessing.get_context("spawn")'
        )


def _train(phase: Phase, data: Data, stored: Parameters, bar: Any) -> Trained:
    _refuse_forked_child()
    import_tensorflow()
    from beliefbox.graph import devices
    from beliefbox.training.advance import advance

    devices.training_device()  # sets it up
    if devices.has_unused_gpu():
        warnings.warn(devices.UNUSED_GPU, stacklevel=1)
    state, rows = initial_state(phase, data, stored), []
    epochs = math.ceil(phase.settings.epochs / (1 if bar.disable else _REPORTS_A_PHASE))
    while not phase.finished(state):
        before = state.epoch
        state, later_rows = advance(phase, state, data, epochs)
        rows += later_rows
        bar.update(state.epoch - before)
    return phase.outcome(state), rows
