"""The restricted Boltzmann machine, with weights W, visible bias b and hidden bias c.

`visible` is (rows, inputs) and `hidden` is (rows, hidden units) throughout.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import tensorflow as tf

from beliefbox.graph.noise import Noise


@dataclass(frozen=True)
class RBM:
    weights: tf.Tensor
    visible_bias: tf.Tensor
    hidden_bias: tf.Tensor
    gaussian: bool = False

    @classmethod
    def at(cls, parameters: Mapping[str, tf.Tensor], layer: int, gaussian: bool) -> "RBM":
        """One layer of a stack. Only the first can have Gaussian visible units."""
        return cls(
            parameters[f"rbm.{layer}.weights"],
            parameters[f"rbm.{layer}.visible_bias"],
            parameters[f"rbm.{layer}.hidden_bias"],
            gaussian and layer == 0,
        )


def hidden_input(rbm: RBM, visible: tf.Tensor) -> tf.Tensor:
    """vW + c."""
    return tf.matmul(visible, rbm.weights) + rbm.hidden_bias


def hidden_probabilities(rbm: RBM, visible: tf.Tensor) -> tf.Tensor:
    """p(h = 1 | v) = σ(vW + c)."""
    return tf.sigmoid(hidden_input(rbm, visible))


def visible_means(rbm: RBM, hidden: tf.Tensor) -> tf.Tensor:
    """E[v | h] = σ(hWᵀ + b), or hWᵀ + b for Gaussian units."""
    total = tf.matmul(hidden, rbm.weights, transpose_b=True) + rbm.visible_bias
    return total if rbm.gaussian else tf.sigmoid(total)


def sample_visible(rbm: RBM, hidden: tf.Tensor, noise: Noise) -> tf.Tensor:
    means = visible_means(rbm, hidden)
    if rbm.gaussian:
        return means + noise.normal(means.shape, means.dtype)
    return noise.bernoulli(means)


def energy(rbm: RBM, visible: tf.Tensor, hidden: tf.Tensor) -> tf.Tensor:
    """E(v, h) = −b·v − h·(vW + c), a value a row."""
    return _visible_energy(rbm, visible) - tf.reduce_sum(hidden * hidden_input(rbm, visible), 1)


def free_energy(rbm: RBM, visible: tf.Tensor, total: tf.Tensor | None = None) -> tf.Tensor:
    """F(v) = −b·v − Σ softplus(vW + c), a value a row. `total` is vW + c, if already known."""
    total = hidden_input(rbm, visible) if total is None else total
    return _visible_energy(rbm, visible) - tf.reduce_sum(tf.nn.softplus(total), 1)


def _visible_energy(rbm: RBM, visible: tf.Tensor) -> tf.Tensor:
    """−b·v, or ½‖v − b‖² for Gaussian units."""
    if rbm.gaussian:
        return tf.reduce_sum(tf.square(visible - rbm.visible_bias), 1) / 2
    return -tf.reduce_sum(visible * rbm.visible_bias, 1)


def gibbs(
    rbm: RBM, hidden: tf.Tensor, steps: int, noise: Noise, mean_field: bool = False
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Run h → v → h `steps` times. Returns the last v, p(h = 1 | v) and a sample of that h.

    With `mean_field`, v is E[v | h] and not a sample.
    """

    def step(index: tf.Tensor, hidden: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        own = noise.fork(index)
        visible = (
            visible_means(rbm, hidden) if mean_field else sample_visible(rbm, hidden, own.fork(0))
        )
        visible = tf.stop_gradient(visible)
        probabilities = tf.stop_gradient(hidden_probabilities(rbm, visible))
        return visible, probabilities, own.fork(1).bernoulli(probabilities)

    if steps > 1:
        _, hidden = tf.while_loop(
            lambda index, _: index < steps,
            lambda index, hidden: (index + 1, step(index, hidden)[2]),
            (1, hidden),
        )
    return step(0, tf.stop_gradient(hidden))
