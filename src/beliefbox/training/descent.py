"""The one compiled loop: an epoch of minibatch descent on any objective."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from beliefbox.core.data import Array, CodedRows
from beliefbox.core.masking import ColumnLayout
from beliefbox.core.units import StackUnits
from beliefbox.graph.arithmetic import Noise, as_tensor
from beliefbox.graph.box import project
from beliefbox.graph.devices import padded
from beliefbox.graph.network import Dropout, Network
from beliefbox.methods import Objective
from beliefbox.objectives import Loss, Sampler, Step, centred, loss_of, masked, self_training
from beliefbox.training.compiling import traced
from beliefbox.training.optimisers import Moments, Optimiser
from beliefbox.training.phases import own_rates

Tensors = dict[str, tf.Tensor]

#: Among a tensor's moments: its running mean.
AVERAGE = "average"
_LEAST_STEPS = 256
# The terms' sums travel in one vector, so that the objective is traced only once.
_MOST_TERMS = 256
# So that threads which need one loop share it.
_tracing = Lock()


@dataclass(frozen=True)
class Program:
    """What shapes the graph, beside the shapes of its arguments."""

    objective: Objective
    units: StackUnits
    sampler: Sampler
    optimiser: Optimiser
    xla: bool
    #: The method's own settings that are no floats.
    choices: tuple[tuple[str, Any], ...] = ()
    #: For the first RBM.
    most_active: int | None = None


class Moving(NamedTuple):
    """What an epoch changes."""

    parameters: Tensors
    moments: dict[str, Moments]
    chains: Tensors


class Fixed(NamedTuple):
    """What every epoch of a phase reads. A key that is absent switches its feature off."""

    #: inputs; codes, labels, row_weights.
    data: Tensors
    bounds: dict[str, tuple[tf.Tensor, tf.Tensor]]
    #: class_shares, the `plain` of `CodedRows`, and the fields of a `ColumnLayout`.
    constants: Tensors


class _Epoch(NamedTuple):
    length: tf.Tensor
    #: A row a step: rows (padded with -1) and keys; generative_rows.
    steps: Tensors
    #: learning_rate, and whichever of the phase's other rates are switched on.
    rates: Tensors


@dataclass(frozen=True)
class _Signature:
    """Nested tensor specs as a cache key."""

    key: str
    specs: Any = field(compare=False)


class Loop:
    """A program on one phase's data. It is compiled when it first runs, unless it already was."""

    def __init__(self, program: Program, fixed: Fixed) -> None:
        self._program, self._fixed = program, fixed
        self._compiled: tuple[Callable[..., Any], list[str]] | None = None

    def run(
        self, moving: Moving, steps: dict[str, Array], rates: dict[str, float]
    ) -> tuple[Moving, dict[str, float]]:
        """Returns what moved, and the sum over the steps of each of the objective's terms."""
        with np.errstate(over="ignore"):  # an absurd rate is reported as divergence
            epoch = _Epoch(
                tf.constant(len(steps["rows"])),
                {name: tf.constant(padded(values, _LEAST_STEPS)) for name, values in steps.items()},
                {name: tf.constant(np.float32(value)) for name, value in rates.items()},
            )
        if self._compiled is None:
            with _tracing:
                self._compiled = compiled(self._program, _signature(moving, self._fixed, epoch))
        function, terms = self._compiled
        totals, *moved = function(*tf.nest.flatten((moving, self._fixed, epoch)))
        sums = dict(zip(terms, totals.numpy().tolist(), strict=False))
        return tf.nest.pack_sequence_as(moving, moved), sums


def _signature(moving: Moving, fixed: Fixed, epoch: _Epoch) -> _Signature:
    def exact(nested: Any) -> Any:
        return tf.nest.map_structure(lambda each: tf.TensorSpec(each.shape, each.dtype), nested)

    def any_length(tensors: Tensors) -> dict[str, tf.TensorSpec]:
        return {k: tf.TensorSpec((None, *v.shape[1:]), v.dtype) for k, v in tensors.items()}

    specs = (
        exact(moving),
        Fixed(any_length(fixed.data), exact(fixed.bounds), exact(fixed.constants)),
        exact(epoch)._replace(steps=any_length(epoch.steps)),
    )
    # Sorted, as a state that went through a checkpoint lists its tensors in another order.
    ordered = tf.nest.map_structure(repr, specs)
    return _Signature(json.dumps(ordered, sort_keys=True), specs)


# tf.function's own cache never forgets a shape, which would leak through a long grid search.
@lru_cache(maxsize=32)
def compiled(program: Program, signature: _Signature) -> tuple[Callable[..., Any], list[str]]:
    """A function of flat tensors, which is far cheaper to call, and the names of its terms."""
    names: list[str] = []

    def loop(*tensors: tf.Tensor) -> tuple[list[tf.Tensor], list[str]]:
        moving, fixed, epoch = tf.nest.pack_sequence_as(signature.specs, tensors)

        def body(index: tf.Tensor, moving: Moving, totals: tf.Tensor) -> tuple[Any, ...]:
            moving, terms = _step(program, moving, fixed, epoch, index)
            names[:] = terms
            if terms:
                totals += tf.pad(tf.stack(list(terms.values())), [[0, _MOST_TERMS - len(terms)]])
            return index + 1, moving, totals

        start = (0, moving, tf.zeros(_MOST_TERMS))
        _, moving, totals = tf.while_loop(
            lambda index, *_: index < epoch.length, body, start, parallel_iterations=1
        )
        return [totals, *tf.nest.flatten(moving)], names

    # A user's own objective may have been edited since it was last traced.
    key = repr((program, signature.key)) if isinstance(program.objective, str) else None
    return traced(loop, tf.nest.flatten(signature.specs), program.xla, key)


