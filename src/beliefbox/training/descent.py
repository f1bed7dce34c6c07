"""The one compiled loop: an epoch of minibatch SGD on any objective."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from importlib import import_module
from typing import Any, NamedTuple

import tensorflow as tf

from beliefbox.graph.box import project
from beliefbox.graph.network import Dropout, Network
from beliefbox.graph.noise import Noise
from beliefbox.objectives import Loss, Sampler, Step

Tensors = dict[str, tf.Tensor]


@dataclass(frozen=True)
class Program:
    """What shapes the graph, beside the shapes of its arguments."""

    objective: str
    gaussian: bool
    sampler: Sampler
    xla: bool


class Moving(NamedTuple):
    """What an epoch changes."""

    parameters: Tensors
    velocity: Tensors  # empty without momentum
    chains: Tensors


class Epoch(NamedTuple):
    """What an epoch reads. A key that is absent switches its feature off."""

    #: inputs; labels, row_weights.
    data: Tensors
    #: A row a step: rows (padded with -1) and keys; generative_rows.
    steps: Tensors
    #: learning_rate; strength, momentum, weight_decay, dropout, input_dropout, max_norm.
    rates: Tensors
    walls: dict[str, tuple[tf.Tensor, tf.Tensor]]


def run_epoch(program: Program, moving: Moving, epoch: Epoch) -> tuple[Moving, Tensors]:
    """Returns what moved, and the sum over the steps of each of the objective's terms."""

    def any_length(tensor: tf.Tensor) -> tf.TensorSpec:
        return tf.TensorSpec((None, *tensor.shape[1:]), tensor.dtype)

    specs = tf.nest.map_structure(tf.TensorSpec.from_tensor, (moving, epoch))
    open_ended = tf.nest.map_structure(any_length, {"data": epoch.data, "steps": epoch.steps})
    signature = _Signature((specs[0], specs[1]._replace(**open_ended)))
    result: tuple[Moving, Tensors] = compiled(program, signature)(moving, epoch)
    return result


class _Signature:
    """Nested tensor specs as a cache key."""

    def __init__(self, specs: Any) -> None:
        self.specs = specs
        self._key = repr(specs)

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Signature) and self._key == other._key


# tf.function's own cache never forgets a shape, which would leak through a long grid search.
@lru_cache(maxsize=16)
def compiled(program: Program, signature: _Signature) -> Callable[..., Any]:
    def loop(moving: Moving, epoch: Epoch) -> tuple[Moving, Tensors]:
        def body(index: tf.Tensor, moving: Moving, totals: Tensors) -> tuple[Any, ...]:
            moving, terms = _step(program, moving, epoch, index)
            return index + 1, moving, {name: totals[name] + terms[name] for name in totals}

        # Traced only to learn which terms the objective logs; the graph drops it.
        totals = {name: tf.zeros(()) for name in _loss(program, moving, epoch, 0).terms}
        steps = tf.shape(epoch.steps["rows"])[0]
        _, moving, totals = tf.while_loop(
            lambda index, *_: index < steps, body, (0, moving, totals), parallel_iterations=1
        )
        return moving, totals

    function = tf.function(loop, jit_compile=program.xla, autograph=False)
    concrete: Callable[..., Any] = function.get_concrete_function(*signature.specs)
    return concrete


def _step(
    program: Program, moving: Moving, epoch: Epoch, index: tf.Tensor
) -> tuple[Moving, Tensors]:
    with tf.GradientTape() as tape:
        tape.watch(moving.parameters)
        loss = _loss(program, moving, epoch, index)
    gradients = tape.gradient(loss.surrogate, moving.parameters)

    rates, parameters, velocity = epoch.rates, dict(moving.parameters), dict(moving.velocity)
    for name, gradient in gradients.items():
        if gradient is None:  # visible biases, unless the objective is generative
            continue
        if "weight_decay" in rates and name.endswith(".weights"):
            gradient += rates["weight_decay"] * parameters[name]
        if velocity:
            gradient = velocity[name] = rates["momentum"] * velocity[name] + gradient
        parameters[name] -= rates["learning_rate"] * gradient
        if "max_norm" in rates and name.startswith("rbm.") and name.endswith(".weights"):
            parameters[name] = tf.clip_by_norm(parameters[name], rates["max_norm"], axes=[0])
        if name in epoch.walls:
            parameters[name] = project(parameters[name], *epoch.walls[name])
    return Moving(parameters, velocity, {**moving.chains, **loss.chains}), dict(loss.terms)


def _loss(program: Program, moving: Moving, epoch: Epoch, index: tf.Tensor | int) -> Loss:
    data, rates = epoch.data, epoch.rates
    now = {name: tf.gather(values, index) for name, values in epoch.steps.items()}
    rows, noise = tf.maximum(now["rows"], 0), Noise(now["keys"])
    batch = {name: tf.gather(values, rows) for name, values in data.items()}
    # Every row weighs the same, so a short last batch takes a shorter step.
    shares = tf.cast(now["rows"] >= 0, tf.float32) / rows.shape[0]
    step = Step(
        Network.of(moving.parameters, program.gaussian),
        batch["inputs"],
        shares,
        noise.fork(0),
        labels=batch.get("labels"),
        label_shares=shares * batch["row_weights"] if "row_weights" in batch else shares,
        generative_inputs=(
            tf.gather(data["inputs"], tf.maximum(now["generative_rows"], 0))
            if "generative_rows" in now
            else batch["inputs"]
        ),
        chains=moving.chains,
        sampler=program.sampler,
        strength=rates.get("strength", 0.0),
        dropout=Dropout(noise.fork(1), rates.get("dropout"), rates.get("input_dropout")),
    )
    loss: Loss = import_module(f"beliefbox.objectives.{program.objective}").loss(step)
    return loss
