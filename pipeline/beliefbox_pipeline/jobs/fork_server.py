"""On Linux, TensorFlow is imported once for a stage, and its workers fork from that process."""

import multiprocessing
import os
import signal
import sys
import tempfile
from typing import Any

# The fork server's socket lies in the temporary folder, and a socket's path has a length limit.
_LONGEST_TEMPORARY_FOLDER = 70


def process_context() -> Any:
    """The import starts now, if it has not yet."""
    is_too_long = len(os.fsencode(tempfile.gettempdir())) > _LONGEST_TEMPORARY_FOLDER
    if sys.platform != "linux" or is_too_long:
        return multiprocessing.get_context("spawn")
    from multiprocessing import forkserver

    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["beliefbox_pipeline.jobs.worker_preload"])
    # The server inherits this, and would otherwise print a traceback on Ctrl-C while it loads.
    interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        forkserver.ensure_running()
    finally:
        signal.signal(signal.SIGINT, interrupt)
    return context


def start_early() -> None:
    """DVC runs a stage only if something has changed, so TensorFlow can load beside the stage."""
    if "DVC_STAGE" in os.environ and not os.environ.get("BELIEFBOX_SCHEDULER"):
        process_context()
