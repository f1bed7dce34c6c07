"""MNIST (LeCun, Cortes and Burges), in the IDX format."""

import math
import struct
from pathlib import Path

import numpy as np
import pandas as pd

from beliefbox.core import limits
from beliefbox.core.data import Array
from beliefbox.core.errors import BeliefboxError
from beliefbox.study.rows import Dataset, Rows
from beliefbox_pipeline.datasets.packed import open_gzip

_UNSIGNED_BYTES = b"\0\0\x08"


def read(folder: Path, source: str) -> Dataset:
    return Dataset(_rows(folder, "train"), _rows(folder, "t10k"))


def read_idx(path: Path, dimensions: int) -> Array:
    """A gzipped IDX array of bytes: a magic number, each dimension's size, then the values."""
    with open_gzip(path) as stream:
        magic, sizes = stream.read(4), stream.read(4 * dimensions)
        if magic != _UNSIGNED_BYTES + bytes([dimensions]) or len(sizes) < 4 * dimensions:
            raise BeliefboxError(f"{path}: not an IDX file of bytes in {dimensions} dimensions")
        shape = struct.unpack(f">{dimensions}I", sizes)
        size = math.prod(shape)
        if size == 0:
            raise BeliefboxError(f"{path}: holds no values")
        limits.check_limit(path, shape[0], "rows", limits.MAX_ROWS)
        limits.check_limit(path, size // shape[0], "columns", limits.MAX_COLUMNS)
        limits.check_limit(path, size, "unpacked bytes", limits.MAX_UNPACKED_BYTES)
        # In pieces, so that memory follows what the file holds and not what it promises.
        values = bytearray()
        while len(values) <= size and (piece := stream.read(2**20)):
            values += piece
    if len(values) != size:
        amount = "fewer" if len(values) < size else "more"
        raise BeliefboxError(f"{path}: holds {amount} than the {size:,} values in its header")
    return np.frombuffer(values, np.uint8).reshape(shape)


def _rows(folder: Path, part: str) -> Rows:
    path = folder / f"{part}-images-idx3-ubyte.gz"
    images, labels = read_idx(path, 3), read_idx(folder / f"{part}-labels-idx1-ubyte.gz", 1)
    if len(images) != len(labels):
        raise BeliefboxError(f"{path}: {len(images):,} images, but {len(labels):,} labels")
    names = [f"pixel_{row}_{column}" for row, column in np.ndindex(images.shape[1:])]
    table = pd.DataFrame(images.reshape(len(images), -1), columns=names)
    return Rows(table, pd.Categorical(labels.astype(str)))
