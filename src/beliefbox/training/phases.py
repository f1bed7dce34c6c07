"""What is to be trained, and how far it has got. Plain values that need no TensorFlow."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from beliefbox.core.data import Array, Data, Parameters
from beliefbox.core.decision import Decision, Target
from beliefbox.core.masking import ColumnLayout
from beliefbox.core.metrics import Costs, MetricName, rank
from beliefbox.core.settings import (
    MethodSettings,
    PhaseSettings,
    PretrainSettings,
    Schedule,
)
from beliefbox.core.units import StackUnits
from beliefbox.inputs.splitting import labelled_rows
from beliefbox.methods import METHODS, PRETRAINED, Method

#: One epoch's metrics, with its number under "epoch". Epoch 0 is the starting point.
Row = dict[str, float]
#: Among stored tensors: the distance that the weights move without a box.
DISTANCE_MOVED = "box.travel"
_OWN = "own."
Value = TypeVar("Value")


@dataclass(frozen=True)
class Setup:
    """What all the phases that lead to one model share."""

    layers: tuple[int, ...]
    classes: int
    units: StackUnits
    seed: int
    metric: MetricName = "error"
    costs: Costs | None = None
    #: None chooses by the size of the job.
    xla: bool | None = None
    #: Whether the validation rows are among the training rows.
    refit: bool = False
    learned_variance: bool = False
    #: The rule by which epochs are scored. Without one, the likeliest class is predicted.
    decision: Decision | None = None
    #: None if the inputs cannot say that a column is missing.
    layout: ColumnLayout | None = field(default=None, compare=False, repr=False)
    target: Target | None = None


@dataclass(frozen=True)
class State:
    """All that a phase needs to carry on. A checkpoint is a saved state."""

    parameters: Parameters
    #: Hidden states of the persistent chains, by RBM: `rbm.<i>`, (batch size, hidden units).
    chains: Parameters
    #: What the optimiser remembers, under `<tensor>/<moment>`.
    moments: Parameters = field(default_factory=dict)
    #: θ*, for a boxed method.
    centre: Parameters = field(default_factory=dict)
    best: Parameters = field(default_factory=dict)
    best_epoch: int = 0
    #: None until the starting point has been scored.
    best_rank: tuple[float, ...] | None = None
    epoch: int = 0


@dataclass(frozen=True)
class Phase(ABC):
    """One run of descent: `Pretraining`, `MaskedPretraining`, or `Supervised` training."""

    setup: Setup
    settings: PhaseSettings
    #: The method that it trains, or PRETRAINED.
    name: str

    @property
    def method(self) -> Method:
        if isinstance(self.settings, PretrainSettings):
            return Method("Pretraining", None, self.settings.objective)
        return METHODS[self.name]

    @property
    def title(self) -> str:
        return "pretraining" if self.name == PRETRAINED else self.name

    @property
    def trained_layers(self) -> range:
        return range(len(self.setup.layers))

    def random(self, epoch: int) -> np.random.Generator:
        """Methods share a stream, so that they see the same batches. Each RBM has its own."""
        stream = self.trained_layers[0] + 1 if self.name == PRETRAINED else 0
        return np.random.default_rng([self.setup.seed, stream, epoch])

    def rows(self, data: Data) -> tuple[Array, Array]:
        """The positions of the training and validation rows that it learns from."""
        return np.arange(len(data.inputs)), np.arange(len(data.validation_inputs))

    @abstractmethod
    def rank(self, row: Row) -> tuple[float, ...]:
        """What its epochs are ordered by. Lower is better."""

    def outcome(self, state: State) -> Parameters:
        return state.best

    def delta_from(self, state: State) -> float:
        return math.inf

    @property
    def choices(self) -> dict[str, Any]:
        """The method's own settings that shape its graph."""
        return {}

    def schedule_of(self, setting: str) -> Schedule | None:
        return getattr(self.settings, f"{setting}_schedule", None)

    @property
    def keeps_last(self) -> bool:
        return self.setup.refit

    @property
    def self_trains(self) -> bool:
        return "self_training" in self.rates(0)

    @property
    def reads_unlabelled_rows(self) -> bool:
        return self.method.generative or self.self_trains or self.settings.predicts_columns

    def batch_size(self, rows: int) -> int:
        """Adam's counted updates fill each batch even from fewer rows, so one loop serves all."""
        settings = self.settings
        fills = settings.optimiser == "adam" and settings.updates_per_epoch
        return settings.batch_size if fills else min(settings.batch_size, rows)

    def rows_per_epoch(self, rows: int) -> int:
        updates = self.settings.updates_per_epoch
        return updates * self.batch_size(rows) if updates else rows

    def rates(self, epoch: int) -> dict[str, float]:
        """The loop's numbers for `epoch`, counted from 0. A feature that is off has none."""
        settings, factor = self.settings, self.settings.scale_rate_factor
        rate = scheduled(settings.learning_rate, settings.schedule, epoch, settings.epochs)
        return {"learning_rate": rate} | _set(
            momentum=settings.momentum,
            weight_decay=settings.weight_decay,
            averaging=settings.averaging,
            scale_rate=None if factor == 1 else rate * factor,
            mask_rate=settings.mask_rate if settings.predicts_columns else None,
        )

    def finished(self, state: State) -> bool:
        patience = self.settings.patience
        stalled = patience is not None and state.epoch - state.best_epoch >= patience
        return state.best_rank is not None and (stalled or state.epoch >= self.settings.epochs)


