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

    def normal(self, shape: Any, dtype: Any) -> Values: ...

    def bernoulli(self, probabilities: Values) -> Values: ...


class Draws:
    """Randomness for NumPy arrays. Every draw is independent, so a fork is the same stream."""

    def __init__(self, random: np.random.Generator) -> None:
        self._random = random

    def fork(self, branch: Any) -> Self:
        return self

    def normal(self, shape: Any, dtype: Any) -> Values:
        return self._random.standard_normal(shape, np.float32)

    def bernoulli(self, probabilities: Values) -> Values:
        draws = self._random.random(probabilities.shape, np.float32)
        return (draws < probabilities).astype(np.float32)


@singledispatch
def sigmoid(total: Values) -> Values:
    return np.tanh(total / 2) / 2 + 0.5  # this form cannot overflow


@singledispatch
def softplus(total: Values) -> Values:
    # Several times quicker than np.logaddexp.
    return np.maximum(total, 0) + np.log1p(np.exp(-np.abs(total)))


@singledispatch
def square(values: Values) -> Values:
    return np.square(values)


@singledispatch
def row_sums(values: Values) -> Values:
    return values.sum(axis=-1, dtype=np.float64)


@singledispatch
def times_transpose(left: Values, right: Values) -> Values:
    return left @ right.T
