"""Teaching the classes to a stack that was pretrained without labels, so that it can draw each."""

from dataclasses import replace

import numpy as np

from beliefbox.core.arithmetic import Draws, log_sum_exp
from beliefbox.core.data import Array, Data, Parameters
from beliefbox.core.rbm import RBM, free_energy, hidden_means, run_chain, upward
from beliefbox.trained.image_model import CLASS_SHARES, class_summary
from beliefbox.trained.model import Model

_ROWS, _CHAINS, _STEPS, _RATE = 5000, 200, 400, 0.15


def with_classes(stack: Model, data: Data) -> Parameters:
    """The tensors of an `ImageModel`. The top RBM gains a unit for each class, and no more."""
    random, classes = np.random.default_rng(stack.seed), len(stack.classes)
    members = [np.flatnonzero(data.labels == code) for code in range(classes)]
    # Every class has as many rows. One without any takes those of all.
    members = [rows if len(rows) else np.arange(len(data.labels)) for rows in members]
    rows = np.array([random.choice(each, _ROWS // classes + 1) for each in members])
    codes = np.arange(classes).repeat(rows.shape[1])
    pixels, first = np.asarray(data.inputs[rows.ravel()]), stack.preprocessing.columns[0]
    if first.kind == "number" and first.factor < 0:  # its inputs are ink, and an image is light
        stack, pixels = replace(stack, parameters=_of_the_negative(stack.parameters)), 1 - pixels
    rbms = stack.rbms
    inputs = upward(rbms[:-1], pixels)[-1]
    top, shares = rbms[-1], np.bincount(data.labels, minlength=classes) / len(data.labels)
    weights = _class_weights(top, inputs.reshape(classes, rows.shape[1], -1), random)

    # A class's bias takes away its own log Z, which the rows estimate, and gives it its share.
    log_shares = np.log(shares.clip(1e-9))
    usual = log_shares[codes] - np.log(rows.shape[1]) + free_energy(top, inputs)
    gains = [usual - free_energy(_shifted(top, shifts), inputs) for shifts in weights]
    biases = log_shares - log_sum_exp(np.array(gains))[:, 0]

    name = f"rbm.{len(rbms) - 1}"
    tensors = stack.parameters | class_summary(np.hstack([inputs, np.eye(classes)[codes]]), codes)
    tensors[CLASS_SHARES] = shares
    tensors[f"{name}.weights"] = np.vstack([top.weights, weights])
    tensors[f"{name}.visible_bias"] = np.append(top.visible_bias, biases)
    return {key: values.astype(np.float32) for key, values in tensors.items()}


def _class_weights(top: RBM, inputs: Array, random: np.random.Generator) -> Array:
    """Each class's shift of the hidden biases, by persistent contrastive divergence.

    `inputs` is (classes, rows, visible units).
    """
    classes, draws = len(inputs), Draws(random)
    codes = np.repeat(np.arange(classes), max(_CHAINS // classes, 2))
    weights = np.zeros((classes, len(top.hidden_bias)), np.float32)

    def some_rows() -> Array:
        return np.asarray(inputs[codes, random.integers(inputs.shape[1], size=len(codes))])

    hidden = hidden_means(top, some_rows())
    for step in range(_STEPS):
        given = _shifted(top, weights[codes])
        hidden = run_chain(given, hidden, 1, draws)
        gradient = hidden_means(given, draws.bernoulli(some_rows())) - hidden
        by_class = gradient.reshape(classes, -1, weights.shape[1]).mean(axis=1)
        weights += _RATE * (1 - step / _STEPS) * by_class
    return weights


def _of_the_negative(stack: Parameters) -> Parameters:
    """The same model, of 1 − v."""
    weights = stack["rbm.0.weights"]
    return stack | {
        "rbm.0.weights": -weights,
        "rbm.0.visible_bias": -stack["rbm.0.visible_bias"],
        "rbm.0.hidden_bias": stack["rbm.0.hidden_bias"] + weights.sum(axis=0),
    }


def _shifted(top: RBM, shifts: Array) -> RBM:
    return replace(top, hidden_bias=top.hidden_bias + shifts)
