"""The masked loss: hide some of a row's columns, and predict them from the rest.

It is the mean over the hidden columns j of −log p(x_j | the columns that are shown). This is a
generalised pseudo-likelihood (Goodfellow and others, 2013), and its gradient is exact.
"""

from dataclasses import replace

import tensorflow as tf

from beliefbox.core.arithmetic import columns
from beliefbox.core.data import CodedRows
from beliefbox.core.masking import ColumnLayout, column_scores, mask_shares, masked, true_outputs
from beliefbox.graph.arithmetic import Noise
from beliefbox.graph.network import top_probabilities
from beliefbox.objectives import Loss, Step

# Clipped to this, no logit's exponential overflows, and so no column's maximum is needed.
_LARGEST_SCORE = 40.0
_BRANCH = 2**17


def loss(step: Step) -> Loss:
    value = term(step)
    return Loss(value, {"masked_loss": value})


def term(step: Step) -> tf.Tensor:
    """On `step.generative_inputs`, with a random mask for each row."""
    assert step.layout is not None
    inputs, noise = step.generative_inputs, step.noise.fork(_BRANCH)
    draws, shares = _draws(step.layout, inputs, noise)
    limits = tf.maximum(mask_shares(shares, step.mask_rate), tf.reduce_min(draws, 1, keepdims=True))
    return masked_loss(step, inputs, tf.cast(draws <= limits, inputs.dtype))


def masked_loss(step: Step, inputs: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    """A value that is really missing has no truth, and does not count."""
    layout = step.layout
    assert layout is not None
    dropout = step.dropout and replace(step.dropout, noise=step.dropout.noise.fork(_BRANCH))
    hidden, gain = top_probabilities(step.network, masked(layout, inputs, mask), dropout)
    scores = column_scores(step.network.column_head, layout, hidden * gain)
    scores = tf.clip_by_value(scores, -_LARGEST_SCORE, _LARGEST_SCORE)

    counted = mask * (1 - columns(inputs, layout.indicators))
    counted *= step.shares[:, None] / tf.maximum(tf.reduce_sum(counted, 1, keepdims=True), 1)
    sums = tf.math.unsorted_segment_sum(
        tf.transpose(tf.exp(scores)), layout.output_columns, mask.shape[1]
    )
    truth = tf.cast(true_outputs(layout, inputs), inputs.dtype)
    right = truth * columns(counted, layout.output_columns) * scores
    return tf.reduce_sum(counted * tf.math.log(tf.transpose(sums))) - tf.reduce_sum(right)


def without_columns(
    layout: ColumnLayout, inputs: tf.Tensor, most: tf.Tensor, noise: Noise
) -> tf.Tensor:
    """Column dropout: half of the rows stay whole, and the others lose up to `most` of theirs."""
    if isinstance(inputs, CodedRows):
        places = tf.concat([inputs.plain, inputs.codes[0]], 0)  # any row's codes give the columns
        by_value = layout._replace(
            input_columns=tf.gather(layout.input_columns, places),
            is_indicator=tf.gather(layout.is_indicator, places),
        )
        return replace(inputs, values=without_columns(by_value, inputs.values, most, noise))
    draws, shares = _draws(layout, inputs, noise)
    return masked(layout, inputs, tf.cast(draws < (2 * shares - 1) * most, inputs.dtype))


def _draws(layout: ColumnLayout, inputs: tf.Tensor, noise: Noise) -> tuple[tf.Tensor, tf.Tensor]:
    """A uniform number for each cell, and one for each row."""
    rows, count = inputs.shape[0], layout.indicators.shape[0]
    cells = noise.fork(0).uniform((rows, count), inputs.dtype)
    return cells, noise.fork(1).uniform((rows, 1), inputs.dtype)
