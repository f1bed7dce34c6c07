"""A run's clock. It starts with its training, and stands still while it waits for a worker."""

from contextlib import suppress

import numpy as np

from beliefbox.core.settings import Settings
from beliefbox_pipeline.stored.accounts import Account
from beliefbox_pipeline.study.workspace import Workspace


class Timeline(Settings):
    #: In seconds since 1970.
    began: float
    #: Epochs trained, over all phases, and the seconds that they took. Between two, time is even.
    marks: tuple[tuple[int, float], ...] = ((0, 0.0),)

    @classmethod
    def of_stored(cls, workspace: Workspace, account: Account) -> "Timeline | None":
        """None for a model that was trained in another workspace."""
        path = workspace.timing(account.key)
        with suppress(FileNotFoundError, ValueError):
            seconds = float(path.read_text())
            return cls(began=path.stat().st_mtime - seconds).reaching(account, seconds)
        return None

    @property
    def seconds(self) -> float:
        return self.marks[-1][1]

    def reaching(self, account: Account, seconds: float) -> "Timeline":
        """With one more mark, if the account has got further."""
        epochs = sum(int(rows[-1]["epoch"]) for rows in account.history.values() if rows)
        if epochs <= self.marks[-1][0]:
            return self
        return self.model_copy(update={"marks": (*self.marks, (epochs, seconds))})

    def seconds_at(self, epochs: list[int]) -> list[float]:
        found: list[float] = np.interp(epochs, *np.transpose(self.marks)).tolist()
        return found
