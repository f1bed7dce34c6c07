"""Training as a pure step: `advance` takes a state to a later one."""

from dataclasses import replace

import numpy as np
import tensorflow as tf

from beliefbox.core.data import Array, CodedRows, Data, Inputs, Parameters, chunks, spread_sample
from beliefbox.core.errors import DivergedError
from beliefbox.core.masking import COLUMN_HEAD, ColumnLayout
from beliefbox.core.rbm import rbm_tensors, stack_of, upward
from beliefbox.graph import box
from beliefbox.graph.devices import as_arrays, as_tensors, on_device, padded
from beliefbox.objectives import Sampler
from beliefbox.training.compiling import Widening
from beliefbox.training.descent import AVERAGE, Fixed, Loop, Moving, Program, Tensors
from beliefbox.training.monitoring import Monitor
from beliefbox.training.optimisers import optimiser_for
from beliefbox.training.phases import Phase, Row, State, Supervised, own_rates

_LEAST_ROWS = 4096
# Past these, gathering the weights costs more than it saves.
_FEWEST_WEIGHTS, _MOST_SHARE = 2**17, 0.75
_SAMPLE_ROWS = 2000
# Room for a batch with more than the mean, or with an RBM's samples beside its rows.
_MARGIN = 1.1
# Each number of inputs is compiled anew.
_STEP = 32
# XLA takes about a second to compile, which a study of phases shorter than both never wins back.
_XLA_STEPS = 1_500
_XLA_MULTIPLICATIONS = 10**10
# Adam's step is many small operations, which XLA fuses.
_XLA_STEPS_OF_ADAM = 300


def advance(phase: Phase, state: State, data: Data, epochs: int) -> tuple[State, list[Row]]:
    """Train for `epochs` more epochs, or until the phase is finished.

    The result is the same however a phase is cut into calls. Raises `DivergedError` at the end of
    an epoch in which a loss or a weight stopped being finite.
    """
    (pool, _), monitor = phase.rows(data), Monitor(phase, data, state.parameters)
    wide = Widening.of(phase, data)
    inputs = wide.inputs(data.inputs)
    program, delta = _program(phase, inputs, len(pool), wide), phase.delta_from(state)
    bounds = box.walls(rbm_tensors(state.centre), delta)
    wide_bounds = (
        box.walls(wide.widened(rbm_tensors(state.centre)), delta) if wide.spare else bounds
    )
    columns = _columns(phase, state.parameters, replace(data, inputs=inputs))
    fixed = Fixed(columns, as_tensors(wide_bounds), _constants(phase, data, pool, wide))
    loop, moving = Loop(program, fixed), _moving(phase, program, state, wide)
    rows: list[Row] = []

    def record(epoch: int, terms: Row) -> State:
        parameters = state.parameters | wide.narrowed(as_arrays(moving.parameters))
        means = {name: kinds[AVERAGE] for name, kinds in moving.moments.items() if AVERAGE in kinds}
        scored = parameters | wide.narrowed(as_arrays(means))
        row = {"epoch": epoch, **terms, **monitor.measure(scored)}
        if phase.method.boxed:
            row["share_at_wall"] = box.share_at_bound(parameters, bounds)
        _check_finite(phase, row, parameters)
        rows.append(row)
        later = replace(state, parameters=parameters, epoch=epoch)
        return _keep_best(phase, later, scored, row, data)

    if state.best_rank is None:
        state = record(state.epoch, {})
    for _ in range(epochs):
        if phase.finished(state):
            break
        steps = steps_of(phase, pool, len(data.inputs), state.epoch + 1)
        rates = phase.rates(state.epoch)
        moving, totals = loop.run(moving, steps, rates)
        batches = phase.rows_per_epoch(len(pool)) / phase.batch_size(len(pool))
        terms = {name: total / batches for name, total in totals.items()}
        terms["learning_rate"] = rates["learning_rate"]
        terms |= {k: v for k, v in own_rates(rates).items() if phase.schedule_of(k)}
        state = record(state.epoch + 1, terms)
    moments = {
        f"{name}/{kind}": value.numpy()
        for name, kinds in moving.moments.items()
        for kind, value in kinds.items()
    }
    return replace(state, moments=wide.narrowed(moments), chains=as_arrays(moving.chains)), rows


def _program(phase: Phase, inputs: Inputs, rows: int, wide: Widening) -> Program:
    settings, xla = phase.settings, wants_xla(phase, rows, wide.width)
    sampler = Sampler(settings.gibbs_steps, settings.persistent, settings.mean_field)
    units = wide.units(phase.setup.units)
    optimiser, choices = optimiser_for(settings), tuple(phase.choices.items())
    active = most_active_inputs(phase, inputs, phase.batch_size(rows))
    return Program(phase.method.objective, units, sampler, optimiser, xla, choices, active)


def _moving(phase: Phase, program: Program, state: State, wide: Widening) -> Moving:
    prefixes = ("head.", COLUMN_HEAD, *(f"rbm.{layer}." for layer in phase.trained_layers))
    trained = as_tensors(
        {k: v for k, v in wide.widened(state.parameters).items() if k.startswith(prefixes)}
    )
    moments = {name: program.optimiser.init(value) for name, value in trained.items()}
    for name, value in trained.items() if phase.settings.averaging else ():
        moments[name][AVERAGE] = value
    for key, value in wide.widened(state.moments).items():
        name, _, kind = key.partition("/")
        moments[name][kind] = tf.constant(value)
    return Moving(trained, moments, as_tensors(state.chains))


