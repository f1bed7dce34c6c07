"""The few operations that NumPy and TensorFlow spell differently.

These are NumPy's, and `graph` registers TensorFlow's. So each equation of an RBM is written once,
for training and for a stored model alike.
"""

from functools import singledispatch
from typing import Any, Protocol, Self

import numpy as np

#: A NumPy array or a TensorFlow tensor.
Values = Any


class Randomness(Protocol):
    def fork(self, branch: Any) -> Self: ...

    def uniform(self, shape: Any, dtype: Any) -> Values: ...

    def normal(self, shape: Any, dtype: Any) -> Values: ...

    def bernoulli(self, probabilities: Values) -> Values: ...


class Draws:
    """Randomness for NumPy arrays. Every draw is independent, so a fork is the same stream."""

    def __init__(self, random: np.random.Generator) -> None:
        self._random = random

    def fork(self, branch: Any) -> Self:
        return self

    def uniform(self, shape: Any, dtype: Any) -> Values:
        return self._random.uniform(1e-12, 1, shape)

    def normal(self, shape: Any, dtype: Any) -> Values:
        return self._random.standard_normal(shape, np.float32)

    def bernoulli(self, probabilities: Values) -> Values:
        draws = self._random.random(probabilities.shape, np.float32)
        return (draws < probabilities).astype(np.float32)


square = singledispatch(np.square)
exp = singledispatch(np.exp)
log = singledispatch(np.log)
reshape = singledispatch(np.reshape)


@singledispatch
def sigmoid(total: Values) -> Values:
    return np.tanh(total / 2) / 2 + 0.5  # this form cannot overflow


@singledispatch
def softplus(total: Values) -> Values:
    # Several times quicker than np.logaddexp.
    return np.maximum(total, 0) + np.log1p(np.exp(-np.abs(total)))


@singledispatch
def row_sums(values: Values) -> Values:
    return values.sum(axis=-1, dtype=np.float64)


@singledispatch
def times_weights(rows: Values, weights: Values, most_active: int | None) -> Values:
    return rows @ weights


@singledispatch
def times_transpose(left: Values, right: Values) -> Values:
    return left @ right.T


@singledispatch
def rectify(values: Values) -> Values:
    return np.maximum(values, 0)


@singledispatch
def columns(values: Values, places: Values) -> Values:
    return values[..., places]


@singledispatch
def take(values: Values, places: Values) -> Values:
    return values[places]


@singledispatch
def side_by_side(left: Values, right: Values) -> Values:
    return np.hstack([left, right])


@singledispatch
def weighted_sums(factors: Values, weights: Values, places: Values) -> Values:
    """For each row, Σⱼ factors[j]·weights[places[j]]."""
    from scipy.sparse import csr_array

    starts = np.arange(0, places.size + 1, places.shape[1])
    matrix = csr_array((factors.ravel(), places.ravel(), starts), (len(places), len(weights)))
    return matrix @ weights


@singledispatch
def log_sum_exp(values: Values) -> Values:
    """Over the last axis, which stays."""
    top = values.max(axis=-1, keepdims=True)
    return top + np.log(np.exp(values - top).sum(axis=-1, keepdims=True))


@singledispatch
def is_greatest(values: Values) -> Values:
    """1 at the greatest along the last axis, and 0 elsewhere."""
    return (np.arange(values.shape[-1]) == values.argmax(axis=-1)[..., None]).astype(np.float32)
