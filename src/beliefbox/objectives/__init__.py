"""Objectives. Each module has `loss(step: Step) -> Loss`, which the training loop descends."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

import tensorflow as tf

from beliefbox.core.errors import BeliefboxError, fault_in
from beliefbox.core.masking import ColumnLayout
from beliefbox.graph.arithmetic import Noise
from beliefbox.graph.network import Dropout, Network


@dataclass(frozen=True)
class Sampler:
    """How an RBM's own samples are drawn."""

    gibbs_steps: int = 1
    persistent: bool = False
    mean_field: bool = False


@dataclass(frozen=True)
class Step:
    """What an objective sees of one minibatch. Every batch has the same number of rows."""

    network: Network
    inputs: tf.Tensor  # (rows, inputs)
    #: Each row's part in a mean over the batch: 1/rows, or 0 for the last batch's padding.
    shares: tf.Tensor
    noise: Noise
    labels: tf.Tensor  # (rows,), or None in pretraining
    #: `shares` times the row weights.
    label_shares: tf.Tensor
    #: The batch for generative terms: `inputs`, or a draw that includes unlabelled rows.
    generative_inputs: tf.Tensor
    #: Hidden states of each RBM's persistent chains, under `rbm.<i>`: (rows, hidden units).
    chains: Mapping[str, tf.Tensor] = field(default_factory=dict)
    sampler: Sampler = Sampler()
    #: This epoch's value of the setting that the method names as its strength, such as ρ or μ.
    strength: tf.Tensor | float = 0.0
    dropout: Dropout | None = None
    #: The share of each label that is spread evenly over the classes.
    label_smoothing: tf.Tensor | None = None
    #: The method's own settings. A float is a tensor, with its value in this epoch.
    settings: Mapping[str, Any] = field(default_factory=dict)
    #: Where the columns lie and the mean share of them to hide, if the phase hides any.
    layout: ColumnLayout | None = None
    mask_rate: tf.Tensor | None = None
    #: In regression, the standard deviation over which a label is spread, in bins.
    label_spread: tf.Tensor | None = None


@dataclass(frozen=True)
class Loss:
    #: A scalar whose gradient is the objective's. Its value may mean nothing.
    surrogate: tf.Tensor
    #: Scalars to log, each a sum over the batch weighted by the shares.
    terms: Mapping[str, tf.Tensor] = field(default_factory=dict)
    #: The chains that moved.
    chains: Mapping[str, tf.Tensor] = field(default_factory=dict)
    #: By layer, the visible and hidden means about which an RBM's gradient was taken.
    centres: Mapping[int, tuple[tf.Tensor, tf.Tensor]] = field(default_factory=dict)


def loss_of(objective: Callable[[Step], Any] | str, step: Step) -> Loss:
    if isinstance(objective, str):
        built_in: Loss = import_module(f"beliefbox.objectives.{objective}").loss(step)
        return built_in
    code = getattr(inspect.unwrap(objective), "__code__", None)
    try:
        loss = objective(step)
    except Exception as error:
        raise fault_in(code.co_filename if code else None, error) from error
    place = f"{code.co_filename}, line {code.co_firstlineno}" if code else repr(objective)
    if not isinstance(loss, Loss):
        raise BeliefboxError(f"{place}: must return a Loss, and returns {type(loss).__name__}")
    for name, value in {"the loss": loss.surrogate, **loss.terms}.items():
        if not (tf.is_tensor(value) and value.shape == () and value.dtype == step.inputs.dtype):
            raise BeliefboxError(
                f"{place}: {name} must be one number, as a tensor of the inputs' dtype. "
                "Sum it over the rows, weighed by step.shares"
            )
    return loss
