"""A product that leaves out the inputs that are 0 in a whole batch, as two fifths of MNIST's are.

Their weights add nothing to the result and have no gradient. The other inputs are *active*.
"""

from collections.abc import Callable

import tensorflow as tf


def times_weights(rows: tf.Tensor, weights: tf.Tensor, most_active: int | None) -> tf.Tensor:
    """rows·weights. XLA needs fixed shapes, so a batch with more active inputs takes them all."""
    if most_active is None:
        return rows @ weights

    # The tape's own gradient of a branch keeps the forward product, which CD's energy never needs.
    def product(rows: tf.Tensor, weights: tf.Tensor) -> tuple[tf.Tensor, Callable[..., object]]:
        is_active = tf.cast(tf.reduce_any(rows != 0, 0), tf.int32)
        fits = tf.reduce_sum(is_active) <= most_active
        active = tf.math.top_k(is_active, most_active).indices
        few = tf.gather(rows, active, axis=1)

        def gradients(slope: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            def of_few() -> tf.Tensor:
                own = tf.matmul(few, slope, transpose_a=True)
                return tf.scatter_nd(active[:, None], own, weights.shape)

            by_weight = tf.cond(fits, of_few, lambda: tf.matmul(rows, slope, transpose_a=True))
            return tf.matmul(slope, weights, transpose_b=True), by_weight

        total = tf.cond(fits, lambda: few @ tf.gather(weights, active), lambda: rows @ weights)
        return total, gradients

    return tf.custom_gradient(product)(rows, weights)
