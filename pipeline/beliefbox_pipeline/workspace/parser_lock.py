"""Keeps threads apart in Python's parser, which also reads the header of a .npy file.

Before Python 3.11.8, a parse raises SystemError if a garbage collection within it lets another
thread parse (CPython issue 106905).
"""

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_lock = threading.Lock()


@contextmanager
def parser_lock() -> Iterator[None]:
    with _lock:
        was_enabled = gc.isenabled()
        gc.disable()  # the libraries' threads do not take the lock
        try:
            yield
        finally:
            if was_enabled:
                gc.enable()
