"""What a trained model holds, and its networks' probabilities."""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from functools import cached_property
from itertools import zip_longest
from typing import Any, NotRequired, TypedDict

import numpy as np
import pandas as pd

from beliefbox.core.arithmetic import log_sum_exp
from beliefbox.core.data import Array, Inputs, Parameters, chunks
from beliefbox.core.decision import Decision, Target
from beliefbox.core.errors import BeliefboxError
from beliefbox.core.rbm import RBM, stack_of, upward
from beliefbox.core.settings import HiddenUnits
from beliefbox.core.units import HIDDEN_UNITS, StackUnits
from beliefbox.inputs.preprocessing import Preprocessing
from beliefbox.trained.cells import CellModel
from beliefbox.trained.novelty import UsualClass

ClassName = str | int | float | bool
_LIKELIEST = Decision()


class CardData(TypedDict):
    source: str
    label: str | None
    rows_by_class: list[int]
    unlabelled_rows: int
    #: The column whose rows stayed on one side of a split. Format version 2 lacks it.
    group: NotRequired[str | None]


class Expected(TypedDict):
    metric: str
    value: float
    #: Half the width of the 95% interval, if the test rows were scored.
    margin: float | None
    error: float
    baselines: dict[str, float]
    #: The baselines that are clearly better. Format version 2 lacks it.
    beaten_by: NotRequired[list[str]]
    estimated_by: str


class Card(TypedDict):
    experiment: str
    entry: str
    title: str
    data: CardData
    #: The settings of the entry, and of those that it starts from.
    recipe: dict[str, dict[str, Any]]
    expected: Expected


def log_probabilities(
    parameters: Parameters, units: StackUnits, inputs: Inputs, total: Array | None = None
) -> Array:
    """log softmax(hV + a): (rows, classes), float64, from preprocessed inputs.

    `total` is the first layer's vW + c, if already known.
    """
    rbms, bias = list(stack_of(parameters, units).values()), parameters["head.bias"]
    if total is not None:
        inputs, rbms = units.hidden.mean(total), rbms[1:]
    # A class a row, as NumPy reduces a short last axis slowly.
    scores = np.empty((len(bias), len(inputs)))
    widest = max([inputs.shape[1], *(len(rbm.hidden_bias) for rbm in rbms)])
    for chunk in chunks(len(inputs), widest):
        scores[:, chunk] = (upward(rbms, inputs[chunk])[-1] @ parameters["head.weights"]).T
    scores += bias[:, None]
    scores -= scores.max(axis=0)
    scores -= np.log(np.exp(scores).sum(axis=0))
    return scores.T


def without_rows(evidence: Parameters | None) -> Parameters | None:
    """Format version 2 held the responses to some training rows, which give those rows away."""
    return {k: v for k, v in (evidence or {}).items() if k != "profile.chain_starts"} or None


@dataclass(frozen=True)
class Predictor:
    """Weights with all that is needed to use them. `Model` adds what users call."""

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
    #: What is known of rows: `profile.…`, `held_out.…`, `usual.…` and, of images, `generator.…`.
    evidence: Parameters | None = None
    #: The further networks of an ensemble, whose predictions are averaged with the first's.
    others: tuple[Parameters, ...] = ()
    #: θ* with its column head, if the networks were fine-tuned without theirs.
    pretrained: Parameters | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {part.name: getattr(self, part.name) for part in fields(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Without the cached properties of older pickles, which are of that version's classes."""
        kept = {part.name: state[part.name] for part in fields(self) if part.name in state}
        self.__dict__.update(kept, evidence=without_rows(state.get("evidence")))

    @property
    def layers(self) -> tuple[int, ...]:
        depth = sum(name.endswith(".hidden_bias") for name in self.parameters)
        return tuple(len(self.parameters[f"rbm.{layer}.hidden_bias"]) for layer in range(depth))

    @cached_property
    def units(self) -> StackUnits:
        return StackUnits(self.preprocessing.units, HIDDEN_UNITS[self.hidden_units])

    @property
    def rbms(self) -> list[RBM]:
        return list(stack_of(self.parameters, self.units).values())

    @property
    def has_head(self) -> bool:
        return "head.weights" in self.parameters

    @property
    def target(self) -> Target | None:
        """In regression, the bins that `classes` numbers."""
        return self.preprocessing.target

    @property
    def networks(self) -> list[Parameters]:
        return [self.parameters, *self.others]

    @property
    def predicts_cells(self) -> bool:
        return "columns.bias" in (self.pretrained or self.parameters)

    @cached_property
    def cells(self) -> CellModel:
        self.check_cells()
        networks = [self.pretrained] if self.pretrained else self.networks
        return CellModel(networks, self.units, self.preprocessing)

    def check_cells(self) -> None:
        if self.preprocessing.images and not self.predicts_cells:
            raise BeliefboxError(
                "this is a model of images, and has no cells. A final model of the recipe images-1 "
                "draws with `beliefbox sample`, and completes images after `DBNGenerator.load`"
            )
        if not self.predicts_cells:
            raise BeliefboxError(
                "this model was not trained to predict its columns, so it cannot impute or sample. "
                "Models of Beliefbox 0.1, of the paper's recipe and of very wide tables are not. "
                "Train one with `beliefbox add FILE`, or with DBNImputer"
            )

    @property
    def usual_class(self) -> UsualClass | None:
        return UsualClass.among(self.evidence)

    def hidden(self, inputs: Array) -> list[Array]:
        """Every hidden layer's means, from preprocessed inputs."""
        return upward(self.rbms, inputs)[1:]

    def log_probabilities(self, inputs: Inputs, totals: Iterable[Array] = ()) -> Array:
        """Before calibration: (rows, classes), from preprocessed inputs.

        `totals` has each network's first vW + c, if already known.
        """
        if not self.has_head:
            raise BeliefboxError(
                "this model is a pretrained stack: it gives features, and no predictions"
            )
        by_network = (
            log_probabilities(network, self.units, inputs, total)
            for network, total in zip_longest(self.networks, totals)
        )
        logs = next(by_network)
        if self.others:
            logs += sum(by_network)
            logs /= len(self.networks)
            logs -= log_sum_exp(logs)
        return usual.applied(logs, inputs) if (usual := self.usual_class) else logs

    def probabilities(self, table: pd.DataFrame) -> Array:
        """Calibrated, (rows, classes), from a table whose columns have been read."""
        probabilities = np.empty((len(table), len(self.classes)))
        for chunk in chunks(len(table), self.widest):
            # In float32, some processors round a row by its place among the others.
            inputs = self.preprocessing.transform(table.iloc[chunk]).astype(np.float64)
            probabilities[chunk] = np.exp(self.decision.calibrated(self.log_probabilities(inputs)))
        return probabilities

    @property
    def widest(self) -> int:
        """The most numbers that a row has in any layer."""
        return max(self.preprocessing.width, len(self.classes), *self.layers)
