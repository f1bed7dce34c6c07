"""A small mixture of the top layer's responses to rows, from which Gibbs chains start.

A single response would give its row away, since the weights can be inverted. So each component is
the mean response to many different rows.
"""

from typing import NamedTuple

import numpy as np

from beliefbox.core.data import Array, Parameters

#: The fewest different rows that a stored component, or a stored axis, is estimated from.
FEWEST_ROWS = 20
_MOST_SPLITS = 6
_PREFIX = "profile.mixture."


class Mixture(NamedTuple):
    weights: Array
    #: What the top hidden layer receives: (components, units).
    means: Array

    @classmethod
    def among(cls, tensors: Parameters) -> "Mixture | None":
        found = [tensors[_PREFIX + name] for name in cls._fields if _PREFIX + name in tensors]
        return cls(*found) if found else None

    def draw(self, rows: int, random: np.random.Generator) -> Array:
        return np.asarray(random.choice(self.means, rows, p=self.weights / self.weights.sum()))


def fit_mixture(responses: Array) -> Parameters:
    """The mixture's tensors, of which there are none if too few rows differ."""
    # Some processors round equal rows differently, by their place among the others.
    distinct, counts = np.unique(responses.round(3), axis=0, return_counts=True)
    if len(distinct) < FEWEST_ROWS:
        return {}
    groups = _groups(distinct, np.arange(len(distinct)), _MOST_SPLITS)
    mixture = Mixture(
        np.array([counts[group].sum() / len(responses) for group in groups]),
        np.array([np.average(distinct[group], 0, counts[group]) for group in groups]),
    )
    return {_PREFIX + name: each.astype(np.float32) for name, each in mixture._asdict().items()}


def without_rows(evidence: Parameters | None) -> Parameters | None:
    """Format 2 held the response to each of 256 rows. Put a mixture in their place."""
    if "profile.chain_starts" not in (rest := dict(evidence or {})):
        return evidence
    # Half of them: the mean of all but one row, beside the table's mean, would give that row.
    responses = rest.pop("profile.chain_starts")[::2]
    return rest | fit_mixture(responses)


def _groups(points: Array, members: Array, splits: int) -> list[Array]:
    """Split across the widest direction, near the mean. k-means could leave an outlier alone."""
    if not splits or len(members) < 2 * FEWEST_ROWS:
        return [members]
    centred = points[members].astype(np.float64)
    centred -= centred.mean(axis=0)
    along = centred[:, centred.var(axis=0).argmax()]
    for _ in range(10):  # power iteration
        along = centred @ (along @ centred)
        along /= np.abs(along).max()
    cut = np.clip((along < 0).sum(), FEWEST_ROWS, len(members) - FEWEST_ROWS)
    halves = np.split(members[along.argsort()], [cut])
    return [group for half in halves for group in _groups(points, half, splits - 1)]
