"""A draw: one of the repeats in which every method of an experiment is trained."""

from typing import NamedTuple


class Draw(NamedTuple):
    seed: int
    #: The fold that it is tested on, from 1, under cross-validation.
    fold: int | None = None

    def __str__(self) -> str:
        return f"seed {self.seed}" + (f" fold {self.fold}" if self.fold else "")

    @property
    def stem(self) -> str:
        return str(self).replace(" ", "-")
