"""One way to have a task run, whether by local processes or by a Dask cluster."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import TypeVar

from beliefbox.core.errors import BeliefboxError
from beliefbox_pipeline.jobs.local import LocalWorkers
from beliefbox_pipeline.jobs.workers import Workers

Item = TypeVar("Item")


def open_workers() -> Workers:
    if not (address := os.environ.get("BELIEFBOX_SCHEDULER")):
        return LocalWorkers()
    try:
        from beliefbox_pipeline.jobs.cluster import ClusterWorkers
    except ModuleNotFoundError:
        raise BeliefboxError(
            "BELIEFBOX_SCHEDULER is set, but Dask is not installed. Install Beliefbox's "
            "`cluster` extra"
        ) from None
    return ClusterWorkers(address)


def side_by_side(workers: Workers, run: Callable[[Item], None], items: Iterable[Item]) -> None:
    """Each item gets a thread, which waits for one task after another. A failure stops them all."""
    with ThreadPoolExecutor(workers.jobs_at_once) as threads:
        try:
            for future in as_completed([threads.submit(run, item) for item in items]):
                future.result()
        except BaseException:
            threads.shutdown(wait=False, cancel_futures=True)
            workers.close()
            raise
