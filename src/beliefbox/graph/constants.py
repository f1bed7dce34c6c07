"""Values that an objective holds constant on purpose, such as samples."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import tensorflow as tf

_pinned: ContextVar[tuple[list[tf.Tensor], Iterator[tf.Tensor]] | None] = ContextVar(
    "pinned", default=None
)


def held(values: tf.Tensor) -> tf.Tensor:
    """`tf.stop_gradient`, in a form that `check_method` can hold still as it moves the weights."""
    if pinned := _pinned.get():
        seen, earlier = pinned
        seen.append(values := next(earlier, values))
    return tf.stop_gradient(values)


@contextmanager
def pinned_to(earlier: list[tf.Tensor]) -> Iterator[list[tf.Tensor]]:
    """Within it, `held` gives these values in turn. Yields a list of all that it gave."""
    seen: list[tf.Tensor] = []
    token = _pinned.set((seen, iter(earlier)))
    try:
        yield seen
    finally:
        _pinned.reset(token)
