"""Optimisers. `init` makes what one remembers of a tensor, and `update` gives the direction.

The loop then steps θ ← θ − η·direction. Both are pure, so a checkpoint holds all their state.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

import tensorflow as tf

from beliefbox.core.settings import DescentSettings

Moments = dict[str, tf.Tensor]
Rates = Mapping[str, tf.Tensor]


class Optimiser(Protocol):
    def init(self, parameter: tf.Tensor) -> Moments: ...

    def update(
        self, gradient: tf.Tensor, moments: Moments, rates: Rates
    ) -> tuple[tf.Tensor, Moments]: ...


@dataclass(frozen=True)
class SGD:
    """The gradient itself."""

    def init(self, parameter: tf.Tensor) -> Moments:
        return {}

    def update(
        self, gradient: tf.Tensor, moments: Moments, rates: Rates
    ) -> tuple[tf.Tensor, Moments]:
        return gradient, moments


@dataclass(frozen=True)
class Momentum:
    """u ← m·u + g."""

    def init(self, parameter: tf.Tensor) -> Moments:
        return {"velocity": tf.zeros_like(parameter)}

    def update(
        self, gradient: tf.Tensor, moments: Moments, rates: Rates
    ) -> tuple[tf.Tensor, Moments]:
        velocity = rates["momentum"] * moments["velocity"] + gradient
        return velocity, {"velocity": velocity}


def optimiser_for(settings: DescentSettings) -> Optimiser:
    return Momentum() if settings.momentum else SGD()
