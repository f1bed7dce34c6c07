"""The classifier: the stack's W and c as a feed-forward network, under a softmax head."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import tensorflow as tf

from beliefbox.core.masking import COLUMN_HEAD
from beliefbox.core.rbm import RBM, hidden_means, sample_hidden, stack_of
from beliefbox.core.units import StackUnits
from beliefbox.graph.arithmetic import Noise


@dataclass(frozen=True)
class Network:
    rbms: Mapping[int, RBM]  # by layer, lowest first
    # A stack that is being pretrained has no head.
    head_weights: tf.Tensor = None
    head_bias: tf.Tensor = None
    #: The tensors that predict hidden columns, by name.
    column_head: Mapping[str, tf.Tensor] = field(default_factory=dict)

    @classmethod
    def of(
        cls, parameters: Mapping[str, tf.Tensor], units: StackUnits, most_active: int | None = None
    ) -> "Network":
        rbms = stack_of(parameters, units)
        if most_active:
            rbms[0] = replace(rbms[0], most_active=most_active)
        head = {name: values for name, values in parameters.items() if name.startswith(COLUMN_HEAD)}
        return cls(rbms, parameters.get("head.weights"), parameters.get("head.bias"), head)


@dataclass(frozen=True)
class Dropout:
    noise: Noise
    #: The shares of hidden units and of inputs to drop, or None.
    rate: tf.Tensor = None
    input_rate: tf.Tensor = None


def top_probabilities(
    network: Network, inputs: tf.Tensor, dropout: Dropout | None = None, noise: Noise | None = None
) -> tuple[tf.Tensor, tf.Tensor | float]:
    """The top hidden layer's means, 0 where dropped, and the gain that makes up for it.

    Given `noise`, that layer is sampled.
    """
    hidden, gain = inputs, None
    if dropout and dropout.input_rate is not None:
        hidden, gain = _drop(hidden, dropout.input_rate, dropout.noise.fork(len(network.rbms)))
    for layer, rbm in network.rbms.items():
        below, gain = hidden if gain is None else hidden * gain, None
        is_top = layer == max(network.rbms)
        hidden = sample_hidden(rbm, below, noise) if noise and is_top else hidden_means(rbm, below)
        if dropout and dropout.rate is not None:
            hidden, gain = _drop(hidden, dropout.rate, dropout.noise.fork(layer))
    return hidden, 1.0 if gain is None else gain


def _drop(values: tf.Tensor, rate: tf.Tensor, noise: Noise) -> tuple[tf.Tensor, tf.Tensor]:
    kept = noise.uniform(values.shape, values.dtype) >= rate
    return values * tf.cast(kept, values.dtype), 1 / (1 - rate)


def logits(network: Network, inputs: tf.Tensor, dropout: Dropout | None = None) -> tf.Tensor:
    hidden, gain = top_probabilities(network, inputs, dropout)
    return tf.matmul(hidden, network.head_weights) * gain + network.head_bias
