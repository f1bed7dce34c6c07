"""Kinds of unit. Each knows its mean, its sample and its energy.

`total` is what a layer of units receives, its bias included: (rows, units).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from beliefbox.core.arithmetic import (
    Randomness,
    Values,
    columns,
    exp,
    is_greatest,
    log,
    log_sum_exp,
    rectify,
    reshape,
    row_sums,
    sigmoid,
    softplus,
    square,
)
from beliefbox.core.data import Array

LEAST_MEAN = 0.001
_NEVER = -1e30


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


@dataclass(frozen=True)
class Mixed:
    """A visible layer in which each text column is one softmax unit, among units of another kind.

    Exactly one input of each group is on, with probability softmax(total) within the group.
    """

    others: Units
    #: The first input of each group, and how many it has.
    groups: tuple[tuple[int, int], ...]
    width: int

    @cached_property
    def continuous(self) -> Values:
        return self.others.continuous * (1 - self._grouped)

    def mean(self, total: Values) -> Values:
        scores = self._by_group(total)
        return self._joined(exp(scores - log_sum_exp(scores)), self.others.mean(total))

    def sample(self, total: Values, noise: Randomness) -> Values:
        scores = self._by_group(total)
        gumbel = -log(-log(noise.fork(0).uniform(scores.shape, scores.dtype)))
        return self._joined(is_greatest(scores + gumbel), self.others.sample(total, noise.fork(1)))

    def energy(self, states: Values, bias: Values) -> Values:
        rest = 1 - self._grouped
        of_groups = BINARY.energy(states * self._grouped, bias)
        return of_groups + self.others.energy(states * rest, bias * rest)

    def log_mass(self, total: Values) -> Values:
        of_groups = row_sums(log_sum_exp(self._by_group(total))[..., 0])
        return of_groups + self.others.log_mass(columns(total, np.flatnonzero(self._grouped == 0)))

    def bias_for(self, means: Array) -> Array:
        return np.where(self._grouped, np.log(means.clip(LEAST_MEAN)), self.others.bias_for(means))

    @cached_property
    def _members(self) -> Array:
        """(groups, the largest's size): each group's inputs, then −1."""
        starts, sizes = np.array(self.groups).T[:, :, None]
        places = np.arange(sizes.max())
        return np.where(places < sizes, starts + places, -1)

    @cached_property
    def _grouped(self) -> Array:
        return np.isin(np.arange(self.width), self._members).astype(np.float32)

    def _by_group(self, total: Values) -> Values:
        padding = np.where(self._members < 0, _NEVER, 0).astype(np.float32)
        return columns(total, self._members.clip(0)) + padding

    def _joined(self, by_group: Values, others: Values) -> Values:
        members, places = self._members.ravel(), np.zeros(self.width, np.int64)
        places[members[members >= 0]] = np.flatnonzero(members >= 0)
        flat = reshape(by_group, (*by_group.shape[:-2], len(members)))
        return columns(flat, places) * self._grouped + others * (1 - self._grouped)
