"""A stored model's RBMs in NumPy, for what is asked of them after training."""

from dataclasses import dataclass

import numpy as np

from beliefbox.core.data import Array
from beliefbox.trained.model import Model, sigmoid


@dataclass(frozen=True)
class Layer:
    weights: Array
    visible_bias: Array
    hidden_bias: Array
    gaussian: bool

    def hidden_probabilities(self, visible: Array) -> Array:
        return sigmoid(visible @ self.weights + self.hidden_bias)

    def visible_input(self, hidden: Array) -> Array:
        """hWᵀ + b."""
        return np.asarray(hidden @ self.weights.T + self.visible_bias)

    def visible_means(self, hidden: Array) -> Array:
        total = self.visible_input(hidden)
        return total if self.gaussian else sigmoid(total)

    def free_energy(self, visible: Array) -> Array:
        total = visible @ self.weights + self.hidden_bias
        energies: Array = self.visible_energy(visible, self.visible_bias) - softplus_sum(total)
        return energies

    def visible_energy(self, visible: Array, bias: Array) -> Array:
        energies: Array = ((visible - bias) ** 2).sum(1) / 2 if self.gaussian else -visible @ bias
        return energies

    def sample_visible(self, total: Array, random: np.random.Generator) -> Array:
        if self.gaussian:
            return np.asarray(total + random.standard_normal(total.shape, np.float32))
        return bernoulli(sigmoid(total), random)


def bernoulli(probabilities: Array, random: np.random.Generator) -> Array:
    return (random.random(probabilities.shape, np.float32) < probabilities).astype(np.float32)


def layers_of(model: Model) -> list[Layer]:
    gaussian = model.preprocessing.visible_units == "gaussian"
    return [
        Layer(
            model.parameters[f"rbm.{layer}.weights"],
            model.parameters[f"rbm.{layer}.visible_bias"],
            model.parameters[f"rbm.{layer}.hidden_bias"],
            gaussian and layer == 0,
        )
        for layer in range(len(model.layers))
    ]


def softplus_sum(total: Array) -> Array:
    # Several times quicker than np.logaddexp.
    terms = np.maximum(total, 0) + np.log1p(np.exp(-np.abs(total)))
    return np.asarray(terms.sum(axis=-1, dtype=np.float64))
