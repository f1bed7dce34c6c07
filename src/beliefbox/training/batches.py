"""Which rows each step of an epoch reads."""

import numpy as np

from beliefbox.core.data import Array
from beliefbox.training.phases import Phase


def steps_of(phase: Phase, pool: Array, all_rows: int, epoch: int) -> dict[str, Array]:
    """Each step's rows and random key. The last batch is padded, so that no row is dropped."""
    random = phase.random(epoch)
    rows, size = phase.rows_per_epoch(len(pool)), phase.batch_size(len(pool))

    def batches(order: Array) -> Array:
        return np.append(order, [-1] * (-rows % size)).astype(np.int32).reshape(-1, size)

    passes = [random.permutation(pool) for _ in range(-(-rows // len(pool)))]
    steps = {"rows": batches(np.concatenate(passes)[:rows])}
    keys = random.integers(2**32, size=(len(steps["rows"]), 2), dtype=np.uint32)
    steps["keys"] = keys.astype(np.int64)  # a GPU cannot gather uint32
    if phase.reads_unlabelled_rows and all_rows > len(pool):
        steps["generative_rows"] = batches(random.choice(all_rows, rows, replace=rows > all_rows))
    return steps
