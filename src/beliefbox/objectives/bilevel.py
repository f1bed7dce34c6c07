"""The bi-level problem as a penalty: L + (μ/2)·Σ over RBMs ‖∇NLL‖²."""

from typing import NamedTuple

import tensorflow as tf

from beliefbox.core.rbm import (
    RBM,
    free_energy,
    hidden_input,
    hidden_means,
    of_scaled,
    sample_hidden,
    scaled,
)
from beliefbox.core.units import BINARY
from beliefbox.graph.constants import held
from beliefbox.graph.gibbs import gibbs
from beliefbox.objectives import Loss, Step, cross_entropy


class Gradient(NamedTuple):
    """∇NLL, with the weights' part left as the product visibleᵀ·by_total."""

    visible: tf.Tensor  # (rows, inputs)
    by_total: tf.Tensor  # (rows, hidden units): ∂NLL/∂(vW + c)
    visible_bias: tf.Tensor


def loss(step: Step) -> Loss:
    supervised = cross_entropy.loss(step)
    if step.inputs.shape[0] == 1:
        return supervised
    visible, penalty, chains = step.generative_inputs, 0.0, {}
    for layer, rbm in step.network.rbms.items():
        chain = f"rbm.{layer}"
        visible, rbm = held(scaled(rbm, visible)), of_scaled(rbm)
        noise, steps = step.noise.fork(layer), step.sampler.gibbs_steps
        if rbm.hidden_units == BINARY:
            # Persistent chains: CD-1's samples are not the model's once the RBM has learnt.
            samples, _, chains[chain] = gibbs(rbm, step.chains[chain], steps, noise)
        else:
            # Rectified units give no normalised likelihood, and their chains can run away.
            # The lower problem is then contrastive divergence, as pretraining descends it.
            start = sample_hidden(rbm, visible, noise.fork(steps))
            samples, _, _ = gibbs(rbm, start, steps, noise, mean_field=True)
        penalty += squared_gradient_norm(rbm, visible, samples, step.shares)
        visible = held(hidden_means(rbm, visible))
    penalty *= tf.reduce_sum(step.shares)
    terms = {**supervised.terms, "squared_gradient_norm": penalty}
    return Loss(supervised.surrogate + step.strength / 2 * penalty, terms, chains)


def squared_gradient_norm(
    rbm: RBM, visible: tf.Tensor, samples: tf.Tensor, shares: tf.Tensor
) -> tf.Tensor:
    """‖∇NLL‖², estimated as ĝ₁·ĝ₂ from two independent halves. It can be negative.

    One estimate squared would add its own variance, which swamps the norm near an optimum.
    """
    visible_total, sample_total = hidden_input(rbm, visible), hidden_input(rbm, samples)
    first, second = (
        nll_gradient(
            rbm,
            tf.concat([visible[half], samples[half]], 0),
            tf.concat([visible_total[half], sample_total[half]], 0),
            shares[half],
        )
        # Alternate rows, so that a short batch's padding falls on both halves.
        for half in (slice(0, None, 2), slice(1, None, 2))
    )
    has_two_rows = tf.cast(shares[1] > 0, shares.dtype)
    return has_two_rows * _dot(first, second)


def nll_gradient(rbm: RBM, stacked: tf.Tensor, total: tf.Tensor, shares: tf.Tensor) -> Gradient:
    """∇NLL from data stacked on as many model samples, in a form that can be differentiated again.

    The samples' term, logsumexp(F₀(v) − F(v)) with F₀ held constant, estimates log Z − log Z₀.
    −mean F(v) has the same gradient, but its Hessian lacks Cov_model[∇F].
    """
    with tf.GradientTape() as tape:
        tape.watch([total, rbm.visible_bias])
        data_energy, model_energy = tf.split(free_energy(rbm, stacked, total), 2)
        parts = tf.math.divide_no_nan(shares, tf.reduce_sum(shares))
        data_term = tf.reduce_sum(parts * data_energy)
        if rbm.hidden_units == BINARY:
            nll = data_term + tf.reduce_logsumexp(held(model_energy) - model_energy)
        else:  # each reconstruction belongs to its row, and is held constant
            nll = data_term - tf.reduce_sum(parts * model_energy)
    return Gradient(stacked, *tape.gradient(nll, [total, rbm.visible_bias]))


def _dot(first: Gradient, second: Gradient) -> tf.Tensor:
    (rows, inputs), units = first.visible.shape, first.by_total.shape[1]
    # ⟨AᵀB, CᵀD⟩ = ⟨ACᵀ, BDᵀ⟩: with few rows, the right side never forms a weight-sized matrix.
    if rows * (inputs + units) < 2 * inputs * units:
        left = tf.matmul(first.visible, second.visible, transpose_b=True)
        right = tf.matmul(first.by_total, second.by_total, transpose_b=True)
    else:
        left = tf.matmul(first.visible, first.by_total, transpose_a=True)
        right = tf.matmul(second.visible, second.by_total, transpose_a=True)
    hidden_bias = tf.reduce_sum(first.by_total, 0) * tf.reduce_sum(second.by_total, 0)
    visible_bias = first.visible_bias * second.visible_bias
    return tf.reduce_sum(left * right) + tf.reduce_sum(hidden_bias) + tf.reduce_sum(visible_bias)
