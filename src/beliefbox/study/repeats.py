"""A repeat: a seed and a fold with which every entry of a study is trained."""

from typing import NamedTuple


class Repeat(NamedTuple):
    seed: int
    #: The fold that it is tested on, from 1, under cross-validation.
    fold: int | None = None

    def __str__(self) -> str:
        return f"seed {self.seed}" + (f" fold {self.fold}" if self.fold else "")

    @property
    def stem(self) -> str:
        return str(self).replace(" ", "-")
