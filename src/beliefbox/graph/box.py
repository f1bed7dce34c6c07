"""The box |θ − θ*| ≤ δ, element by element."""

import numpy as np
import tensorflow as tf

from beliefbox.core.data import Array, Parameters

#: The lower and upper bound of each boxed tensor.
Bounds = dict[str, tuple[Array, Array]]


def walls(centre: Parameters, delta: float) -> Bounds:
    """θ* ± δ, rounded inwards, so that float32 never carries a weight past δ."""

    def bound(middle: Array, offset: float) -> Array:
        with np.errstate(over="ignore"):
            rounded = (middle.astype(np.float64) + offset).astype(middle.dtype)
        outside = np.abs(rounded.astype(np.float64) - middle) > delta
        return np.where(outside, np.nextafter(rounded, middle), rounded)

    if np.isinf(delta):
        return {}
    return {name: (bound(value, -delta), bound(value, delta)) for name, value in centre.items()}


def project(values: tf.Tensor, lower: tf.Tensor, upper: tf.Tensor) -> tf.Tensor:
    """argmin ‖θ − values‖ subject to lower ≤ θ ≤ upper."""
    return tf.minimum(tf.maximum(values, lower), upper)


def share_at_bound(parameters: Parameters, box: Bounds) -> float:
    """The share of the RBMs' weights, biases aside, that are at a bound."""
    touching = [
        (parameters[name] <= lower) | (parameters[name] >= upper)
        for name, (lower, upper) in box.items()
        if name.endswith(".weights")
    ]
    total = sum(mask.size for mask in touching)
    return float(sum(np.count_nonzero(mask) for mask in touching) / total) if total else 0.0
