"""The piecewise-linear encoding of Gorishniy, Rubachev and Babenko (2022).

A number gets an input for each quantile bin, which rises from 0 to 1 across that bin. A network
can then put a step or a bend anywhere, as a tree does.
"""

from functools import cached_property
from itertools import pairwise
from typing import Annotated

import numpy as np
from pydantic import Field

from beliefbox.core.data import Array
from beliefbox.core.settings import Finite, Positive, Settings


class Ramp(Settings):
    """clip((x − start)/length, 0, 1) − centre, where x is the scaled input numbered `source`."""

    source: Annotated[int, Field(ge=0)]
    start: Finite
    length: Positive
    centre: Finite = 0.0


class Ramps(Settings):
    each: list[Ramp] = Field(min_length=1)

    @cached_property
    def arrays(self) -> tuple[Array, ...]:
        """The sources, starts, lengths and centres."""
        sources, *rest = zip(
            *((r.source, r.start, r.length, r.centre) for r in self.each), strict=True
        )
        return np.array(sources, np.int64), *(np.array(values, np.float32) for values in rest)

    def __eq__(self, other: object) -> bool:  # pydantic would compare the cached arrays
        return isinstance(other, Ramps) and self.each == other.each

    def encode(self, inputs: Array) -> Array:
        sources, starts, lengths, centres = self.arrays
        return np.asarray(((inputs[:, sources] - starts) / lengths).clip(0, 1) - centres)


def fit_ramps(inputs: Array, sources: list[int], bins: int, centred: bool) -> Ramps | None:
    """A column with few values gets a ramp from each to the next. One with two needs none."""
    ramps = []
    for source in sources:
        values = inputs[:, source]
        edges = np.unique(values)
        if len(edges) > bins + 1:
            edges = np.unique(np.quantile(values, np.linspace(0, 1, bins + 1), method="nearest"))
        for start, end in pairwise(map(float, edges)) if len(edges) > 2 else ():
            length = max(end - start, 1e-6)  # a shorter one would magnify float32's rounding
            centre = float(((values - start) / length).clip(0, 1).mean()) if centred else 0.0
            ramps.append(Ramp(source=source, start=start, length=length, centre=centre))
    return Ramps(each=ramps) if ramps else None
