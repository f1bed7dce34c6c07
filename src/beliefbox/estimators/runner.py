"""Running a study's jobs in this process. What estimators share is trained once."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

import numpy as np

from beliefbox.core.data import Data, Parameters
from beliefbox.core.memory import check_memory, training_bytes
from beliefbox.core.quiet import import_tensorflow
from beliefbox.study.final_fit import FinalFit
from beliefbox.study.jobs import Job
from beliefbox.trained.model import Model
from beliefbox.training.phases import Phase, Pretraining, Row, Unconstrained

#: Each phase's metrics by epoch.
History = dict[str, list[Row]]
Trained = tuple[Parameters, list[Row]]
_shared: ContextVar[dict[str, Trained] | None] = ContextVar("shared", default=None)


@contextmanager
def sharing_phases() -> Iterator[None]:
    """Within it, a phase with the same settings, rows and start is never trained twice."""
    token = _shared.set({})
    try:
        yield
    finally:
        _shared.reset(token)


def run_final_fit(fit: FinalFit) -> tuple[Model, Model | None, History]:
    """The final job's model, the calibration job's, and the history of the former."""

    @cache
    def run(job: Job) -> tuple[Parameters, History]:
        start, earlier = run(job.start) if job.start else ({}, {})
        weights, history = run_phases(job.phases, job.split.data, start)
        return weights, earlier | history

    weights, history = run(fit.final)
    final = fit.final.model(weights)
    if not (job := fit.calibration):
        return final, None, history
    return final, final if job is fit.final else job.model(run(job)[0]), history


def run_phases(phases: list[Phase], data: Data, stored: Parameters) -> tuple[Parameters, History]:
    layers, history = phases[0].setup.layers, History()
    needed = training_bytes(
        len(data.inputs), data.inputs.shape[1], layers, phases[0].settings.batch_size
    )
    check_memory(f"hidden_layer_sizes={layers}", needed, "use fewer units or rows")
    for phase in phases:
        stored, rows = _shared_or_trained(phase, data, stored)
        if not isinstance(phase, Unconstrained):
            history[f"rbm.{phase.layer}" if isinstance(phase, Pretraining) else phase.name] = [
                *rows
            ]
    return stored, history


def _shared_or_trained(phase: Phase, data: Data, stored: Parameters) -> Trained:
    if (shared := _shared.get()) is None:
        return _train(phase, data, stored)
    digest = hashlib.sha256(repr(phase).encode())
    for name, values in (vars(data) | stored).items():
        if values is not None:
            digest.update(repr((name, values.shape)).encode())
            digest.update(np.ascontiguousarray(values).data if values.size else b"")
    if (key := digest.hexdigest()) not in shared:
        shared[key] = _train(phase, data, stored)
    return shared[key]


def _train(phase: Phase, data: Data, stored: Parameters) -> Trained:
    import_tensorflow()
    from beliefbox.training.advance import train

    rows: list[Row] = []
    return train([phase], data, stored, lambda _, row: rows.append(row)), rows
