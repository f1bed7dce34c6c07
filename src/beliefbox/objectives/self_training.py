"""Self-training: under dropout, the network learns its own predictions for unlabelled rows.

The probabilities are squared, which makes them surer (Xie, Girshick and Farhadi, 2016). They are
then scaled towards the labelled rows' class shares, or one class would take over the others.
"""

from dataclasses import replace

import tensorflow as tf

from beliefbox.graph.constants import held
from beliefbox.graph.network import logits
from beliefbox.objectives import Step

_TINY = 1e-6


def term(step: Step, class_shares: tf.Tensor) -> tf.Tensor:
    """The mean cross-entropy with those targets, on `step.generative_inputs`."""
    inputs, shares = step.generative_inputs, step.shares[:, None]
    surer = tf.nn.softmax(2 * held(logits(step.network, inputs)))
    scaled = surer * (class_shares + _TINY) / (tf.reduce_sum(shares * surer, 0) + _TINY)
    targets = scaled / tf.reduce_sum(scaled, 1, keepdims=True)
    # Other masks than the labelled batch's.
    dropout = step.dropout and replace(step.dropout, noise=step.dropout.noise.fork(2**16))
    return -tf.reduce_sum(
        shares * targets * tf.nn.log_softmax(logits(step.network, inputs, dropout))
    )
