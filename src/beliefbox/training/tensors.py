"""Moving arrays to TensorFlow and back."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from beliefbox.core.data import Array, Parameters

_ALIGNMENT = 64
# Past this, a padded copy costs more than compiling for one more shape.
_MOST_PADDED_CELLS = 2**23


def on_device(values: Array) -> tf.Tensor:
    """On a CPU a mapped file is used in place, so workers share it. Converting copies it twice."""
    if values.size and values.flags.carray and values.ctypes.data % _ALIGNMENT == 0:
        return tf.identity(tf.experimental.dlpack.from_dlpack(values.__dlpack__()))
    return tf.convert_to_tensor(values)


def padded(values: Array, least: int) -> Array:
    """`values` with rows of zeros up to a power of two. XLA compiles again for every length."""
    length = max(least, 1 << (len(values) - 1).bit_length())
    if length * values[0].size > _MOST_PADDED_CELLS:
        return values
    longer = np.zeros((length, *values.shape[1:]), values.dtype)
    longer[: len(values)] = values
    return longer


def as_tensors(arrays: Mapping[str, Any]) -> dict[str, Any]:
    tensors: dict[str, Any] = tf.nest.map_structure(tf.constant, dict(arrays))
    return tensors


def as_arrays(tensors: Mapping[str, tf.Tensor]) -> Parameters:
    return {name: value.numpy() for name, value in tensors.items()}
