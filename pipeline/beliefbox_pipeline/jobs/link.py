"""A stage's link to the training server, which keeps workers and MLflow warm for one DVC run.

This module is light, because every training stage starts with it.
"""

import os
import socket
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Client
from pathlib import Path
from typing import Any

import psutil

from beliefbox.core.errors import BeliefboxError
from beliefbox_pipeline.jobs.sockets import socket_folder
from beliefbox_pipeline.study.workspace import Workspace


@dataclass(frozen=True)
class Link:
    workspace: Workspace
    dvc: psutil.Process
    #: Those that follow `dvc`, or none if it runs in another folder.
    arguments: list[str]

    @classmethod
    def find(cls, workspace: Workspace) -> "Link | None":
        """None unless DVC's command line started this stage."""
        if "DVC_STAGE" not in os.environ or os.name != "posix":
            return None
        with suppress(psutil.Error):
            for process in psutil.Process().parents():
                words = process.cmdline()
                names = [Path(word).name for word in words[:3]]  # dvc, python dvc, python -m dvc
                if "dvc" in names:
                    is_here = Path(process.cwd()) == workspace.root.resolve()
                    return cls(workspace, process, words[names.index("dvc") + 1 :] * is_here)
        return None

    @property
    def is_up(self) -> bool:
        return self._note.exists()

    def start(self) -> None:
        """The socket listens before the server does anything, so no stage waits to connect."""
        self._clear_leftovers()
        folder, holder = socket_folder()
        address = Path(folder) / "socket"
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(str(address))
            listener.listen()
            self._note.write_text(str(address))
            values = (listener.fileno(), self.dvc.pid, self._note, *self.arguments)
            command = [sys.executable, "-P", "-m", "beliefbox_pipeline.stages.training_server"]
            subprocess.Popen(
                [*command, *map(str, values)],
                stdin=subprocess.DEVNULL,
                pass_fds=[listener.fileno(), holder],
            )
        os.close(holder)

    def ask(self, *request: str) -> None:
        """Have the server do something. What it raises is raised here."""
        if not self.is_up:
            self.start()
        try:
            with Client(self._note.read_text(), "AF_UNIX") as connection:
                connection.send(request)
                failure: Any = connection.recv()
        except (EOFError, OSError):
            self._note.unlink(missing_ok=True)
            raise BeliefboxError(
                "the process that trains for this run has stopped. Run the same command to carry on"
            ) from None
        if failure:
            raise failure

    @property
    def _note(self) -> Path:
        """It holds the socket's address."""
        return self.workspace.scratch / "residents" / f"{self.dvc.pid}-{self.dvc.create_time():.0f}"

    def _clear_leftovers(self) -> None:
        self._note.parent.mkdir(parents=True, exist_ok=True)
        for note in self._note.parent.glob("[0-9]*-*"):
            if not psutil.pid_exists(int(note.name.partition("-")[0])):
                note.unlink(missing_ok=True)
