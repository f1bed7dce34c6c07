"""The training server, which does the training stages' work for one DVC run and ends with it.

Usage: python -m beliefbox_pipeline.stages.training_server LISTENER DVC_PID NOTE [DVC'S ARGUMENTS]
"""

import gc
import os
import signal
import socket
import sys
import threading
import time
import traceback
from contextlib import closing, suppress
from multiprocessing.connection import Connection
from pathlib import Path

import psutil

from beliefbox_pipeline.jobs.worker_start import process_context

_WATCH_SECONDS = 0.1
# What MLflow has not taken by then waits in the outbox for the next run.
_CLOSING_SECONDS = 30


def main(listener: str, dvc: str, note: str, *arguments: str) -> None:
    for each in (signal.SIGINT, signal.SIGTERM):
        if each == signal.SIGTERM or signal.getsignal(each) != signal.SIG_IGN:
            signal.signal(each, _stop)
    gc.set_threshold(50_000)  # collecting takes a fifth of the time to import MLflow
    os.set_inheritable(int(listener), False)
    if not os.environ.get("BELIEFBOX_SCHEDULER"):
        process_context()
    threading.Thread(target=_end_with, args=(int(dvc),), daemon=True).start()
    from beliefbox_pipeline.stages.trainer import Trainer
    from beliefbox_pipeline.study.workspace import Workspace

    server = socket.socket(fileno=int(listener))
    with closing(Trainer(Workspace.find(), list(arguments))) as trainer:
        trainer.warm_up()
        while True:
            with Connection(server.accept()[0].detach()) as stage:
                try:
                    verb, *words = stage.recv()
                    getattr(trainer, verb)(*words)
                except Exception as error:
                    # DVC stops at a failure, so everything is put away before it hears of it.
                    trainer.close()
                    Path(note).unlink(missing_ok=True)
                    error.add_note(traceback.format_exc())
                    stage.send(error)
                    return
                stage.send(None)


def _stop(*_: object) -> None:
    for each in (signal.SIGINT, signal.SIGTERM):
        signal.signal(each, signal.SIG_IGN)
    signal.alarm(_CLOSING_SECONDS)
    raise KeyboardInterrupt


def _end_with(pid: int) -> None:
    with suppress(psutil.Error):
        dvc = psutil.Process(pid)
        while dvc.is_running() and dvc.status() != psutil.STATUS_ZOMBIE:
            time.sleep(_WATCH_SECONDS)
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


if __name__ == "__main__":
    try:
        with suppress(KeyboardInterrupt, ConnectionError):
            main(*sys.argv[1:])
    finally:
        Path(sys.argv[3]).unlink(missing_ok=True)
    os._exit(0)  # without unloading MLflow, which takes a second
