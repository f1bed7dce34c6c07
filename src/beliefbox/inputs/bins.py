"""Cutting a column of numbers into bins: those in which a network predicts it, and those it reads.

The second are ramps, the piecewise-linear encoding of Gorishniy, Rubachev and Babenko (2022). Each
is an input that rises from 0 to 1 across one quantile bin. A network can then put a step or a bend
anywhere, as a tree does.
"""

from collections import defaultdict
from functools import cached_property, partial
from itertools import pairwise
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from beliefbox.core.data import Array
from beliefbox.core.settings import Encoding, Finite, Pickled, Positive, Settings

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

    def values(self, bins: Array, shares: Array) -> Array:
        """The quantile `shares` of each of these bins, by interpolation between its levels."""
        levels, place = np.array(self.levels), shares * _LEVELS - 0.5
        below = place.astype(np.int64).clip(0, _LEVELS - 2)
        low, high = levels[bins, below], levels[bins, below + 1]
        values: Array = low + (place - below) * (high - low)
        return values if self.decimals is None else values.round(self.decimals) + 0.0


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


class Ramp(Settings):
    """clip((x − start)/length, 0, 1) − centre, where x is the scaled input numbered `source`."""

    source: Annotated[int, Field(ge=0)]
    start: Finite
    length: Positive
    centre: Finite = 0.0


class Ramps(Pickled):
    each: list[Ramp] = Field(min_length=1)
    #: Multiplies every ramp.
    height: Positive = 1.0

    @cached_property
    def arrays(self) -> tuple[Array, ...]:
        """The sources, starts, lengths and centres."""
        sources, *rest = zip(
            *((r.source, r.start, r.length, r.centre) for r in self.each), strict=True
        )
        return np.array(sources, np.int64), *(np.array(values, np.float32) for values in rest)

    def __eq__(self, other: object) -> bool:  # pydantic would compare the cached arrays
        return isinstance(other, Ramps) and (self.each, self.height) == (other.each, other.height)

    def of_source(self, source: int) -> "Ramps | None":
        """One input's ramps, as they are when that input is the first."""
        ramps = [self.each[at] for at in np.flatnonzero(self.arrays[0] == source)]
        moved = [ramp.model_copy(update={"source": 0}) for ramp in ramps]
        return Ramps(each=moved, height=self.height) if ramps else None

    def encode(self, inputs: Array) -> Array:
        sources, starts, lengths, centres = self.arrays
        rises = ((inputs[:, sources] - starts) / lengths).clip(0, 1)
        return np.asarray((rises - centres) * self.height)


def fit_ramps(
    inputs: Array,
    sources: list[int],
    encoding: Encoding,
    centred: bool,
    cuts: dict[int, list[float]],
) -> Ramps | None:
    """A column with few values gets a ramp from each to the next. One with two needs none.

    A cut point gets a ramp between the two values that it parts.
    """
    ramps, bins = [], encoding.ramps
    for source in sources:
        values = inputs[:, source]
        edges = distinct = np.unique(values)
        if len(edges) > bins + 1:
            edges = np.quantile(values, np.linspace(0, 1, max(bins, 1) + 1), method="nearest")
            above = np.searchsorted(distinct, cuts.get(source, []), "right")
            edges = np.unique(np.concatenate([edges, distinct[above - 1], distinct[above]]))
        for start, end in pairwise(map(float, edges)) if len(edges) > 2 else ():
            length = max(end - start, 1e-6)  # a shorter one would magnify float32's rounding
            centre = float(((values - start) / length).clip(0, 1).mean()) if centred else 0.0
            ramps.append(Ramp(source=source, start=start, length=length, centre=centre))
    return Ramps(each=ramps, height=encoding.ramp_height) if ramps else None


def cut_points(inputs: Array, labels: Array, most: int) -> dict[int, list[float]]:
    """By input, the thresholds of a small decision tree."""
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    of_classes = partial(DecisionTreeClassifier, criterion="entropy")
    kind = DecisionTreeRegressor if labels.dtype.kind == "f" else of_classes
    tree = kind(max_leaf_nodes=most + 1, random_state=0)
    nodes, cuts = tree.fit(inputs, labels).tree_, defaultdict(list)
    for source, threshold in zip(nodes.feature.tolist(), nodes.threshold.tolist(), strict=True):
        cuts[source].append(threshold)
    return cuts
