"""Estimators that are fitted on the same rows train what they have in common once."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np

from beliefbox.core.data import Data, Parameters
from beliefbox.core.quiet import import_tensorflow
from beliefbox.training.phases import Phase, Row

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


def trained(phase: Phase, data: Data, stored: Parameters) -> Trained:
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
