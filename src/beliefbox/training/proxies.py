"""How well an RBM models its input, since the likelihood itself needs the partition function."""

import tensorflow as tf

from beliefbox.core.data import Array
from beliefbox.graph.rbm import RBM, free_energy, hidden_input, hidden_probabilities, visible_means


def pseudo_likelihood(rbm: RBM, visible: tf.Tensor, flipped: Array) -> tf.Tensor:
    """An estimate, for each row, of Σᵢ log p(vᵢ | the other inputs), for binary units.

    Row r stands for all its terms with that of input `flipped[r]`. Inputs are rounded to 0 or 1.
    """
    visible = tf.round(visible)
    change = tf.one_hot(flipped, visible.shape[1], dtype=visible.dtype) * (1 - 2 * visible)
    total = hidden_input(rbm, visible)
    other_total = total + tf.reduce_sum(change, 1, keepdims=True) * tf.gather(rbm.weights, flipped)
    gap = free_energy(rbm, visible + change, other_total) - free_energy(rbm, visible, total)
    return visible.shape[1] * tf.math.log_sigmoid(gap)


def reconstruct(rbm: RBM, visible: tf.Tensor) -> tf.Tensor:
    return visible_means(rbm, hidden_probabilities(rbm, visible))