@dataclass(frozen=True)
class Pretraining(Phase):
    """Contrastive divergence on the RBM numbered `layer`, over the means of those below."""

    settings: PretrainSettings
    layer: int

    @property
    def title(self) -> str:
        return f"pretraining of layer {self.layer + 1}"

    @property
    def trained_layers(self) -> range:
        return range(self.layer, self.layer + 1)

    @property
    def keeps_last(self) -> bool:
        """Reconstruction is too poor a guide to choose an epoch."""
        return True

    def rates(self, epoch: int) -> dict[str, float]:
        rates = super().rates(epoch)
        if self.layer == 0 and np.any(self.setup.units.visible.continuous):
            rates["learning_rate"] *= self.settings.gaussian_rate_factor
        return rates

    def rank(self, row: Row) -> tuple[float, ...]:
        return (row["reconstruction_error"],)


@dataclass(frozen=True)
class MaskedPretraining(Phase):
    """The whole stack learns to predict a row's hidden columns from the others."""

    def rates(self, epoch: int) -> dict[str, float]:
        return super().rates(epoch) | _set(dropout=self.settings.dropout)

    def rank(self, row: Row) -> tuple[float, ...]:
        return (row["validation_masked_loss"],)


@dataclass(frozen=True)
class Supervised(Phase):
    """A method's training of the whole stack and its head."""

    settings: MethodSettings

    def delta_from(self, state: State) -> float:
        if not self.method.boxed:
            return math.inf
        share = self.settings.relative_delta
        return share * state.centre[DISTANCE_MOVED].item() if share else self.settings.delta

    @property
    def choices(self) -> dict[str, Any]:
        return {k: v for k, v in self._own.items() if not isinstance(v, float)}

    @property
    def _own(self) -> dict[str, Any]:
        names = sorted(self.method.own_settings - {"delta", "relative_delta", "from_pretrained"})
        return {k: getattr(self.settings, k) for k in names if not k.endswith("_schedule")}

    @property
    def keeps_last(self) -> bool:
        return self.setup.refit or self.settings.keep == "last"

    def rows(self, data: Data) -> tuple[Array, Array]:
        return labelled_rows(data, self.settings.label_budget, self.setup.seed, self.setup.refit)

    def rates(self, epoch: int) -> dict[str, float]:
        settings, rates = self.settings, super().rates(epoch)
        for name, highest in self._own.items():
            if isinstance(highest, float):
                schedule = self.schedule_of(name) or "constant"
                rates[_OWN + name] = scheduled(highest, schedule, epoch, settings.epochs)
        if name := self.method.strength or "":
            rates["strength"] = rates[_OWN + name]
        return rates | _set(
            dropout=settings.dropout,
            input_dropout=settings.input_dropout,
            column_dropout=settings.column_dropout,
            masked_loss=settings.masked_loss,
            max_norm=settings.max_norm,
            label_smoothing=settings.label_smoothing,
            label_spread=settings.label_spread,
            # It starts small, as the first predictions are little better than guesses.
            self_training=scheduled(settings.self_training, "rising", epoch, settings.epochs),
        )

    def rank(self, row: Row) -> tuple[float, ...]:
        if self.settings.keep == "calibrated" and not self.setup.target:
            return (row["validation_calibrated_log_loss"],)
        return rank(row, self.setup.metric)


@dataclass(frozen=True)
class Unconstrained(Supervised):
    """A boxed method's run without its box, which shows how far the weights would move."""

    def delta_from(self, state: State) -> float:
        return math.inf

    @property
    def title(self) -> str:
        return f"{self.name} without its box"

    def outcome(self, state: State) -> Parameters:
        """The start again, with the root mean square of the RBMs' weights' moves by the end."""
        names = [f"rbm.{layer}.weights" for layer in self.trained_layers]
        moves = np.concatenate([(state.parameters[k] - state.centre[k]).ravel() for k in names])
        return state.centre | {DISTANCE_MOVED: np.sqrt(np.square(moves).mean(keepdims=True))}


def own_rates(rates: Mapping[str, Value]) -> dict[str, Value]:
    """Those that are the method's own settings, by their names."""
    return {k.removeprefix(_OWN): v for k, v in rates.items() if k.startswith(_OWN)}


def phases_of(setup: Setup, name: str, settings: PhaseSettings) -> list[Phase]:
    """One for each layer in pretraining. A relative δ adds an unconstrained run first."""
    if isinstance(settings, PretrainSettings):
        if settings.predicts_columns:
            return [MaskedPretraining(setup, settings, PRETRAINED)]
        return [Pretraining(setup, settings, PRETRAINED, at) for at in range(len(setup.layers))]
    phase = Supervised(setup, METHODS[name].completed(settings), name)
    if not (phase.method.boxed and phase.settings.relative_delta):
        return [phase]
    free = phase.settings.model_copy(update={"relative_delta": None, "delta": math.inf})
    return [Unconstrained(setup, free, name), phase]


def _set(**values: float | None) -> dict[str, float]:
    return {name: value for name, value in values.items() if value}


def scheduled(highest: float, schedule: Schedule, epoch: int, epochs: int) -> float:
    """The value during `epoch`, counted from 0, of a phase of `epochs`."""
    epochs = max(epochs, 1)  # a phase may have none
    match schedule:
        case "constant":
            return highest
        case "linear":
            return highest * (1 - epoch / epochs)
        case "cosine":
            return highest * (1 + math.cos(math.pi * epoch / epochs)) / 2
        case "inverse":
            return highest / (1 + epoch)
        case "rising":
            return highest * (1 + epoch) / epochs
