"""The contract that every method keeps, as one function."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import ValidationError

from beliefbox.core.data import Array, Data, Parameters
from beliefbox.core.errors import BeliefboxError
from beliefbox.core.runtime import import_tensorflow
from beliefbox.core.settings import MethodSettings, first_problem
from beliefbox.core.units import GAUSSIAN, RECTIFIED, StackUnits
from beliefbox.methods import METHODS
from beliefbox.training.phases import Phase, Setup, own_rates, phases_of
from beliefbox.training.starts import initial_state

tf = import_tensorflow()

_ROWS, _PADDING, _INPUTS, _LAYERS, _CLASSES = 8, 3, 5, (4, 3), 3
_NUDGE, _TOLERANCE = 1e-6, 1e-7
_DELTA = 0.002
_UNITS = {"sigmoid": StackUnits(), "rectified": StackUnits(GAUSSIAN, RECTIFIED)}

#: From the weights and a batch to the surrogate and the terms.
_Evaluate = Callable[[Parameters, Data], Any]


def check_method(name: str, **settings: Any) -> None:
    """Check a registered method on a small network, with sigmoid and with rectified units.

    - It gives the same loss twice.
    - Its gradient is that of its loss, by finite differences. This runs in float64. What the loss
      holds constant on purpose must go through `beliefbox.graph.constants.held`.
    - The padding rows of a short batch change neither the gradient nor a logged term.
    - It trains in the compiled loop, moves the weights, and stays in its box if it has one.

    `settings` take the place of its defaults. Raises `BeliefboxError` at the first fault.
    """
    if name not in METHODS:
        raise BeliefboxError(f"{name!r} is not one of {', '.join(METHODS)}")
    short = {"epochs": 2, "learning_rate": 0.1, "batch_size": 5, "delta": _DELTA, "keep": "last"}
    try:
        completed = METHODS[name].completed(MethodSettings(**short | settings))
    except ValidationError as error:
        raise BeliefboxError(f"{name}: {': '.join(first_problem(error))}") from None
    random = np.random.default_rng(0)
    for kind, units in _UNITS.items():
        setup = Setup(_LAYERS, _CLASSES, units, 0, learned_variance=kind == "rectified")
        *_, phase = phases_of(replace(setup, xla=kind == "rectified"), name, completed)
        batch = _batch(random)
        start = initial_state(phase, batch, {}).parameters
        weights = {key: random.normal(0.1, 0.5, values.shape) for key, values in start.items()}
        evaluate = _evaluator(phase, random)
        fault = (
            _does_not_repeat(evaluate, weights, batch)
            or _wrong_gradient(evaluate, weights, batch, random)
            or _reads_padding(evaluate, weights, batch, random)
            or _trains_badly(phase, start, batch)
        )
        if fault:
            raise BeliefboxError(f"{name}, with {kind} units: {fault}")


def _batch(random: np.random.Generator) -> Data:
    inputs = random.random((_ROWS, _INPUTS), np.float32)
    labels = random.integers(_CLASSES, size=_ROWS, dtype=np.int32)
    return Data(inputs, labels, inputs[:0], labels[:0])


def _evaluator(phase: Phase, random: np.random.Generator) -> _Evaluate:
    from beliefbox.graph.arithmetic import Noise
    from beliefbox.graph.network import Network
    from beliefbox.objectives import Sampler, Step, loss_of

    rates = {key: tf.constant(value, tf.float64) for key, value in phase.rates(0).items()}
    shares = tf.constant((np.arange(_ROWS) < _ROWS - _PADDING) / _ROWS)
    chains = {
        f"rbm.{layer}": tf.constant(random.random((_ROWS, units)).round())
        for layer, units in enumerate(_LAYERS)
    }

    def evaluate(weights: Parameters, batch: Data) -> Any:
        inputs = tf.constant(batch.inputs, tf.float64)
        step = Step(
            Network.of({k: tf.convert_to_tensor(v) for k, v in weights.items()}, phase.setup.units),
            inputs,
            shares,
            Noise(tf.constant([1, 2], tf.uint32)),
            tf.constant(batch.labels),
            shares,
            inputs,
            chains,
            Sampler(1, phase.settings.persistent, phase.settings.mean_field),
            rates.get("strength", 0.0),
            label_smoothing=rates.get("label_smoothing"),
            settings=phase.choices | own_rates(rates),
        )
        return loss_of(phase.method.objective, step)

    return evaluate


def _slopes(evaluate: _Evaluate, weights: Parameters, batch: Data) -> dict[str, Array]:
    """The gradient by tensor, and the terms beside it."""
    tensors = {key: tf.constant(values) for key, values in weights.items()}
    with tf.GradientTape() as tape:
        tape.watch(tensors)
        loss = evaluate(tensors, batch)
    gradients = tape.gradient(loss.surrogate, tensors, unconnected_gradients="zero")
    named = {**loss.terms, **gradients}
    return {key: tf.convert_to_tensor(values).numpy() for key, values in named.items()}


def _does_not_repeat(evaluate: _Evaluate, weights: Parameters, batch: Data) -> str | None:
    first, second = (float(evaluate(weights, batch).surrogate) for _ in range(2))
    if not np.isfinite(first):
        return f"its loss is {first}"
    return None if first == second else "two calls give two losses. Draw from step.noise"


def _wrong_gradient(
    evaluate: _Evaluate, weights: Parameters, batch: Data, random: np.random.Generator
) -> str | None:
    from beliefbox.graph.constants import pinned_to

    with pinned_to([]) as constants:
        slopes = _slopes(evaluate, weights, batch)
    for name, values in weights.items():
        direction, ends = random.normal(size=values.shape), []
        for nudge in (_NUDGE, -_NUDGE):
            with pinned_to(constants):
                moved = weights | {name: values + nudge * direction}
                ends.append(float(evaluate(moved, batch).surrogate))
        slope, exact = np.vdot(slopes[name], direction), (ends[0] - ends[1]) / (2 * _NUDGE)
        if not np.isclose(slope, exact, _TOLERANCE, _TOLERANCE * max(1, abs(ends[0])) / 10):
            return (
                f"along one direction in {name}, its gradient is {slope:.8g} and finite "
                f"differences give {exact:.8g}. A constant must go through `held`"
            )
    return None


def _reads_padding(
    evaluate: _Evaluate, weights: Parameters, batch: Data, random: np.random.Generator
) -> str | None:
    other, real = _batch(random), _ROWS - _PADDING
    np.asarray(other.inputs)[:real], other.labels[:real] = batch.inputs[:real], batch.labels[:real]
    before, after = (_slopes(evaluate, weights, rows) for rows in (batch, other))
    for name, values in before.items():
        if not np.allclose(values, after[name], 1e-10, 1e-13):
            what = f"the gradient of {name}" if name in weights else f"the term {name}"
            return f"padding rows change {what}. Weigh every row by step.shares"
    return None


def _trains_badly(phase: Phase, start: Parameters, batch: Data) -> str | None:
    from beliefbox.training.advance import advance

    assert isinstance(phase.settings, MethodSettings)
    plain = phase.settings.model_copy(update={"relative_delta": None})
    phase = replace(phase, settings=plain)
    state, _ = advance(phase, initial_state(phase, batch, start), batch, plain.epochs)
    end = phase.outcome(state)
    moves = {key: np.abs(end[key].astype(np.float64) - start[key]).max() for key in start}
    if not any(moves.values()):
        return "training moves no weight"
    furthest = max(move for key, move in moves.items() if key.startswith("rbm."))
    if phase.method.boxed and furthest > plain.delta:
        return f"a weight moved by {furthest:g}, which is outside its box"
    return None
