"""Spare inputs and outputs, so that tables of nearly one width share a compiled loop.

Quantile bins make the width differ from fold to fold, and compiling takes longer than a small fit.
A spare input is always 0, in the RBM's own samples too, and a spare output is never the true one.
"""

from dataclasses import dataclass, replace

import numpy as np

from beliefbox.core.data import Array, Data, Inputs, Parameters
from beliefbox.core.masking import ColumnLayout
from beliefbox.core.units import BINARY, RECTIFIED, Mixed, StackUnits, Units
from beliefbox.training.phases import Phase

_STEP = 32
# A larger table trains for long enough, and is not worth a copy.
_MOST_CELLS = 2**23
_BY_INPUT = ("rbm.0.weights", "rbm.0.visible_bias", "rbm.0.log_scale")
_BY_OUTPUT = ("columns.weights", "columns.bias")
# So low that a binary unit is never on, and that an output has no weight and no gradient.
_SPARE_BIAS = -1e4


@dataclass(frozen=True)
class Widening:
    width: int
    spare: int
    outputs: int
    spare_outputs: int
    binary: bool

    @classmethod
    def of(cls, phase: Phase, data: Data) -> "Widening":
        width, layout = data.inputs.shape[1], phase.setup.layout
        outputs = len(layout.sources) if layout else 0
        is_small = isinstance(data.inputs, np.ndarray) and data.inputs.size <= _MOST_CELLS
        pays = is_small and phase.trained_layers[0] == 0
        spare = -width % _STEP if pays and _leaves_zeros_alone(phase) else 0
        return cls(width, spare, outputs, -outputs % _STEP, _numeric_units(phase) == BINARY)

    def units(self, units: StackUnits) -> StackUnits:
        if not isinstance(units.visible, Mixed):
            return units
        return replace(units, visible=replace(units.visible, width=self.width + self.spare))

    def inputs(self, inputs: Inputs) -> Inputs:
        return _padded(np.asarray(inputs), 1, self.spare) if self.spare else inputs

    def layout(self, layout: ColumnLayout) -> ColumnLayout:
        by_input = (_padded(each, 0, self.spare) for each in layout[:2])
        by_output = (_padded(each, 0, self.spare_outputs) for each in layout[3:])
        return ColumnLayout._make([*by_input, layout.indicators, *by_output])

    def widened(self, tensors: Parameters) -> Parameters:
        found = dict(tensors)
        for name in _among(tensors, _BY_INPUT):
            filling = _SPARE_BIAS * (self.binary and name == "rbm.0.visible_bias")
            found[name] = _padded(tensors[name], 0, self.spare, filling)
        for name in _among(tensors, _BY_OUTPUT):
            filling = _SPARE_BIAS * (name == "columns.bias")
            found[name] = _padded(tensors[name], -1, self.spare_outputs, filling)
        return found

    def narrowed(self, tensors: Parameters) -> Parameters:
        found = {name: tensors[name][: self.width] for name in _among(tensors, _BY_INPUT)}
        found |= {name: tensors[name][..., : self.outputs] for name in _among(tensors, _BY_OUTPUT)}
        return tensors | found


def _among(tensors: Parameters, names: tuple[str, ...]) -> list[str]:
    """Those tensors, and their moments of the same shape."""
    return [name for name in tensors if name.startswith(names) and not name.endswith("/faded")]


def _padded(values: Array, axis: int, count: int, filling: float = 0) -> Array:
    widths = [(0, 0)] * values.ndim
    widths[axis] = (0, count)
    return np.pad(values, widths, constant_values=filling) if count else values


def _numeric_units(phase: Phase) -> Units:
    visible = phase.setup.units.visible
    return visible.others if isinstance(visible, Mixed) else visible


def _leaves_zeros_alone(phase: Phase) -> bool:
    """A Gaussian unit with no weights or bias has mean 0, so it moves nothing unless sampled."""
    is_binary = _numeric_units(phase) == BINARY
    match phase.method.objective:
        case "contrastive" | "centred" | "joint":
            return is_binary or phase.settings.mean_field
        case "bilevel":
            return is_binary or phase.setup.units.hidden == RECTIFIED
    return phase.method.objective in ("cross_entropy", "expected", "masked")
