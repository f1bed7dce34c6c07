"""Importing TensorFlow without its start-up chatter."""

import os
import threading
from functools import cache
from typing import Any

# Two threads that each saved and restored standard error could leave it silenced for good.
_importing = threading.Lock()


def import_tensorflow() -> Any:
    with _importing:
        return _imported()


@cache
def _imported() -> Any:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # Some of its C++ code logs before it reads that variable.
    standard_error = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), 2)
            import tensorflow
    finally:
        os.dup2(standard_error, 2)
        os.close(standard_error)
    return tensorflow
