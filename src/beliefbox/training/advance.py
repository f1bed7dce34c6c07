"""Training as a pure step: `advance` takes a state to a later one."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import tensorflow as tf

from beliefbox.core.data import Array, Data, Parameters
from beliefbox.core.errors import DivergedError
from beliefbox.core.metrics import rank
from beliefbox.graph import box
from beliefbox.graph.network import Network
from beliefbox.objectives import Sampler
from beliefbox.training.batches import rows_of, rows_per_epoch, steps_of
from beliefbox.training.descent import Epoch, Moving, Program, run_epoch
from beliefbox.training.monitoring import layer_inputs, measure
from beliefbox.training.phases import Phase, Row, State, finished, outcome
from beliefbox.training.schedules import scheduled
from beliefbox.training.starts import initial_state

# XLA takes about a second to compile, which a phase shorter than either of these never wins back.
_XLA_STEPS = 20_000
_XLA_MULTIPLICATIONS = 10**10
_TENSOR_ALIGNMENT = 64


def advance(phase: Phase, state: State, data: Data, epochs: int) -> tuple[State, list[Row]]:
    """Train for `epochs` more epochs, or until the phase is finished.

    The result is the same however a phase is cut into calls. Raises `DivergedError` at the end of
    an epoch in which a loss or a weight stopped being finite.
    """
    (pool, held_out), settings = rows_of(phase, data), phase.settings
    data = _validating_on(held_out, as_tensors(data))
    everything = _tensors(state.parameters)
    prefix = "" if phase.layer is None else f"rbm.{phase.layer}."
    trained = {name: value for name, value in everything.items() if name.startswith(prefix)}
    velocity = _tensors(state.velocity)
    if settings.momentum and not velocity:
        velocity = {name: tf.zeros_like(value) for name, value in trained.items()}
    moving = Moving(trained, velocity, _tensors(state.chains))
    walls = box.walls(state.centre, phase.setting("delta", math.inf))
    program, fixed = _program(phase, data, pool), _tensors(walls)
    columns = _training_columns(phase, everything, data)
    rows: list[Row] = []

    def record(epoch: int, terms: Row) -> State:
        parameters = {**state.parameters, **_arrays(moving.parameters)}
        row = {"epoch": epoch, **terms, **measure(phase, everything | moving.parameters, data)}
        if phase.method.boxed:
            row["share_at_wall"] = box.share_at_wall(parameters, walls)
        _check_finite(phase, row, parameters)
        rows.append(row)
        return _keep_best(phase, replace(state, parameters=parameters, epoch=epoch), row, data)

    if state.best_rank is None:
        state = record(state.epoch, {})
    for _ in range(epochs):
        if finished(phase, state):
            break
        steps = steps_of(phase, pool, len(data.inputs), state.epoch + 1)
        rates = _rates(phase, state.epoch)
        moving, totals = run_epoch(
            program, moving, Epoch(columns, _tensors(steps), _tensors(_float32(rates)), fixed)
        )
        batches = rows_per_epoch(phase, pool) / steps["rows"].shape[1]
        terms = {name: float(total) / batches for name, total in totals.items()}
        terms["learning_rate"] = rates["learning_rate"]
        if phase.method.strength:
            terms[phase.method.strength] = rates["strength"]
        state = record(state.epoch + 1, terms)
    return replace(state, velocity=_arrays(moving.velocity), chains=_arrays(moving.chains)), rows


def train(
    phases: list[Phase], data: Data, stored: Parameters, report: Callable[[Phase, Row], None]
) -> Parameters:
    """Run whole phases in turn, each from the outcome of the one before."""
    tensors = as_tensors(data)
    for phase in phases:
        start = initial_state(phase, data, stored)
        state, rows = advance(phase, start, tensors, phase.settings.epochs)
        for row in rows:
            report(phase, row)
        stored = outcome(phase, state)
    return stored


def as_tensors(data: Data) -> Data:
    """`data` with its inputs on the device, where `advance` then need not put them each time."""
    inputs, validation_inputs = map(_on_device, (data.inputs, data.validation_inputs))
    return replace(data, inputs=inputs, validation_inputs=validation_inputs)


def _on_device(values: Array | tf.Tensor) -> tf.Tensor:
    """On a CPU a mapped file is used in place, so workers share it. Converting copies it twice."""
    plain = isinstance(values, np.ndarray) and values.size and values.flags.carray
    if plain and values.ctypes.data % _TENSOR_ALIGNMENT == 0:
        return tf.identity(tf.experimental.dlpack.from_dlpack(values.__dlpack__()))
    return tf.convert_to_tensor(values)


def _validating_on(rows: Array, data: Data) -> Data:
    if len(rows) == len(data.validation_inputs):
        return data
    inputs, labels = tf.gather(data.validation_inputs, rows), data.validation_labels[rows]
    return replace(data, validation_inputs=inputs, validation_labels=labels)


def _program(phase: Phase, data: Data, pool: Array) -> Program:
    settings, setup = phase.settings, phase.setup
    xla = setup.xla
    if xla is None:
        visits = settings.epochs * rows_per_epoch(phase, pool)
        multiplications = visits * data.inputs.shape[1] * max(setup.layers)
        xla = visits >= _XLA_STEPS * settings.batch_size or multiplications >= _XLA_MULTIPLICATIONS
    sampler = Sampler(settings.gibbs_steps, settings.persistent, settings.mean_field)
    return Program(phase.method.objective, setup.gaussian, sampler, xla)


def _training_columns(
    phase: Phase, parameters: Mapping[str, tf.Tensor], data: Data
) -> dict[str, tf.Tensor]:
    if phase.layer is not None:
        network = Network.of(parameters, phase.setup.gaussian)
        return {"inputs": layer_inputs(network, phase.layer, data.inputs)}
    columns = {"inputs": data.inputs, "labels": data.labels, "row_weights": data.row_weights}
    return _tensors({name: values for name, values in columns.items() if values is not None})


def _rates(phase: Phase, epoch: int) -> dict[str, float]:
    settings = phase.settings
    rate = scheduled(settings.learning_rate, settings.schedule, epoch, settings.epochs)
    if phase.layer == 0 and phase.setup.gaussian:
        rate *= phase.setting("gaussian_rate_factor")
    rates = {"learning_rate": rate}
    if name := phase.method.strength:
        schedule = phase.setting(f"{name}_schedule")
        rates["strength"] = scheduled(phase.setting(name), schedule, epoch, settings.epochs)
    for name in ("momentum", "weight_decay", "dropout", "input_dropout", "max_norm"):
        if value := phase.setting(name):
            rates[name] = value
    return rates


def _keep_best(phase: Phase, state: State, row: Row, data: Data) -> State:
    ranked = (
        rank(row, phase.setup.metric) if phase.layer is None else (row["reconstruction_error"],)
    )
    # Without held-out rows nothing can show overfitting, so the latest is the best.
    latest = phase.setup.refit or not len(data.validation_inputs)
    if state.best_rank is None or ranked < state.best_rank or latest:
        return replace(state, best=state.parameters, best_epoch=state.epoch, best_rank=ranked)
    return state


def _check_finite(phase: Phase, row: Row, parameters: Parameters) -> None:
    arrays = [np.array(list(row.values())), *parameters.values()]
    if all(np.isfinite(values).all() for values in arrays):
        return
    suspects = ["learning_rate", phase.method.strength, "momentum", "weight_decay"]
    remedy = " or ".join(
        f"{name} (now {phase.setting(name):g})" for name in suspects if name and phase.setting(name)
    )
    raise DivergedError(
        f"{phase.title}, seed {phase.setup.seed}, diverged in epoch {row['epoch']:.0f}: "
        f"a loss or weight is not finite. Lower {remedy}"
    )


def _float32(rates: dict[str, float]) -> dict[str, np.float32]:
    with np.errstate(over="ignore"):  # an absurd rate is reported as divergence
        return {name: np.float32(value) for name, value in rates.items()}


def _tensors(arrays: Mapping[str, Any]) -> dict[str, Any]:
    tensors: dict[str, Any] = tf.nest.map_structure(tf.convert_to_tensor, dict(arrays))
    return tensors


def _arrays(tensors: Mapping[str, tf.Tensor]) -> Parameters:
    return {name: value.numpy() for name, value in tensors.items()}
