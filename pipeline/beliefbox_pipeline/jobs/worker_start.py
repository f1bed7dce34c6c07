"""How worker processes start. This module is light, so that they can begin before anything else."""

import multiprocessing
import signal
import sys
from functools import cache
from typing import Any


@cache
def process_context() -> Any:
    """On Linux TensorFlow is imported once, from now on, and the workers fork from that."""
    if sys.platform != "linux":
        return multiprocessing.get_context("spawn")
    from multiprocessing import forkserver, resource_tracker

    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["beliefbox_pipeline.jobs.worker_preload"])
    # The helpers inherit this, and would otherwise print tracebacks on Ctrl-C or a kill.
    interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.warnoptions.append("ignore:resource_tracker")
    try:
        resource_tracker.ensure_running()
        forkserver.ensure_running()
    finally:
        signal.signal(signal.SIGINT, interrupt)
    return context
