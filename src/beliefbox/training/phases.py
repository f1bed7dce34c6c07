"""What is to be trained, and how far it has got. Plain values that need no TensorFlow."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from beliefbox.core.data import Parameters
from beliefbox.core.metrics import Costs, MetricName
from beliefbox.core.settings import DescentSettings, PretrainSettings
from beliefbox.methods import METHODS, Method

#: One epoch's metrics, with its number under "epoch". Epoch 0 is the starting point.
Row = dict[str, float]

_CONTRASTIVE = Method("Pretraining", None, "contrastive")


@dataclass(frozen=True)
class Setup:
    """What all the phases that lead to one model share."""

    layers: tuple[int, ...]
    classes: int
    gaussian: bool
    seed: int
    metric: MetricName = "error"
    costs: Costs | None = None
    #: None chooses by the size of the job.
    xla: bool | None = None
    #: Whether the validation rows are among the training rows.
    refit: bool = False


@dataclass(frozen=True)
class Phase:
    """One run of SGD: a method, or the pretraining of the RBM numbered `layer`."""

    setup: Setup
    name: str
    settings: DescentSettings
    layer: int | None = None

    @property
    def method(self) -> Method:
        return METHODS[self.name] if self.layer is None else _CONTRASTIVE

    @property
    def title(self) -> str:
        return self.name if self.layer is None else f"pretraining of layer {self.layer + 1}"

    def setting(self, name: str, default: Any = None) -> Any:
        """A setting that not every phase has."""
        return getattr(self.settings, name, default)

    def random(self, epoch: int) -> np.random.Generator:
        """The randomness of an epoch. Methods share it, so that they see the same batches."""
        stream = 0 if self.layer is None else self.layer + 1
        return np.random.default_rng([self.setup.seed, stream, epoch])


@dataclass(frozen=True)
class State:
    """All that a phase needs to carry on. A checkpoint is a saved state."""

    parameters: Parameters
    #: Hidden states of the persistent chains, by RBM: `rbm.<i>`, (batch size, hidden units).
    chains: Parameters
    velocity: Parameters = field(default_factory=dict)
    #: θ*, for a boxed method.
    centre: Parameters = field(default_factory=dict)
    best: Parameters = field(default_factory=dict)
    best_epoch: int = 0
    #: None until the starting point has been scored.
    best_rank: tuple[float, ...] | None = None
    epoch: int = 0


def phases_of(setup: Setup, name: str, settings: DescentSettings) -> list[Phase]:
    """A phase a layer for pretraining, and a single one for a method."""
    if isinstance(settings, PretrainSettings):
        return [Phase(setup, name, settings, layer) for layer in range(len(setup.layers))]
    return [Phase(setup, name, settings)]


def finished(phase: Phase, state: State) -> bool:
    if state.best_rank is None:
        return False
    patience = phase.setting("patience")
    stalled = patience is not None and state.epoch - state.best_epoch >= patience
    return stalled or state.epoch >= phase.settings.epochs


def outcome(phase: Phase, state: State) -> Parameters:
    """A classifier's best checkpoint, or an RBM's last: reconstruction is too poor a guide."""
    return state.best if phase.layer is None else state.parameters
