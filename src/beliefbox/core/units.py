"""Kinds of unit. Each knows its mean, its sample and its energy.

`total` is what a layer of units receives, its bias included: (rows, units).
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from beliefbox.core.arithmetic import (
    Randomness,
    Values,
    exp,
    rectify,
    row_sums,
    sigmoid,
    softplus,
    square,
)
from beliefbox.core.data import Array

LEAST_MEAN = 0.001


class Units(Protocol):
    @property
    def continuous(self) -> Values:
        """1 for each unit whose variance can be learned, and 0 for the others."""

    def mean(self, total: Values) -> Values: ...

    def sample(self, total: Values, noise: Randomness) -> Values: ...

    def energy(self, states: Values, bias: Values) -> Values:
        """The part of E(v, h) that these units have by themselves, a value a row."""

    def log_mass(self, total: Values) -> Values:
        """log Σ exp(−energy at no bias + states·total) over all states. Its slope is the mean."""

    def bias_for(self, means: Array) -> Array:
        """The biases at which these units, with no others, have these means."""


@dataclass(frozen=True)
class Binary:
    """On with probability σ(total)."""

    continuous = 0.0

    def mean(self, total: Values) -> Values:
        return sigmoid(total)

    def sample(self, total: Values, noise: Randomness) -> Values:
        return noise.bernoulli(sigmoid(total))

    def energy(self, states: Values, bias: Values) -> Values:
        return -row_sums(states * bias)

    def log_mass(self, total: Values) -> Values:
        return row_sums(softplus(total))

    def bias_for(self, means: Array) -> Array:
        means = means.clip(LEAST_MEAN, 1 - LEAST_MEAN)
        return np.asarray(np.log(means / (1 - means)))


@dataclass(frozen=True)
class Gaussian:
    """Normal about the total, with variance 1."""

    continuous = 1.0

    def mean(self, total: Values) -> Values:
        return total

    def sample(self, total: Values, noise: Randomness) -> Values:
        return total + noise.normal(total.shape, total.dtype)

    def energy(self, states: Values, bias: Values) -> Values:
        return row_sums(square(states - bias)) / 2

    def log_mass(self, total: Values) -> Values:
        return row_sums(square(total) + float(np.log(2 * np.pi))) / 2

    def bias_for(self, means: Array) -> Array:
        return means


@dataclass(frozen=True)
class Rectified(Gaussian):
    """Nair and Hinton's (2010): max(0, total + noise), where the noise has variance σ(total).

    They approximate many binary units, and have no exact energy. `mean` is the state without
    noise, and `log_mass` the function whose slope that is.
    """

    def mean(self, total: Values) -> Values:
        return rectify(total)

    def sample(self, total: Values, noise: Randomness) -> Values:
        deviation = exp(-softplus(-total) / 2)  # √σ, with a finite slope everywhere
        return rectify(total + deviation * noise.normal(total.shape, total.dtype))

    def log_mass(self, total: Values) -> Values:
        return row_sums(square(rectify(total))) / 2


BINARY, GAUSSIAN, RECTIFIED = Binary(), Gaussian(), Rectified()
HIDDEN_UNITS: dict[str, Units] = {"sigmoid": BINARY, "rectified": RECTIFIED}
VISIBLE_UNITS: dict[str, Units] = {"binary": BINARY, "gaussian": GAUSSIAN}


@dataclass(frozen=True)
class StackUnits:
    """The units of a whole stack. An upper RBM's visible units are the hidden ones below it."""

    visible: Units = BINARY
    hidden: Units = BINARY

    def below(self, layer: int) -> Units:
        return self.hidden if layer else self.visible