def _step(
    program: Program, moving: Moving, fixed: Fixed, epoch: _Epoch, index: tf.Tensor
) -> tuple[Moving, Tensors]:
    with tf.GradientTape() as tape:
        tape.watch(moving.parameters)
        loss = _loss(program, moving, fixed, epoch, index)
    gradients = tape.gradient(loss.surrogate, moving.parameters)

    rates, parameters, moments = epoch.rates, dict(moving.parameters), dict(moving.moments)
    for name, gradient in gradients.items():
        if gradient is None:  # visible biases, unless the objective is generative
            continue
        gradient = tf.convert_to_tensor(gradient)  # that of gathered weights comes in slices
        if "weight_decay" in rates and name.endswith(".weights"):
            gradient += rates["weight_decay"] * parameters[name]
        direction, moments[name] = program.optimiser.update(gradient, moments[name], rates)
        is_scale = name.endswith(".log_scale") and "scale_rate" in rates
        parameters[name] -= rates["scale_rate" if is_scale else "learning_rate"] * direction
        if "max_norm" in rates and name.startswith("rbm.") and name.endswith(".weights"):
            parameters[name] = tf.clip_by_norm(parameters[name], rates["max_norm"], axes=[0])
        if name in fixed.bounds:
            parameters[name] = project(parameters[name], *fixed.bounds[name])
    parameters |= centred.corrected_biases(moving.parameters, parameters, loss)
    for name, before in moving.moments.items():
        if AVERAGE in before:
            change = (1 - rates["averaging"]) * (parameters[name] - before[AVERAGE])
            moments[name] = moments[name] | {AVERAGE: before[AVERAGE] + change}
    return Moving(parameters, moments, {**moving.chains, **loss.chains}), dict(loss.terms)


def _loss(program: Program, moving: Moving, fixed: Fixed, epoch: _Epoch, index: tf.Tensor) -> Loss:
    data = fixed.data
    now = {name: tf.gather(values, index) for name, values in epoch.steps.items()}
    rows, rates = tf.maximum(now["rows"], 0), epoch.rates
    noise = Noise(tf.cast(now["keys"], tf.uint32))
    batch = {
        name: tf.gather(values, rows) for name, values in data.items() if values.shape.rank == 1
    }
    # Every row weighs the same, so a short last batch takes a shorter step.
    shares = tf.cast(now["rows"] >= 0, tf.float32) / rows.shape[0]
    network, layout = Network.of(moving.parameters, program.units, program.most_active), None
    if "indicators" in fixed.constants:
        layout = ColumnLayout(*map(fixed.constants.get, ColumnLayout._fields))

    def inputs_of(rows: tf.Tensor) -> tf.Tensor | CodedRows:
        values = tf.gather(data["inputs"], rows)
        if "codes" not in data:
            return values
        width = network.rbms[0].weights.shape[0]
        return CodedRows(values, tf.gather(data["codes"], rows), fixed.constants["plain"], width)

    inputs = inputs_of(rows)
    generative_rows = tf.maximum(now["generative_rows"], 0) if "generative_rows" in now else rows
    # Only the plain network can gather its weights. Every other objective takes whole rows.
    if program.objective not in ("cross_entropy", "expected") or "input_dropout" in rates:
        inputs = as_tensor(inputs)
    if layout and "column_dropout" in rates:
        inputs = masked.without_columns(layout, inputs, rates["column_dropout"], noise.fork(2))
    step = Step(
        network,
        inputs,
        shares,
        noise.fork(0),
        labels=batch.get("labels"),
        label_shares=shares * batch["row_weights"] if "row_weights" in batch else shares,
        generative_inputs=as_tensor(inputs_of(generative_rows)),
        chains=moving.chains,
        sampler=program.sampler,
        strength=rates.get("strength", 0.0),
        label_smoothing=rates.get("label_smoothing"),
        dropout=Dropout(noise.fork(1), rates.get("dropout"), rates.get("input_dropout")),
        settings=dict(program.choices) | own_rates(rates),
        label_spread=rates.get("label_spread"),
        layout=layout,
        mask_rate=rates.get("mask_rate"),
    )
    loss = loss_of(program.objective, step)
    if "masked_loss" in rates:
        loss = _plus(loss, "masked_loss", rates["masked_loss"], masked.term(step))
    if "self_training" in rates:
        term = self_training.term(step, fixed.constants["class_shares"])
        loss = _plus(loss, "self_training_loss", rates["self_training"], term)
    return loss


def _plus(loss: Loss, name: str, weight: tf.Tensor, term: tf.Tensor) -> Loss:
    return Loss(loss.surrogate + weight * term, {**loss.terms, name: term}, loss.chains)
