"""A classifier's predictions from its weights, a few megabytes at a time."""

import numpy as np

from beliefbox.core.data import Array, Parameters, chunks
from beliefbox.core.rbm import stack_of, upward
from beliefbox.core.units import StackUnits


def log_probabilities(parameters: Parameters, units: StackUnits, inputs: Array) -> Array:
    """log softmax(hV + a): (rows, classes), float64, from preprocessed inputs."""
    rbms, bias = stack_of(parameters, units).values(), parameters["head.bias"]
    # A class a row, as NumPy reduces a short last axis slowly.
    scores = np.empty((len(bias), len(inputs)))
    for chunk in chunks(len(inputs), max(max(rbm.weights.shape) for rbm in rbms)):
        scores[:, chunk] = (upward(rbms, inputs[chunk])[-1] @ parameters["head.weights"]).T
    scores += bias[:, None]
    scores -= scores.max(axis=0)
    scores -= np.log(np.exp(scores).sum(axis=0))
    return scores.T
