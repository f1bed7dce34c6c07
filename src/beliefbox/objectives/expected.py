"""Expected loss: E[L(y, h)], over the states h of the top hidden layer."""

import numpy as np
import tensorflow as tf

from beliefbox.core.units import BINARY
from beliefbox.graph.constants import held
from beliefbox.graph.network import top_probabilities
from beliefbox.objectives import Loss, Step
from beliefbox.objectives.cross_entropy import cross_entropy, targets


def loss(step: Step) -> Loss:
    *_, top = step.network.rbms.values()
    return _by_flips(step) if top.hidden_units == BINARY else _through_the_sample(step)


def _through_the_sample(step: Step) -> Loss:
    """A rectified unit's sample is a function of its input and of noise, and has a gradient."""
    hidden, gain = top_probabilities(step.network, step.inputs, step.dropout, step.noise)
    scores = tf.matmul(hidden, step.network.head_weights) * gain + step.network.head_bias
    value, error = cross_entropy(step, scores)
    return Loss(value, {"expected_loss": value, "training_error": error})


def _by_flips(step: Step) -> Loss:
    """One sample of h gives the head's gradient, and flipping each unit gives the stack's."""
    probabilities, gain = top_probabilities(step.network, step.inputs, step.dropout)
    head_weights = step.network.head_weights * gain
    hidden = held(step.noise.bernoulli(probabilities))
    scores = tf.matmul(hidden, head_weights) + step.network.head_bias
    value, error = cross_entropy(step, scores)
    slopes = flip_differences(hidden, head_weights, scores, step.labels)
    if step.label_smoothing is not None or step.label_spread is not None:
        of_label = tf.gather(tf.transpose(head_weights), step.labels)  # −V_jy becomes a mean over y
        slopes += of_label - tf.matmul(targets(step, scores), head_weights, transpose_b=True)
    slopes = held(slopes)
    surrogate = value + tf.reduce_sum(step.label_shares[:, None] * slopes * probabilities)
    return Loss(surrogate, {"expected_loss": value, "training_error": error})


def flip_differences(
    hidden: tf.Tensor, head_weights: tf.Tensor, scores: tf.Tensor, labels: tf.Tensor
) -> tf.Tensor:
    """L(h_j = 1) − L(h_j = 0) for every row and unit j, the other units as sampled.

    With q = softmax(hV + a), switching unit j on changes L by log Σ_k q_k·exp(V_jk) − V_jy.
    Switching it off does the same with −V.
    """
    by_class = tf.transpose(head_weights)
    classes = tf.nn.softmax(scores)
    # Shifted so that no exponent is positive.
    top, bottom = tf.reduce_max(by_class, 0), tf.reduce_min(by_class, 0)
    switched_on = tf.matmul(classes, tf.exp(by_class - top))
    switched_off = tf.matmul(classes, tf.exp(bottom - by_class))
    is_on = hidden > 0
    smallest = np.finfo(scores.dtype.as_numpy_dtype).tiny
    log_sum = tf.math.log(tf.maximum(tf.where(is_on, switched_off, switched_on), smallest))
    return tf.where(is_on, bottom - log_sum, top + log_sum) - tf.gather(by_class, labels)
