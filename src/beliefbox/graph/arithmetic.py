"""TensorFlow's side of `core.arithmetic`."""

import tensorflow as tf

from beliefbox.core import arithmetic

arithmetic.sigmoid.register(tf.Tensor, tf.sigmoid)
arithmetic.softplus.register(tf.Tensor, tf.nn.softplus)
arithmetic.square.register(tf.Tensor, tf.square)
arithmetic.row_sums.register(tf.Tensor, lambda values: tf.reduce_sum(values, 1))
arithmetic.times_transpose.register(
    tf.Tensor, lambda left, right: tf.matmul(left, right, transpose_b=True)
)
