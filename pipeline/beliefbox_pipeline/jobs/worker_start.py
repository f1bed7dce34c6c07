"""How worker processes start. This module is light, so that they can begin before anything else."""

import multiprocessing
import signal
import sys
import tempfile
from functools import cache
from typing import Any

from beliefbox_pipeline.jobs.sockets import socket_folder


@cache
def process_context() -> Any:
    """On Linux TensorFlow is imported once, from now on, and the workers fork from that."""
    if sys.platform != "linux":
        return multiprocessing.get_context("spawn")
    from multiprocessing import forkserver, resource_tracker, util

    # multiprocessing keeps the first folder that it makes for all its sockets.
    usual, (tempfile.tempdir, _) = tempfile.tempdir, socket_folder()
    try:
        util.get_temp_dir()
    finally:
        tempfile.tempdir = usual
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
