"""L(y, x) = −log softmax(hV + a)_y, with h the top layer's probabilities."""

import tensorflow as tf

from beliefbox.graph.network import logits
from beliefbox.objectives import Loss, Step


def loss(step: Step) -> Loss:
    value, error = cross_entropy(step, logits(step.network, step.inputs, step.dropout))
    return Loss(value, {"cross_entropy": value, "training_error": error})


def cross_entropy(step: Step, scores: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The batch's mean cross-entropy and error, given its logits."""
    truth = tf.one_hot(step.labels, scores.shape[1], dtype=scores.dtype)
    losses = -tf.reduce_sum(targets(step, scores) * tf.nn.log_softmax(scores), 1)
    wrong = tf.reduce_sum(truth * scores, 1) < tf.reduce_max(scores, 1)
    error = tf.reduce_sum(step.shares * tf.cast(wrong, scores.dtype))
    return tf.reduce_sum(step.label_shares * losses), error


def targets(step: Step, scores: tf.Tensor) -> tf.Tensor:
    """(1 − ε)·one-hot + ε/classes. In regression, a Gaussian over the bins replaces the one-hot."""
    classes, share = scores.shape[1], step.label_smoothing
    truth = tf.one_hot(step.labels, classes, dtype=scores.dtype)
    if step.label_spread is not None:
        distances = tf.cast(tf.range(classes) - step.labels[:, None], scores.dtype)
        truth = tf.nn.softmax(-tf.square(distances / step.label_spread) / 2)
    return truth if share is None else truth * (1 - share) + share / classes
