"""A trained model, and prediction from it in NumPy."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from beliefbox.core.arithmetic import sigmoid
from beliefbox.core.data import Array, Parameters, chunks
from beliefbox.core.decision import Decision
from beliefbox.core.errors import BeliefboxError
from beliefbox.core.rbm import RBM, stack_of, upward
from beliefbox.core.settings import HiddenUnits
from beliefbox.core.units import HIDDEN_UNITS, StackUnits
from beliefbox.inputs.batch_check import BatchCheck
from beliefbox.inputs.preprocessing import Preprocessing
from beliefbox.inputs.unusual import unusual_rows
from beliefbox.trained.card import Card
from beliefbox.trained.forward import log_probabilities
from beliefbox.trained.mixture import without_rows
from beliefbox.trained.novelty import novelty
from beliefbox.trained.usual_class import UsualClass

ClassName = str | int | float | bool
WAY_ON = "set check_inputs=False"
_LIKELIEST = Decision()


@dataclass(frozen=True)
class Model:
    """Weights with all that is needed to use them. A pretrained stack has no head."""

    parameters: Parameters
    preprocessing: Preprocessing
    classes: list[ClassName]
    method: str
    seed: int
    settings: dict[str, Any] = field(default_factory=dict)
    # Pickles of format version 1 lack the rest, and find these defaults on the class.
    hidden_units: HiddenUnits = "sigmoid"
    decision: Decision = _LIKELIEST
    #: Its data, its recipe and its expected error, if it is a final model.
    card: Card | None = None
    #: What is known of rows: the training rows' `profile.…`, `held_out.…` and `usual.…`.
    evidence: Parameters | None = None

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, evidence=without_rows(state.get("evidence")))

    @property
    def layers(self) -> tuple[int, ...]:
        depth = sum(name.endswith(".hidden_bias") for name in self.parameters)
        return tuple(len(self.parameters[f"rbm.{layer}.hidden_bias"]) for layer in range(depth))

    @property
    def units(self) -> StackUnits:
        return StackUnits(self.preprocessing.units, HIDDEN_UNITS[self.hidden_units])

    @property
    def rbms(self) -> list[RBM]:
        return list(stack_of(self.parameters, self.units).values())

    @property
    def has_head(self) -> bool:
        return "head.weights" in self.parameters

    @property
    def usual_class(self) -> UsualClass | None:
        return UsualClass.among(self.evidence)

    @cached_property
    def expected_inputs(self) -> Preprocessing:
        """The preprocessing, with all that is known of the training values."""
        odds = (self.evidence or {}).get("profile.gap_costs")
        return self.preprocessing.with_training_ranges(None if odds is None else sigmoid(-odds))

    def check_inputs(self, table: pd.DataFrame, way_on: str = WAY_ON) -> None:
        """Refuse a batch in which a column is lost, or has plainly changed its units."""
        self.preprocessing.check_columns(table.columns)
        BatchCheck(self.expected_inputs).add(table).refuse_faults(way_on)

    def unusual(self, table: pd.DataFrame) -> Array:
        """Marks each row with a value unlike those of training, where a prediction is a guess."""
        self.preprocessing.check_columns(table.columns)
        return unusual_rows(self.expected_inputs, table)

    def features(self, table: pd.DataFrame, check_inputs: bool = True) -> Array:
        """The top hidden layer's means, (rows, units)."""
        if check_inputs:
            self.check_inputs(table)
        features = np.empty((len(table), self.layers[-1]), np.float32)
        for chunk in self._chunks(table):
            features[chunk] = self.hidden(self.preprocessing.transform(table.iloc[chunk]))[-1]
        return features

    def predict_proba(self, table: pd.DataFrame, check_inputs: bool = True) -> Array:
        """(rows, classes), in the order of `classes`."""
        if check_inputs:
            self.check_inputs(table)
        probabilities = np.empty((len(table), len(self.classes)))
        for chunk in self._chunks(table):
            # In float32, some processors round a row by its place among the others.
            inputs = self.preprocessing.transform(table.iloc[chunk]).astype(np.float64)
            probabilities[chunk] = np.exp(self.decision.calibrated(self.log_probabilities(inputs)))
        return probabilities

    def predict(self, table: pd.DataFrame, check_inputs: bool = True) -> Array:
        """The classes that the model's decision rule gives."""
        probabilities = self.predict_proba(table, check_inputs)
        return np.asarray(np.asarray(self.classes)[self.decision.decide(probabilities)])

    def novelty(self, table: pd.DataFrame) -> Array:
        """For each row, the share of the training rows that are less unusual than it is."""
        self.check_profile()
        self.preprocessing.check_columns(table.columns)
        return novelty(self.evidence or {}, self.preprocessing, table)

    def check_profile(self) -> None:
        if not (self.evidence and "profile.quantiles" in self.evidence):
            raise BeliefboxError(
                "this model holds no profile of its training rows, and so cannot judge novelty. "
                "Use the one in models/, or one that DBNClassifier saved"
            )

    def hidden(self, inputs: Array) -> list[Array]:
        """Every hidden layer's means, from preprocessed inputs."""
        return upward(self.rbms, inputs)[1:]

    def log_probabilities(self, inputs: Array) -> Array:
        """Before calibration: (rows, classes), from preprocessed inputs."""
        if not self.has_head:
            raise BeliefboxError(
                "this model is a pretrained stack: it gives features, and no predictions"
            )
        logs = log_probabilities(self.parameters, self.units, inputs)
        return usual.applied(logs, inputs) if (usual := self.usual_class) else logs

    def _chunks(self, rows: pd.DataFrame) -> list[slice]:
        return chunks(len(rows), max(self.preprocessing.width, *self.layers))
