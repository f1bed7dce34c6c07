"""TensorFlow's side of `core.arithmetic`."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import tensorflow as tf

from beliefbox.core import arithmetic
from beliefbox.core.data import CodedRows

# Chris Wellons's "lowbias32" shifts and multipliers.
_ROUNDS = ((16, 0x7FEB352D), (15, 0x846CA68B))
_GOLDEN_RATIO = 0x9E3779B9
# With 23 bits, the middle of every interval is exact in float32, so 0 and 1 never occur.
_BITS = 23


arithmetic.sigmoid.register(tf.Tensor, tf.sigmoid)
arithmetic.softplus.register(tf.Tensor, tf.nn.softplus)
arithmetic.square.register(tf.Tensor, tf.square)
arithmetic.row_sums.register(tf.Tensor, lambda values: tf.reduce_sum(values, 1))
arithmetic.times_transpose.register(
    tf.Tensor, lambda left, right: tf.matmul(left, right, transpose_b=True)
)
arithmetic.exp.register(tf.Tensor, tf.exp)
arithmetic.log.register(tf.Tensor, tf.math.log)
arithmetic.rectify.register(tf.Tensor, tf.nn.relu)
arithmetic.reshape.register(tf.Tensor, tf.reshape)
arithmetic.columns.register(tf.Tensor, lambda values, places: tf.gather(values, places, axis=1))
arithmetic.take.register(tf.Tensor, tf.gather)
arithmetic.side_by_side.register(tf.Tensor, lambda left, right: tf.concat([left, right], 1))
arithmetic.weighted_sums.register(
    tf.Tensor,
    lambda factors, weights, at: tf.reduce_sum(factors[..., None] * tf.gather(weights, at), 1),
)
arithmetic.log_sum_exp.register(
    tf.Tensor, lambda values: tf.reduce_logsumexp(values, -1, keepdims=True)
)
arithmetic.is_greatest.register(
    tf.Tensor,
    lambda values: tf.one_hot(tf.argmax(values, -1), values.shape[-1], dtype=values.dtype),
)


@arithmetic.times_weights.register(tf.Tensor)
def times_weights(rows: tf.Tensor, weights: tf.Tensor, most_active: int | None) -> tf.Tensor:
    """rows·weights, without the inputs that are 0 in a whole batch, as two fifths of MNIST's are.

    Their weights add nothing to the result and have no gradient. The other inputs are *active*.
    XLA needs fixed shapes, so a batch with more than `most_active` of those takes them all.
    """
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
                by_active = tf.matmul(few, slope, transpose_a=True)
                return tf.scatter_nd(active[:, None], by_active, weights.shape)

            by_weight = tf.cond(fits, of_few, lambda: tf.matmul(rows, slope, transpose_a=True))
            return tf.matmul(slope, weights, transpose_b=True), by_weight

        total = tf.cond(fits, lambda: few @ tf.gather(weights, active), lambda: rows @ weights)
        return total, gradients

    return tf.custom_gradient(product)(rows, weights)


def as_tensor(rows: tf.Tensor | CodedRows) -> tf.Tensor:
    """(rows, inputs), with a one-hot for each code."""
    if not isinstance(rows, CodedRows):
        return rows
    count, width = rows.shape
    places = tf.concat([tf.tile(rows.plain[None], [count, 1]), rows.codes], 1)
    places += width * tf.range(count)[:, None]
    return tf.reshape(tf.math.unsorted_segment_sum(rows.values, places, count * width), rows.shape)


class Noise(NamedTuple):
    """Stateless random numbers. The same key gives the same ones: `fork` it for each draw.

    XLA's own generators take as long as an RBM's matrix products on a CPU. Hashing each element's
    position with a key, by two rounds of xor-shift and multiply, fuses into the arithmetic around
    it, and gives the same numbers with and without XLA.
    """

    key: tf.Tensor  # (2,), uint32

    def fork(self, branch: int | tf.Tensor) -> "Noise":
        offset = tf.cast(branch + 1, tf.uint32) * _word(_GOLDEN_RATIO)
        return Noise(self.key * _word(_ROUNDS[0][1]) + offset)

    def uniform(self, shape: Sequence[int], dtype: tf.DType) -> tf.Tensor:
        count = tf.reduce_prod(shape) if tf.is_tensor(shape) else math.prod(shape)
        bits = tf.cast(tf.reshape(tf.range(count), shape), tf.uint32)
        words = tf.unstack(tf.cast(self.key, tf.int64))  # a GPU cannot unstack uint32
        for word, (shift, multiplier) in zip(words, _ROUNDS, strict=True):
            bits += tf.cast(word, tf.uint32)
            bits = tf.bitwise.bitwise_xor(bits, tf.bitwise.right_shift(bits, _word(shift)))
            bits *= _word(multiplier)
        top = tf.cast(tf.bitwise.right_shift(bits, _word(32 - _BITS)), tf.int32)
        return (tf.cast(top, dtype) + 0.5) * 2.0**-_BITS

    def normal(self, shape: Sequence[int], dtype: tf.DType) -> tf.Tensor:
        return tf.math.ndtri(self.uniform(shape, dtype))

    def bernoulli(self, probabilities: tf.Tensor) -> tf.Tensor:
        draws = self.uniform(probabilities.shape, probabilities.dtype)
        return tf.cast(draws < probabilities, probabilities.dtype)


def _word(value: int) -> tf.Tensor:
    return tf.constant(value, tf.uint32)
