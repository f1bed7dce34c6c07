"""Optimisers. `init` makes what one remembers of a tensor, and `update` gives the direction.

The loop then steps θ ← θ − η·direction. Both are pure, so a checkpoint holds all their state.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import tensorflow as tf

from beliefbox.core.settings import DescentSettings, PretrainSettings

Moments = dict[str, tf.Tensor]
Rates = Mapping[str, tf.Tensor]


@dataclass(frozen=True)
class SGD:
    """The gradient itself."""

    def init(self, parameter: tf.Tensor) -> Moments:
        return {}

    def update(
        self, gradient: tf.Tensor, moments: Moments, rates: Rates
    ) -> tuple[tf.Tensor, Moments]:
        return gradient, {}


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


@dataclass(frozen=True)
class Adam:
    """Kingma and Ba (2015): the gradient's running mean over its running root mean square."""

    decay: float = 0.9
    square_decay: float = 0.999
    epsilon: float = 1e-8

    def init(self, parameter: tf.Tensor) -> Moments:
        zeros = tf.zeros_like(parameter)
        # The decays raised to the number of steps, which would outgrow float32's whole numbers.
        return {"mean": zeros, "square": zeros, "faded": tf.ones(2, parameter.dtype)}

    def update(
        self, gradient: tf.Tensor, moments: Moments, rates: Rates
    ) -> tuple[tf.Tensor, Moments]:
        mean = self.decay * moments["mean"] + (1 - self.decay) * gradient
        square = (
            self.square_decay * moments["square"] + (1 - self.square_decay) * gradient * gradient
        )
        faded = moments["faded"] * [self.decay, self.square_decay]
        first, second = tf.unstack(1 / (1 - faded))
        direction = mean * first / (tf.sqrt(square * second) + self.epsilon)
        return direction, {"mean": mean, "square": square, "faded": faded}


Optimiser = SGD | Momentum | Adam
# A long memory would go on pushing where the persistent chains no longer are.
_ADAM_FOR_CHAINS = Adam(decay=0.7, square_decay=0.99, epsilon=1e-4)


def optimiser_for(settings: DescentSettings) -> Optimiser:
    if settings.optimiser == "adam":
        is_centred = isinstance(settings, PretrainSettings) and settings.objective == "centred"
        return _ADAM_FOR_CHAINS if is_centred else Adam()
    return Momentum() if settings.momentum else SGD()
