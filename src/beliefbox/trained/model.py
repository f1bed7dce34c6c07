"""A trained model, and prediction from it in NumPy."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from beliefbox.core.data import Array, Parameters, chunks
from beliefbox.core.errors import BeliefboxError
from beliefbox.core.rbm import RBM, stack_of, upward
from beliefbox.core.units import VISIBLE_UNITS, StackUnits
from beliefbox.inputs.preprocessing import Preprocessing
from beliefbox.trained.forward import log_probabilities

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
    def units(self) -> StackUnits:
        return StackUnits(VISIBLE_UNITS[self.preprocessing.visible_units])

    @property
    def rbms(self) -> list[RBM]:
        return list(stack_of(self.parameters, self.units).values())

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
        return upward(self.rbms, inputs)[1:]

    def log_probabilities(self, inputs: Array) -> Array:
        """(rows, classes), float64, from preprocessed inputs."""
        if not self.has_head:
            raise BeliefboxError(
                "this model is a pretrained stack: it gives features, and no predictions"
            )
        return log_probabilities(self.parameters, self.units, inputs)

    def _chunks(self, rows: pd.DataFrame) -> list[slice]:
        return chunks(len(rows), max(self.preprocessing.width, *self.layers))
