"""Stateless random numbers that fuse into the arithmetic around them.

XLA's own generators take as long as an RBM's matrix products on a CPU. Hashing each element's
position with a key, by two rounds of xor-shift and multiply, costs almost nothing, and gives the
same numbers with and without XLA.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import tensorflow as tf

# Chris Wellons's "lowbias32" shifts and multipliers.
_ROUNDS = ((16, 0x7FEB352D), (15, 0x846CA68B))
_GOLDEN_RATIO = 0x9E3779B9
# With 23 bits, the middle of every interval is exact in float32, so 0 and 1 never occur.
_BITS = 23


class Noise(NamedTuple):
    """The same key gives the same numbers: `fork` it for each independent draw."""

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
