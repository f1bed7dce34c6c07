"""Compiling a loop once for a machine, and for all tables of nearly one width.

TensorFlow numbers the functions that it traces by all that the process did before, and XLA's cache
goes by those names. So a traced graph is given names of its own and stored. Later processes read
it, which spares them the tracing too.
"""

import hashlib
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
import tensorflow as tf

from beliefbox.core.data import Array, Data, Inputs, Parameters
from beliefbox.core.files import digest, file_digest
from beliefbox.core.masking import ColumnLayout
from beliefbox.core.runtime import cache_folder
from beliefbox.core.units import BINARY, RECTIFIED, Mixed, StackUnits, Units
from beliefbox.training.phases import Phase

#: From flat tensors to flat tensors, and the names of the terms that the first of those holds.
Traceable = Callable[..., tuple[list[tf.Tensor], list[str]]]
_STEP = 32
# A larger table trains for long enough, and is not worth a copy.
_MOST_CELLS = 2**23
_BY_INPUT = ("rbm.0.weights", "rbm.0.visible_bias", "rbm.0.log_scale")
_BY_OUTPUT = ("columns.weights", "columns.bias")
# So low that a binary unit is never on, and that an output has no weight and no gradient.
_SPARE_BIAS = -1e4


def traced(
    loop: Traceable, specs: Sequence[tf.TensorSpec], xla: bool, key: str | None
) -> tuple[Callable[..., Any], list[str]]:
    """`key` stands for all that shapes the graph beside the library's code. None stores nothing."""
    folder = cache_folder()
    if key is None or folder is None:
        return _trace(loop, specs, xla)
    name = f"loop_{digest([key, _library_digest()])[:24]}"
    stored = _read(folder / name)
    if stored is None:
        inner, terms = _trace(loop, specs, xla)
        caller = tf.function(lambda *tensors: inner(*tensors), autograph=False)
        outer = caller.get_concrete_function(*specs)
        names = {"terms": terms, "inputs": _names(outer.inputs), "outputs": _names(outer.outputs)}
        stored = _renamed(outer.graph.as_graph_def(), f"loop_{uuid4().hex}"), names
        _write(folder / name, *stored)
    graph, names = stored

    def imported(*tensors: tf.Tensor) -> Any:
        inputs = dict(zip(names["inputs"], tensors, strict=True))
        return tf.graph_util.import_graph_def(graph, inputs, names["outputs"])

    function = tf.compat.v1.wrap_function(imported, specs)

    def call(*tensors: tf.Tensor) -> Any:
        nonlocal function
        try:
            return function(*tensors)
        except (tf.errors.OutOfRangeError, tf.errors.InvalidArgumentError, tf.errors.DataLossError):
            # XLA could not read its entry. A graph with other names gets a new one.
            (folder / name).unlink(missing_ok=True)
            function, _ = _trace(loop, specs, xla)
            return function(*tensors)

    return call, names["terms"]


def _trace(
    loop: Traceable, specs: Sequence[tf.TensorSpec], xla: bool
) -> tuple[Callable[..., Any], list[str]]:
    terms: list[str] = []

    def flat(*tensors: tf.Tensor) -> list[tf.Tensor]:
        outputs, terms[:] = loop(*tensors)
        return outputs

    return tf.function(flat, jit_compile=xla, autograph=False).get_concrete_function(*specs), terms


def _names(tensors: Sequence[tf.Tensor]) -> list[str]:
    return [tensor.name for tensor in tensors]


def _renamed(graph: Any, prefix: str) -> Any:
    """With names for its functions that no other graph has, since they share one registry."""
    functions = graph.library.function
    names = {f.signature.name: f"{prefix}_{number}" for number, f in enumerate(functions)}
    for function in functions:
        function.signature.name = names[function.signature.name]
    for node in [*graph.node, *(node for function in functions for node in function.node_def)]:
        for value in node.attr.values():
            for called in [value.func] if value.HasField("func") else value.list.func:
                called.name = names[called.name]
    return graph


@cache
def _library_digest() -> str:
    return digest(list(map(file_digest, sorted(Path(__file__).parents[1].rglob("*.py")))))


def _read(path: Path) -> tuple[Any, dict[str, list[str]]] | None:
    """None if the file is missing or damaged."""
    with suppress(OSError):
        checksum, _, content = path.read_bytes().partition(b"\n")
        if checksum == hashlib.sha256(content).hexdigest().encode():
            names, _, graph = content.partition(b"\n")
            return tf.compat.v1.GraphDef.FromString(graph), json.loads(names)
    return None


def _write(path: Path, graph: Any, names: dict[str, list[str]]) -> None:
    content = json.dumps(names).encode() + b"\n" + graph.SerializeToString()
    with suppress(OSError):
        path.write_bytes(hashlib.sha256(content).hexdigest().encode() + b"\n" + content)


@dataclass(frozen=True)
class Widening:
    """Spare inputs and outputs, since quantile bins make the width differ from fold to fold.

    A spare input is always 0, in the RBM's own samples too, and a spare output is never true.
    """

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
        by_input = (_padded(values, 0, self.spare) for values in layout[:2])
        by_output = (_padded(values, 0, self.spare_outputs) for values in layout[3:])
        return ColumnLayout._make([*by_input, layout.indicators, *by_output])

    def widened(self, tensors: Parameters) -> Parameters:
        wide = dict(tensors)
        for name in _among(tensors, _BY_INPUT):
            filling = _SPARE_BIAS * (self.binary and name == "rbm.0.visible_bias")
            wide[name] = _padded(tensors[name], 0, self.spare, filling)
        for name in _among(tensors, _BY_OUTPUT):
            filling = _SPARE_BIAS * (name == "columns.bias")
            wide[name] = _padded(tensors[name], -1, self.spare_outputs, filling)
        return wide

    def narrowed(self, tensors: Parameters) -> Parameters:
        narrow = {name: tensors[name][: self.width] for name in _among(tensors, _BY_INPUT)}
        narrow |= {name: tensors[name][..., : self.outputs] for name in _among(tensors, _BY_OUTPUT)}
        return tensors | narrow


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