def _columns(phase: Phase, parameters: Parameters, data: Data) -> Tensors:
    inputs, depth = data.inputs, phase.trained_layers[0]
    if depth:  # an upper RBM sees the means of the one below
        below = list(stack_of(as_tensors(parameters), phase.setup.units).values())[:depth]
        parts = chunks(len(inputs), max(max(rbm.weights.shape) for rbm in below))
        means = (upward(below, tf.constant(np.asarray(inputs[part])))[-1] for part in parts)
        inputs = np.concatenate(list(means))
    if isinstance(inputs, CodedRows):
        columns = {"inputs": inputs.values, "codes": inputs.codes}
    else:
        columns = {"inputs": inputs}
    if isinstance(phase, Supervised):
        columns["labels"] = data.labels
        columns |= {} if data.row_weights is None else {"row_weights": data.row_weights}
    return {name: on_device(padded(values, _LEAST_ROWS)) for name, values in columns.items()}


def _constants(phase: Phase, data: Data, pool: Array, wide: Widening) -> Tensors:
    # A loop is compiled for the shapes of its constants, so it gets only those that it needs.
    layout = phase.setup.layout if phase.settings.hides_columns else None
    constants = wide.layout(layout)._asdict() if layout else {}
    if layout and not phase.settings.predicts_columns:
        constants = {name: constants[name] for name in ColumnLayout._fields[:3]}
    if isinstance(data.inputs, CodedRows) and not phase.trained_layers[0]:
        constants["plain"] = data.inputs.plain
    if phase.self_trains:
        weights = None if data.row_weights is None else data.row_weights[pool]
        totals = np.bincount(data.labels[pool], weights, phase.setup.classes)
        constants["class_shares"] = (totals / totals.sum()).astype(np.float32)
    return as_tensors(constants)


def _keep_best(phase: Phase, state: State, scored: Parameters, row: Row, data: Data) -> State:
    ranked = phase.rank(row)
    # Without held-out rows nothing can show overfitting, so the latest is the best.
    latest = phase.keeps_last or not len(data.validation_inputs)
    if state.best_rank is None or ranked < state.best_rank or latest:
        return replace(state, best=scored, best_epoch=state.epoch, best_rank=ranked)
    return state


def _check_finite(phase: Phase, row: Row, parameters: Parameters) -> None:
    arrays = [np.array(list(row.values())), *parameters.values()]
    if all(np.isfinite(values).all() for values in arrays):
        return
    suspects = ["learning_rate", *own_rates(phase.rates(0)), "momentum", "weight_decay"]
    values = dict(phase.settings)
    remedy = " or ".join(f"{key} (now {values[key]:g})" for key in suspects if values[key])
    raise DivergedError(
        f"{phase.title}, seed {phase.setup.seed}, diverged in epoch {row['epoch']:.0f}: "
        f"a loss or weight is not finite. Lower {remedy}"
    )


def most_active_inputs(phase: Phase, inputs: Inputs, batch_size: int) -> int | None:
    """A number of inputs, not 0 in some row, that nearly every batch stays within."""
    width = inputs.shape[1]
    if phase.trained_layers[0] or width * phase.setup.layers[0] < _FEWEST_WEIGHTS:
        return None
    zeros = (np.asarray(inputs[spread_sample(len(inputs), _SAMPLE_ROWS)]) == 0).mean(axis=0)
    most = int(_MARGIN * np.sum(1 - zeros**batch_size) // _STEP + 1) * _STEP
    return most if most <= _MOST_SHARE * width else None


def steps_of(phase: Phase, pool: Array, all_rows: int, epoch: int) -> dict[str, Array]:
    """Each step's rows and random key. The last batch is padded, so that no row is dropped."""
    random = phase.random(epoch)
    rows, size = phase.rows_per_epoch(len(pool)), phase.batch_size(len(pool))

    def batches(order: Array) -> Array:
        return np.append(order, [-1] * (-rows % size)).astype(np.int32).reshape(-1, size)

    passes = [random.permutation(pool) for _ in range(-(-rows // len(pool)))]
    steps = {"rows": batches(np.concatenate(passes)[:rows])}
    keys = random.integers(2**32, size=(len(steps["rows"]), 2), dtype=np.uint32)
    steps["keys"] = keys.astype(np.int64)  # a GPU cannot gather uint32
    if phase.reads_unlabelled_rows and all_rows > len(pool):
        steps["generative_rows"] = batches(random.choice(all_rows, rows, replace=rows > all_rows))
    return steps


def wants_xla(phase: Phase, rows: int, inputs: int) -> bool:
    if phase.setup.xla is not None:
        return phase.setup.xla
    visits = phase.settings.epochs * phase.rows_per_epoch(rows)
    multiplications = visits * inputs * max(phase.setup.layers)
    least = _XLA_STEPS_OF_ADAM if phase.settings.optimiser == "adam" else _XLA_STEPS
    many_steps = visits >= least * phase.settings.batch_size
    return many_steps or multiplications >= _XLA_MULTIPLICATIONS
