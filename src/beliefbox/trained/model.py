"""A trained model, and prediction from it in NumPy."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from beliefbox.core.data import Array, Parameters, chunks
from beliefbox.core.errors import BeliefboxError
from beliefbox.inputs.preprocessing import Preprocessing

ClassName = str | int | float | bool


@dataclass(frozen=True)
class Model:
    """Weights with all that is needed to use them. A pretrained stack has no head."""

    parameters: Parameters
    preprocessing: Preprocessing
    classes: list[ClassName]
    method: str
    seed: int
    settings: dict[str, Any] = field(default_factory=dict)

    @property
    def layers(self) -> tuple[int, ...]:
        depth = sum(name.endswith(".hidden_bias") for name in self.parameters)
        return tuple(len(self.parameters[f"rbm.{layer}.hidden_bias"]) for layer in range(depth))

    @property
    def has_head(self) -> bool:
        return "head.weights" in self.parameters

    def features(self, table: pd.DataFrame) -> Array:
        """The top hidden layer's probabilities, (rows, units)."""
        features = np.empty((len(table), self.layers[-1]), np.float32)
        for chunk in self._chunks(table):
            features[chunk] = self.hidden(self.preprocessing.transform(table.iloc[chunk]))[-1]
        return features

    def predict_proba(self, table: pd.DataFrame) -> Array:
        """(rows, classes), in the order of `classes`."""
        probabilities = np.empty((len(table), len(self.classes)))
        for chunk in self._chunks(table):
            inputs = self.preprocessing.transform(table.iloc[chunk])
            probabilities[chunk] = np.exp(self.log_probabilities(inputs))
        return probabilities

    def predict(self, table: pd.DataFrame) -> Array:
        predictions: Array = np.asarray(self.classes)[self.predict_proba(table).argmax(axis=1)]
        return predictions

    def hidden(self, inputs: Array) -> list[Array]:
        """Every hidden layer's probabilities, from preprocessed inputs."""
        layers = [inputs]
        for layer in range(len(self.layers)):
            total = layers[-1] @ self.parameters[f"rbm.{layer}.weights"]
            layers.append(sigmoid(total + self.parameters[f"rbm.{layer}.hidden_bias"]))
        return layers[1:]

    def log_probabilities(self, inputs: Array) -> Array:
        """(rows, classes), float64, from preprocessed inputs."""
        if not self.has_head:
            raise BeliefboxError(
                "this model is a pretrained stack: it gives features, and no predictions"
            )
        scores = np.empty((len(inputs), len(self.classes)))
        for chunk in self._chunks(inputs):
            scores[chunk] = self.hidden(inputs[chunk])[-1] @ self.parameters["head.weights"]
        scores += self.parameters["head.bias"]
        scores -= scores.max(axis=1, keepdims=True)
        scores -= np.log(np.exp(scores).sum(axis=1, keepdims=True))
        return scores

    def _chunks(self, rows: Array | pd.DataFrame) -> list[slice]:
        return chunks(len(rows), max(self.preprocessing.width, *self.layers))


def sigmoid(total: Array) -> Array:
    return np.tanh(total / 2) / 2 + 0.5  # this form cannot overflow
