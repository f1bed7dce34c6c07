import ast
import gc
from contextlib import contextmanager

import numpy as np
import pytest

from beliefbox_pipeline.stored.split_files import read_array, write_array
from beliefbox_pipeline.workspace.fingerprints import _meaning


@contextmanager
def every_collection_parses():
    """As another thread may, since a finaliser can let go of the interpreter's lock."""

    def parse(*_):
        ast.parse("0")

    usual = gc.get_threshold()
    gc.callbacks.append(parse)
    gc.set_threshold(1)
    try:
        yield
    finally:
        gc.set_threshold(*usual)
        gc.callbacks.remove(parse)


def test_an_array_is_read_whatever_else_is_parsed_meanwhile(tmp_path):
    write_array(tmp_path / "rows.npy", np.eye(3))
    with every_collection_parses():
        found = read_array(tmp_path / "rows.npy")
    assert found.tolist() == np.eye(3).tolist()


def test_code_is_digested_whatever_else_is_parsed_meanwhile():
    with every_collection_parses():
        found = _meaning(b"rate = [1, 2, 3]  # a comment")
    assert found == _meaning(b"rate = [1, 2, 3]")


def test_garbage_is_collected_again_after_a_failed_read(tmp_path):
    with pytest.raises(FileNotFoundError):
        read_array(tmp_path / "missing.npy")
    assert gc.isenabled()
