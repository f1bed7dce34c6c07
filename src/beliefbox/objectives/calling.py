"""Calling an objective, so that a fault in a user's own is reported at its file and line."""

import inspect
from collections.abc import Callable
from importlib import import_module
from typing import Any

import tensorflow as tf

from beliefbox.core.errors import BeliefboxError, fault_in
from beliefbox.objectives import Loss, Step


def loss_of(objective: Callable[[Step], Any] | str, step: Step) -> Loss:
    if isinstance(objective, str):
        own: Loss = import_module(f"beliefbox.objectives.{objective}").loss(step)
        return own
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
