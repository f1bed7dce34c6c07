"""A model as an ordinary Keras one, on preprocessed inputs and with only Keras's own layers."""

import os
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from beliefbox.core.data import Array, Parameters
from beliefbox.core.decision import Decision
from beliefbox.core.rbm import input_weights, stack_of
from beliefbox.core.runtime import import_tensorflow
from beliefbox.trained.model import Model
from beliefbox.trained.novelty import UsualClass

import_tensorflow()  # without its messages
os.environ["KERAS_BACKEND"] = "tensorflow"
import keras  # noqa: E402
from keras import layers  # noqa: E402

_ACTIVATIONS = {"sigmoid": "sigmoid", "rectified": "relu"}


def keras_bytes(model: Model) -> bytes:
    """A classifier gives its calibrated probabilities, and a stack its top hidden layer's means."""
    inputs = keras.Input((model.preprocessing.width,), name="inputs")
    outputs = _probabilities(model, inputs) if model.has_head else _hidden(model, 0, inputs)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.keras"
        keras.Model(inputs, outputs, name="beliefbox").save(path)
        return path.read_bytes()


def _hidden(model: Model, number: int, values: Any) -> Any:
    for layer, rbm in stack_of(model.networks[number], model.units).items():
        weights, name = input_weights(rbm), f"network_{number}_layer_{layer}"
        activation = _ACTIVATIONS[model.hidden_units]
        values = _dense(values, weights, rbm.hidden_bias, activation=activation, name=name)
    return values


def _probabilities(model: Model, inputs: Any) -> Any:
    def head(number: int, network: Parameters) -> Any:
        hidden, name = _hidden(model, number, inputs), f"network_{number}_head"
        return _dense(hidden, network["head.weights"], network["head.bias"], name=name)

    heads = [head(number, network) for number, network in enumerate(model.networks)]
    scores = layers.Average()(heads) if model.others else heads[0]
    if usual := model.usual_class:
        scores = layers.Subtract()([scores, _penalties(usual, inputs)])
    return layers.Softmax(name="probabilities")(_calibrated(model.decision, scores))


def _calibrated(rule: Decision, scores: Any) -> Any:
    """The scores of `Decision.calibrated`, up to a constant in each row."""
    logs = layers.Activation("log_softmax")(scores)
    terms = [layers.Rescaling(rule.sharpness, list(rule.offsets or [0.0]))(logs)]
    for knot, change in rule.hinges or ():
        shortfall = layers.ReLU()(layers.Rescaling(-1.0, knot)(logs))
        terms.append(layers.Rescaling(-change)(shortfall))
    return layers.Add()(terms) if rule.hinges else terms[0]


def _penalties(usual: UsualClass, inputs: Any) -> Any:
    """The novelty score above its limit. It subtracts large sums, so it uses float64."""
    means, factors, axes, _ = (array.astype(np.float64) for array in usual.density)
    fixed = {"dtype": "float64", "trainable": False}
    centred = layers.Rescaling(factors.tolist(), (-means * factors).tolist(), **fixed)(inputs)
    both = layers.Concatenate(**fixed)([centred, _dense(centred, axes.T, 0.0, **fixed)])
    squares = layers.Multiply(**fixed)([both, both])
    weights = np.concatenate(usual.density.square_weights)
    excess = _dense(squares, weights[:, None], -usual.limit, activation="relu", **fixed)
    return _dense(excess, usual.charged[None], 0.0, trainable=False)


def _dense(values: Any, weights: Array, bias: Array | float, **options: Any) -> Any:
    layer = layers.Dense(weights.shape[1], kernel_initializer="zeros", **options)
    outputs = layer(values)
    layer.set_weights([weights, np.broadcast_to(bias, weights.shape[1])])
    return outputs
