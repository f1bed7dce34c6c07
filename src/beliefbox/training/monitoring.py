"""What is measured after each epoch."""

from collections.abc import Callable, Mapping

import numpy as np
import tensorflow as tf

from beliefbox.core.data import Data, chunks, spread_sample
from beliefbox.core.metrics import scores
from beliefbox.graph.network import Network, logits, top_probabilities
from beliefbox.graph.rbm import RBM, free_energy
from beliefbox.training.phases import Phase, Row
from beliefbox.training.proxies import pseudo_likelihood, reconstruct

_SAMPLE_ROWS = 500


def measure(phase: Phase, parameters: Mapping[str, tf.Tensor], data: Data) -> Row:
    """Scores on the validation rows, or on the training rows if there are none."""
    held_out = len(data.validation_inputs) > 0
    inputs = data.validation_inputs if held_out else data.inputs
    network = Network.of(parameters, phase.setup.gaussian)
    row: Row = {}
    if phase.layer is None:
        labels = data.validation_labels if held_out else data.labels
        log_probabilities = in_chunks(
            lambda chunk: tf.nn.log_softmax(logits(network, chunk)), network, inputs, len(labels)
        )
        found = scores(log_probabilities.numpy(), labels, phase.setup.costs)
        row |= {f"validation_{name}": value for name, value in found.items()}
    if phase.layer is not None or phase.method.strength:
        layer = phase.layer or 0
        sample = tf.gather(inputs, spread_sample(len(inputs), _SAMPLE_ROWS))
        row |= _generative_scores(network.rbms[layer], layer_inputs(network, layer, sample))
    return row


def layer_inputs(network: Network, layer: int, inputs: tf.Tensor) -> tf.Tensor:
    """What the RBM numbered `layer` sees: the hidden probabilities of the one below."""
    if layer == 0:
        return inputs
    below = Network({index: network.rbms[index] for index in range(layer)})
    return in_chunks(lambda chunk: top_probabilities(below, chunk)[0], below, inputs, len(inputs))


def in_chunks(
    function: Callable[[tf.Tensor], tf.Tensor], network: Network, inputs: tf.Tensor, rows: int
) -> tf.Tensor:
    width = max(max(rbm.weights.shape) for rbm in network.rbms.values())
    return tf.concat([function(inputs[chunk]) for chunk in chunks(rows, width)], 0)


def _generative_scores(rbm: RBM, visible: tf.Tensor) -> Row:
    reconstruction = reconstruct(rbm, visible)
    values = {
        "reconstruction_error": tf.square(visible - reconstruction),
        "free_energy_gap": free_energy(rbm, visible) - free_energy(rbm, reconstruction),
    }
    if not rbm.gaussian:
        # The same inputs every epoch, so that the curve moves only when the model does.
        flipped = np.random.default_rng(0).integers(visible.shape[1], size=len(visible))
        values["pseudo_likelihood"] = pseudo_likelihood(rbm, visible, flipped)
    return {name: float(tf.reduce_mean(value)) for name, value in values.items()}
