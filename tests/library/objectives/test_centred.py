"""The centred gradient, against its definition from the plain one."""

import pytest
import tensorflow as tf

import oracle
from beliefbox.core.units import BINARY, GAUSSIAN, StackUnits
from beliefbox.graph.arithmetic import Noise
from beliefbox.graph.network import Network
from beliefbox.objectives import Loss, Step, centred
from beliefbox.objectives.contrastive import contrastive_divergence

W, B, C, SCALE = (f"rbm.0.{k}" for k in ("weights", "visible_bias", "hidden_bias", "log_scale"))


def tensors_of(seed):
    return dict(zip((W, B, C), map(tf.constant, oracle.random_rbm(seed)), strict=True))


@pytest.mark.parametrize("units", [BINARY, GAUSSIAN])
def test_only_the_gradient_of_the_weights_changes_and_by_the_means(units):
    tensors = tensors_of(0) | {SCALE: tf.constant(oracle.random_rbm(1, scale=0.2)[1])}
    rows, shares = tf.constant(oracle.noisy_patterns(0, 8, 5)), tf.ones(8, tf.float64) / 8
    noise = Noise(tf.constant([1, 2], tf.uint32))

    def gradients(is_centred):
        with tf.GradientTape() as tape:
            tape.watch(tensors)
            network = Network.of(tensors, StackUnits(units))
            step = Step(network, rows, shares, noise, None, shares, rows)
            loss = contrastive_divergence(step, 0, rows, is_centred)
        return {k: v.numpy() for k, v in tape.gradient(loss.surrogate, tensors).items()}

    plain, found = gradients(False), gradients(True)
    visible = rows * tf.exp(tensors[SCALE] * units.continuous)
    hidden = tf.sigmoid(visible @ tensors[W] + tensors[C])
    shift = visible.numpy().mean(0)[:, None] * plain[C] + plain[B][:, None] * hidden.numpy().mean(0)
    for name, expected in (plain | {W: plain[W] - shift}).items():
        assert found[name] == pytest.approx(expected, abs=1e-9), name


def test_a_change_of_the_weights_leaves_what_the_means_send_alone():
    before, (changed, visible, hidden) = tensors_of(0), tensors_of(1).values()
    loss = Loss(0.0, centres={0: (visible, hidden)})
    after = centred.corrected_biases(before, before | {W: changed}, loss)
    (w, b, c), (changed, visible, hidden) = oracle.random_rbm(0), oracle.random_rbm(1)
    assert visible @ changed + after[C].numpy() == pytest.approx(visible @ w + c)
    assert changed @ hidden + after[B].numpy() == pytest.approx(w @ hidden + b)
