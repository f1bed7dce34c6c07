"""ISOLET (Cole and Fanty, UCI): 617 features of spoken letters."""

import string
from pathlib import Path

import numpy as np
import pandas as pd

from beliefbox.core.data import Array
from beliefbox.core.errors import BeliefboxError
from beliefbox.study.rows import Dataset, Rows
from beliefbox_pipeline.datasets.packed import read_compress

_LETTERS = pd.Index(list(string.ascii_uppercase))
_SPEAKERS_A_HALF = 60


def read(folder: Path, source: str) -> Dataset:
    return Dataset(_rows(folder / "isolet1+2+3+4.data.Z"), _rows(folder / "isolet5.data.Z"))


def speakers(letters: Array) -> Array:
    """Who spoke each row. The files do not say, but their order does.

    The training file is 180 runs through the alphabet. The first 60 are a speaker each. Of the
    rest, runs i and i + 60 are one speaker's two takes: their mean features pair up that way.
    """
    runs = np.concatenate([[0], np.cumsum(np.diff(letters) < 0)])
    return np.where(runs < 2 * _SPEAKERS_A_HALF, runs, runs - _SPEAKERS_A_HALF)


def _rows(path: Path) -> Rows:
    unpacked = read_compress(path)
    try:
        values = np.loadtxt(unpacked, np.float32, delimiter=",", ndmin=2)
        letters = values[:, -1].astype(int) - 1
        labels = pd.Categorical.from_codes(letters, _LETTERS)
    except ValueError as error:
        raise BeliefboxError(f"{path}: not an ISOLET file ({error})") from None
    names = [f"feature_{number}" for number in range(1, values.shape[1])]
    return Rows(pd.DataFrame(values[:, :-1], columns=names), labels, groups=speakers(letters))
