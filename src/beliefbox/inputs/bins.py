"""The bins in which a network predicts a column of numbers, and the way back to a value."""

from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from beliefbox.core.data import Array
from beliefbox.core.settings import Finite, Settings

# A stored mean is over at least so many rows, so that it is no single row's value.
_FEWEST_ROWS = 3
_LEVELS = 4
_MOST_DECIMALS = 8


class Bins(Settings):
    #: Where the scaled input passes from one bin to the next.
    edges: list[Finite]
    #: For each bin, the means of the quarters of its values, in the column's own units.
    levels: list[tuple[Finite, Finite, Finite, Finite]] = Field(min_length=1)
    #: The decimals that the column's values have, if they are rounded.
    decimals: int | None = None

    @model_validator(mode="after")
    def _has_a_level_for_each_bin(self) -> Self:
        if len(self.levels) != len(self.edges) + 1:
            raise ValueError("needs one more bin than edges")
        return self

    def __eq__(self, other: object) -> bool:  # pydantic would compare the cached array
        return isinstance(other, Bins) and dict(self) == dict(other)

    def values(self, bins: Array, shares: Array) -> Array:
        """The quantile `shares` of each of these bins, by interpolation between its levels."""
        place = shares * _LEVELS - 0.5
        below = place.astype(np.int64).clip(0, _LEVELS - 2)
        low, high = self._levels[bins, below], self._levels[bins, below + 1]
        values: Array = low + (place - below) * (high - low)
        return values if self.decimals is None else values.round(self.decimals) + 0.0

    @cached_property
    def _levels(self) -> Array:
        return np.array(self.levels)


def fit_bins(scaled: Array, values: Array, most: int) -> Bins:
    """From a column's inputs and raw values, without missing ones. Bins have about equal counts."""
    if not len(values):
        return Bins(edges=[], levels=[(0.0, 0.0, 0.0, 0.0)])
    distinct, counts = np.unique(scaled, return_counts=True)
    starts, values = _first_values(counts, most), np.sort(values)
    middles = (distinct[starts - 1] + distinct[starts]) / 2
    # Between neighbouring floats, the middle may round up.
    edges = np.where(middles < distinct[starts], middles, distinct[starts - 1])
    levels = list(map(_levels, np.split(values, np.cumsum(counts)[starts - 1])))
    rounded = (n for n in range(_MOST_DECIMALS + 1) if _is_rounded(values, n))
    return Bins(edges=edges.tolist(), levels=levels, decimals=next(rounded, None))


def _first_values(counts: Array, most: int) -> Array:
    """Which distinct values start a new bin. A common value, such as 0, gets a bin of its own."""
    size = float(counts.sum() / most)
    for _ in range(most):
        size = float(np.minimum(counts, size).sum() / most)
    size = max(size, _FEWEST_ROWS)
    is_common, sizes = counts >= size, np.minimum(counts, size)
    numbers = (np.cumsum(sizes) - sizes / 2) // size
    wanted = np.flatnonzero((np.diff(numbers) > 0) | is_common[1:] | is_common[:-1]) + 1
    starts, before, totals = [], 0, np.cumsum(counts)
    for start in wanted:
        if min(totals[start - 1] - before, totals[-1] - totals[start - 1]) >= _FEWEST_ROWS:
            starts.append(start)
            before = totals[start - 1]
    return np.array(starts, np.int64)


def _levels(values: Array) -> tuple[float, float, float, float]:
    """In a small bin the quarters overlap."""
    ends = np.linspace(0, len(values), _LEVELS + 1).round().astype(np.int64)
    last = max(len(values) - _FEWEST_ROWS, 0)
    parts = (values[min(a, last) : max(b, a + _FEWEST_ROWS)] for a, b in pairwise(ends))
    a, b, c, d = (float(part[0] + (part - part[0]).mean()) for part in parts)
    return a, b, c, d


def _is_rounded(values: Array, decimals: int) -> bool:
    return bool(np.allclose(values.round(decimals), values, 1e-12, 0))
