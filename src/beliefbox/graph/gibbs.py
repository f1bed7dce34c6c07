"""An RBM's Gibbs chain."""

import tensorflow as tf

from beliefbox.core.rbm import RBM, hidden_input, sample_visible, visible_means
from beliefbox.graph.arithmetic import Noise
from beliefbox.graph.constants import held


def gibbs(
    rbm: RBM, hidden: tf.Tensor, steps: int, noise: Noise, mean_field: bool = False
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Run h → v → h `steps` times. Returns the last v, E[h | v] and a sample of that h.

    With `mean_field`, v is E[v | h] and not a sample.
    """

    def step(index: tf.Tensor, hidden: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        draws, units = noise.fork(index), rbm.hidden_units
        visible = (
            visible_means(rbm, hidden) if mean_field else sample_visible(rbm, hidden, draws.fork(0))
        )
        visible = held(visible)
        total = held(hidden_input(rbm, visible))
        return visible, units.mean(total), units.sample(total, draws.fork(1))

    if steps > 1:
        _, hidden = tf.while_loop(
            lambda index, _: index < steps,
            lambda index, hidden: (index + 1, step(index, hidden)[2]),
            (1, hidden),
        )
    return step(0, held(hidden))
