"""Which rows each step of an epoch reads."""

import numpy as np

from beliefbox.core.data import Array, Data
from beliefbox.inputs.budget import labelled_rows
from beliefbox.training.phases import Phase


def rows_of(phase: Phase, data: Data) -> tuple[Array, Array]:
    """The positions of the training and validation rows that a phase learns from."""
    if phase.layer is not None:
        return np.arange(len(data.inputs)), np.arange(len(data.validation_inputs))
    return labelled_rows(data, phase.setting("label_budget"), phase.setup.seed)


def batch_size(phase: Phase, pool: Array) -> int:
    return min(phase.settings.batch_size, len(pool))


def rows_per_epoch(phase: Phase, pool: Array) -> int:
    updates: int | None = phase.setting("updates_per_epoch")
    return updates * batch_size(phase, pool) if updates else len(pool)


def steps_of(phase: Phase, pool: Array, all_rows: int, epoch: int) -> dict[str, Array]:
    """Each step's rows and random key. The last batch is padded, so that no row is dropped."""
    random, rows, size = phase.random(epoch), rows_per_epoch(phase, pool), batch_size(phase, pool)

    def batches(order: Array) -> Array:
        padded = np.pad(order.astype(np.int32), (0, -rows % size), constant_values=-1)
        return padded.reshape(-1, size)

    passes = [random.permutation(pool) for _ in range(-(-rows // len(pool)))]
    steps = {"rows": batches(np.concatenate(passes)[:rows])}
    steps["keys"] = random.integers(2**32, size=(len(steps["rows"]), 2), dtype=np.uint32)
    if phase.method.strength and all_rows > len(pool):
        steps["generative_rows"] = batches(random.choice(all_rows, rows, replace=rows > all_rows))
    return steps
