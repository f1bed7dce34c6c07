"""TensorFlow's side of `core.arithmetic`."""

from functools import partial

import tensorflow as tf

from beliefbox.core import arithmetic


def _product(left: tf.Tensor, weights: tf.Tensor, transpose_b: bool = False) -> tf.Tensor:
    """In the weights' precision, which may be lower than that of the rest."""
    product = tf.matmul(tf.cast(left, weights.dtype), weights, transpose_b=transpose_b)
    return tf.cast(product, left.dtype)


arithmetic.sigmoid.register(tf.Tensor, tf.sigmoid)
arithmetic.softplus.register(tf.Tensor, tf.nn.softplus)
arithmetic.square.register(tf.Tensor, tf.square)
arithmetic.row_sums.register(tf.Tensor, lambda values: tf.reduce_sum(values, 1))
arithmetic.times.register(tf.Tensor, _product)
arithmetic.times_transpose.register(tf.Tensor, partial(_product, transpose_b=True))
arithmetic.exp.register(tf.Tensor, tf.exp)
arithmetic.log.register(tf.Tensor, tf.math.log)
arithmetic.rectify.register(tf.Tensor, tf.nn.relu)
arithmetic.reshape.register(tf.Tensor, tf.reshape)
arithmetic.columns.register(tf.Tensor, lambda values, places: tf.gather(values, places, axis=1))
arithmetic.log_sum_exp.register(
    tf.Tensor, lambda values: tf.reduce_logsumexp(values, -1, keepdims=True)
)
arithmetic.is_greatest.register(
    tf.Tensor,
    lambda values: tf.one_hot(tf.argmax(values, -1), values.shape[-1], dtype=values.dtype),
)
