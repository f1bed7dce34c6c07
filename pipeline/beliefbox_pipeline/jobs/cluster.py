"""Workers on a Dask cluster, which share no folder with the driver."""

import logging
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager, suppress
from typing import Any

from distributed import Client, KilledWorker, WorkerPlugin
from distributed.client import FutureCancelledError

from beliefbox.core.errors import BeliefboxError
from beliefbox_pipeline.jobs import task
from beliefbox_pipeline.terminal import say

_CONNECT_SECONDS = 10


class _Delivery(WorkerPlugin):  # type: ignore[misc]
    """Hands the data to every worker once, those that join or restart later too."""

    def __init__(self, stage: str, supplies: task.Supplies) -> None:
        self.name, self._supplies = stage, supplies

    def setup(self, **_: Any) -> None:
        task.receive(self.name, self._supplies)

    def teardown(self, **_: Any) -> None:
        task.discard(self.name)


@contextmanager
def open_cluster(
    address: str, stage: str, supplies: task.Supplies
) -> Iterator[tuple[Executor, Callable[[], None]]]:
    """The cluster's executor, and a function that cancels whatever is running on it."""
    warnings.filterwarnings("ignore", "Sending large graph")  # a model's state, as intended
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError):
        raise BeliefboxError(
            f"BELIEFBOX_SCHEDULER: no Dask scheduler answers at {address}. Start one, or unset "
            "the variable to train on this machine"
        ) from None
    with client:
        if not client.nthreads():
            say(f"Waiting for a worker to join {address}")
        client.register_plugin(_Delivery(stage, supplies))
        executor = client.get_executor(pure=False)
        try:
            yield executor, lambda: executor.shutdown(wait=False)
        except (KilledWorker, FutureCancelledError) as error:
            cause = "workers kept dying" if isinstance(error, KilledWorker) else "contact was lost"
            raise BeliefboxError(
                f"the cluster at {address} failed: {cause}. Run the same command to carry on"
            ) from None
        finally:
            if client.status == "running":
                with suppress(OSError, ValueError):
                    client.unregister_worker_plugin(stage)
