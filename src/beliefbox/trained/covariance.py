"""The training inputs' means and covariance, and matching drawn rows to them.

A DBN's visible means lack whatever variance it has not learned, which on a small table is nearly
all. Its own noise is no remedy, since that has variance 1 in every column, and no correlations.
"""

from typing import NamedTuple

import numpy as np

from beliefbox.core.data import Array, Parameters

_PREFIX = "profile.covariance."
_MOST_AXES = 32


class Covariance(NamedTuple):
    rows: Array  # (1,)
    means: Array
    deviations: Array
    #: (axes, inputs): the principal axes of the standardised inputs, each times its deviation.
    loadings: Array

    @classmethod
    def of_no_rows(cls, width: int) -> "Covariance":
        return cls(np.zeros(1), np.zeros(width), np.zeros(width), np.zeros((0, width)))

    @classmethod
    def among(cls, tensors: Parameters) -> "Covariance | None":
        found = [tensors[_PREFIX + name] for name in cls._fields if _PREFIX + name in tensors]
        return cls(*found) if found else None

    def named(self) -> Parameters:
        return {_PREFIX + name: each.astype(np.float32) for name, each in self._asdict().items()}

    def updated(self, sample: Array, rows: int, more_axes: int) -> "Covariance":
        """Add `rows` rows, for which `sample` stands, as incremental PCA does."""
        from sklearn.utils.extmath import randomized_svd

        new = float(rows / (self.rows[0] + rows))
        mean = sample.mean(axis=0, dtype=np.float64)
        # Rows whose products sum to the covariance that the sample brings.
        added = np.vstack(
            [
                (sample - mean) * np.sqrt(new / len(sample)),
                (mean - self.means) * np.sqrt(new * (1 - new)),
            ]
        )
        deviations = np.sqrt((1 - new) * self.deviations**2 + np.square(added).sum(axis=0))
        loadings = self.loadings
        if axes := min(len(loadings) + more_axes, _MOST_AXES, len(mean)):
            both = np.vstack([loadings * self.deviations * np.sqrt(1 - new), added])
            _, lengths, directions = randomized_svd(_over(both, deviations), axes, random_state=0)
            loadings = lengths[:, None] * directions
        return Covariance(
            self.rows + rows, self.means + new * (mean - self.means), deviations, loadings
        )

    def matched(self, drawn: Array, random: np.random.Generator) -> Array:
        """Many drawn rows, with these means and about this covariance."""
        values = _over(drawn - drawn.mean(axis=0), self.deviations)
        values /= np.maximum(values.std(axis=0), 1)
        # Normal noise makes up the variance that is lacking: along each axis, then in each column.
        lengths = np.linalg.norm(self.loadings, axis=1)
        axes = _over(self.loadings, lengths[:, None])
        values += _lacking(values @ axes.T, lengths**2, random) @ axes
        values += _lacking(values, 1, random)
        return np.asarray(self.means + values * self.deviations)


def _lacking(values: Array, variances: Array | float, random: np.random.Generator) -> Array:
    deviations = np.sqrt((variances - values.var(axis=0)).clip(0))
    return np.asarray(random.standard_normal(values.shape) * deviations)


def _over(values: Array, divisors: Array) -> Array:
    """0 where the divisor is 0, as it is for a constant column."""
    return np.asarray(values / np.where(divisors > 0, divisors, np.inf))
