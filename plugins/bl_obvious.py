"""BL with the obvious gradient, which takes all three shortcuts that docs/methods.md lists.

Beside `bl`, it shows whether our reading of the paper is what decides BL's results.
"""

import tensorflow as tf

from beliefbox.core.rbm import free_energy, hidden_means, of_scaled, sample_hidden, scaled
from beliefbox.graph.constants import held
from beliefbox.graph.gibbs import gibbs
from beliefbox.methods import register
from beliefbox.objectives import Loss, Step, cross_entropy


def loss(step: Step) -> Loss:
    supervised, visible, penalty = cross_entropy.loss(step), step.generative_inputs, 0.0
    parts = step.shares / tf.reduce_sum(step.shares)
    for layer, rbm in step.network.rbms.items():
        visible, rbm, noise = held(scaled(rbm, visible)), of_scaled(rbm), step.noise.fork(layer)
        start = sample_hidden(rbm, visible, noise.fork(1))
        samples, _, _ = gibbs(rbm, start, 1, noise.fork(0))  # CD-1
        own = [rbm.weights, rbm.visible_bias, rbm.hidden_bias]
        with tf.GradientTape() as tape:
            tape.watch(own)
            nll = tf.reduce_sum(parts * (free_energy(rbm, visible) - free_energy(rbm, samples)))
        penalty += sum(tf.reduce_sum(tf.square(each)) for each in tape.gradient(nll, own))
        visible = hidden_means(rbm, visible)
    penalty *= tf.reduce_sum(step.shares)
    terms = {**supervised.terms, "squared_gradient_norm": penalty}
    return Loss(supervised.surrogate + step.strength / 2 * penalty, terms)


register(
    "bl-obvious",
    loss,
    title="BL, obvious",
    start=None,
    settings={"mu": 0.0001, "mu_schedule": "inverse"},
    strength="mu",
    generative=True,
    about="BL with one minibatch's squared CD-1 gradient as its penalty.",
)
