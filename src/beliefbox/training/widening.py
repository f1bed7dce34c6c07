"""Spare inputs that are always 0, so that tables of nearly one width share a compiled loop.

Quantile bins make the width differ from fold to fold, and compiling takes longer than a small fit.
"""

from dataclasses import dataclass, replace

import numpy as np

from beliefbox.core.data import Array, Data, Parameters
from beliefbox.core.mixed_units import Mixed
from beliefbox.core.units import GAUSSIAN, RECTIFIED, StackUnits
from beliefbox.training.phases import Phase

_STEP = 32
# A larger table trains for long enough, and is not worth a copy.
_MOST_CELLS = 2**23
_BY_INPUT = ("rbm.0.weights", "rbm.0.visible_bias", "rbm.0.log_scale")


@dataclass(frozen=True)
class Widening:
    width: int
    spare: int

    @classmethod
    def of(cls, phase: Phase, data: Data) -> "Widening":
        width = data.inputs.shape[1]
        pays = data.inputs.size <= _MOST_CELLS and phase.trained_layers[0] == 0
        return cls(width, -width % _STEP if pays and _leaves_zeros_alone(phase) else 0)

    def units(self, units: StackUnits) -> StackUnits:
        if not isinstance(units.visible, Mixed):
            return units
        return replace(units, visible=replace(units.visible, width=self.width + self.spare))

    def inputs(self, inputs: Array) -> Array:
        return np.pad(inputs, ((0, 0), (0, self.spare))) if self.spare else inputs

    def widened(self, tensors: Parameters) -> Parameters:
        return tensors | {
            name: np.pad(tensors[name], [(0, self.spare), (0, 0)][: tensors[name].ndim])
            for name in self._by_input(tensors)
        }

    def narrowed(self, tensors: Parameters) -> Parameters:
        return tensors | {name: tensors[name][: self.width] for name in self._by_input(tensors)}

    def _by_input(self, tensors: Parameters) -> list[str]:
        own = (name for name in tensors if name.startswith(_BY_INPUT))
        return [name for name in own if self.spare and not name.endswith("/faded")]


def _leaves_zeros_alone(phase: Phase) -> bool:
    """Gaussian units with no weights or bias have mean 0, so they move nothing unless sampled."""
    units, objective = phase.setup.units, phase.method.objective
    visible = units.visible.others if isinstance(units.visible, Mixed) else units.visible
    takes_means = objective in ("contrastive", "joint") and phase.settings.mean_field
    unsampled = takes_means or objective in ("cross_entropy", "expected", "bilevel")
    return unsampled and (visible, units.hidden) == (GAUSSIAN, RECTIFIED)
