"""Self-training's term against NumPy, and its effect where labels are few."""

from dataclasses import replace

import numpy as np
import tensorflow as tf
from scipy.special import expit, softmax
from sklearn.datasets import load_digits

from beliefbox import DBNClassifier
from beliefbox.core.data import Data
from beliefbox.core.settings import MethodSettings
from beliefbox.core.units import StackUnits
from beliefbox.estimators.runner import epoch_bar, run_phases
from beliefbox.graph.arithmetic import Noise
from beliefbox.graph.network import Network
from beliefbox.objectives import Step, self_training
from beliefbox.training.phases import Setup, phases_of

X, Y = load_digits(return_X_y=True)
X, Y = np.float32(X / 16), np.int32(Y)


def test_the_gradient_is_cross_entropys_towards_held_targets_and_padding_has_no_part():
    random, shapes = np.random.default_rng(0), {"weights": (4, 5), "hidden_bias": 5}
    shapes = {f"rbm.0.{k}": v for k, v in (shapes | {"visible_bias": 4}).items()}
    shapes |= {"head.weights": (5, 3), "head.bias": 3}
    weights = {name: random.normal(size=shape) for name, shape in shapes.items()}
    inputs, priors = random.random((8, 4)), np.array([0.6, 0.3, 0.1])
    tensors = {name: tf.constant(each) for name, each in weights.items()}
    shares, noise = tf.constant((np.arange(8) < 6) / 8), Noise(tf.constant([1, 2], tf.uint32))
    with tf.GradientTape() as tape:
        tape.watch(tensors)
        network = Network.of(tensors, StackUnits())
        step = Step(network, None, shares, noise, None, shares, tf.constant(inputs))
        value = self_training.term(step, tf.constant(priors))

    hidden = expit(inputs[:6] @ weights["rbm.0.weights"] + weights["rbm.0.hidden_bias"])
    predictions = softmax(hidden @ weights["head.weights"] + weights["head.bias"], axis=1)
    surer = predictions**2 / (predictions**2).sum(axis=1, keepdims=True)
    targets = surer * priors / surer.sum(axis=0)
    targets /= targets.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(value, -(targets * np.log(predictions)).sum() / 8, rtol=1e-3)
    slopes = tape.gradient(value, tensors["head.weights"])
    np.testing.assert_allclose(slopes, hidden.T @ (predictions - targets) / 8, atol=1e-3)


def test_unlabelled_rows_lower_the_error_of_fifty_labels():
    def error(weight):
        own = {"input_dropout": 0.3, "ramps": 0, "scaling": "centred", "networks": 1}
        fitted = DBNClassifier((64,), self_training=weight, random_state=0, **own)
        return 1 - fitted.fit(X[:50], Y[:50], X_unlabeled=X[50:1300]).score(X[1300:], Y[1300:])

    # With so few labels the ratio moves with the seed: 0.81, 0.75 and 0.92 for seeds 0 to 2.
    assert error(3.0) < 0.9 * error(0.0)


def test_it_reads_the_inputs_outside_a_budget_and_not_their_labels(monkeypatch):
    few = np.arange(30), np.arange(5)
    monkeypatch.setattr("beliefbox.training.phases.labelled_rows", lambda *_: few)
    settings = MethodSettings(epochs=2, updates_per_epoch=5, self_training=1.0, keep="last")
    phases = phases_of(Setup((8,), 10, StackUnits(), 0, xla=False), "ffn", settings)
    data = Data(X[:300], Y[:300], X[300:305], Y[300:305])
    relabelled = replace(data, labels=np.concatenate([Y[:30], np.zeros(270, np.int32)]))
    reordered = replace(data, inputs=np.concatenate([X[:30], X[30:300][::-1]]))
    first, same, other = (
        run_phases(phases, each, {}, epoch_bar([], False))[0]["head.weights"].tobytes()
        for each in (data, relabelled, reordered)
    )
    assert first == same != other
