"""Files whose columns have types of their own, each read by a library."""

import zipfile
import zlib
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
import pandas as pd

from beliefbox.core import limits
from beliefbox.core.data import Array
from beliefbox.core.errors import BeliefboxError
from beliefbox.core.runtime import check_memory
from beliefbox.inputs.reader import CellReader, as_text
from beliefbox_pipeline.readers.layout import chunk_rows, position_name
from beliefbox_pipeline.readers.packing import (
    check_unpacked_size,
    open_bytes,
    seekable,
    table_suffix,
)
from beliefbox_pipeline.readers.records import HEAD_ROWS, Record

#: The columns' names, and the rows in pieces.
Typed = tuple[list[str], Iterator[pd.DataFrame]]

_BATCH_CELLS = 2**20
# A cell is held as text, as a number, and once more while the pieces are joined.
_BYTES_A_CELL = 48


def as_written(
    rows: Iterator[tuple[int, list[Any]]], reader: CellReader, names: Sequence[str] = ()
) -> Iterator[Record]:
    """Cells of text settle the decimal mark, and true numbers are then written with it."""
    head = list(islice(rows, HEAD_ROWS))
    written = {
        (names[place] if names else position_name(place + 1), row): value.strip()
        for row, values in head
        for place, value in enumerate(values)
        if isinstance(value, str)
    }
    decimal = reader.settle_mark(pd.Series(written, dtype="str"))

    def text(value: object) -> str:
        if isinstance(value, float):
            return str(value).replace(".", decimal)
        return "" if value is None else str(value).strip()

    for row, values in chain(head, rows):
        yield row, list(map(text, values))


def check_size(path: Path, rows: int, columns: int) -> None:
    limits.check_limit(path, rows, "rows", limits.MAX_ROWS)
    limits.check_limit(path, columns, "columns", limits.MAX_COLUMNS)
    check_memory(path, rows * columns * _BYTES_A_CELL, "use a part of the table")


def _typed(table: pd.DataFrame, first_row: int) -> pd.DataFrame:
    table.index = pd.RangeIndex(first_row, first_row + len(table))
    return pd.DataFrame(
        {
            str(name).strip(): cells if cells.dtype.kind in "iuf" else as_text(cells)
            for name, cells in table.items()
        }
    )


def read_parquet(path: Path) -> tuple[Typed, Iterator[pd.DataFrame]]:
    """The table, and its pieces again with each column in its own type."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    def damaged(error: Exception) -> BeliefboxError:
        return BeliefboxError(f"{path}: damaged, or not a Parquet file ({error})")

    try:
        file = pq.ParquetFile(seekable(path))
    except (pa.ArrowException, OSError) as error:
        raise damaged(error) from None
    # pandas stores an unnamed index as a column.
    names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
    limits.check_limit(path, file.metadata.num_rows, "rows", limits.MAX_ROWS)
    limits.check_limit(path, len(names), "columns", limits.MAX_COLUMNS)
    if not names or len({name.strip() for name in names}) < len(names):
        raise BeliefboxError(f"{path}: has no columns, or two of the same name")

    size = chunk_rows(_BATCH_CELLS, len(names))

    def stored() -> Iterator[pd.DataFrame]:
        for batch in file.iter_batches(size, columns=names):
            yield batch.to_pandas(ignore_metadata=True, types_mapper=pd.ArrowDtype)

    def pieces() -> Iterator[pd.DataFrame]:
        row = 1
        # A null makes pandas turn integers into floats, which lose the last digits of 64 bits.
        wide = [f.name for f in file.schema_arrow if f.type in (pa.int64(), pa.uint64())]
        try:
            with_nulls = {
                name
                for batch in file.iter_batches(size, columns=wide)
                for name in wide
                if batch[name].null_count
            }
            for batch in file.iter_batches(size, columns=names):
                table = batch.to_pandas(ignore_metadata=True)
                for name in with_nulls.intersection(names):
                    table[name] = batch[name].cast(pa.string()).to_pandas()
                yield _typed(table, row)
                row += len(batch)
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            raise damaged(error) from None

    return ([name.strip() for name in names], pieces()), stored()


def read_libsvm(path: Path, needed: Sequence[str]) -> Typed:
    """Columns feature_<index>, then `label`. A needed feature that no row mentions is 0."""
    from sklearn.datasets import load_svmlight_file

    with open_bytes(path) as stream:
        try:
            # Indices are kept as written, since a guess at their base could differ between files.
            matrix, labels = load_svmlight_file(stream, zero_based=True)
        except (ValueError, OverflowError) as error:
            raise BeliefboxError(f"{path}: cannot be read as libsvm ({error})") from None
    check_size(path, *matrix.shape)
    first = 0 if 0 in matrix.indices else 1
    features = enumerate(matrix[:, first:].toarray().T, start=first)
    absent = {name: np.zeros(len(labels)) for name in needed if name.startswith("feature_")}
    present = {f"feature_{index}": values for index, values in features}
    return _of_arrays(path, absent | present | {"label": labels})


def read_mat(path: Path, needed: Sequence[str]) -> Typed:
    from scipy import sparse
    from scipy.io import matlab

    source, arrays = seekable(path), {}
    try:
        stored = matlab.loadmat(source, squeeze_me=True)
    except (matlab.MatReadError, ValueError, TypeError, IndexError, OSError, zlib.error) as error:
        raise BeliefboxError(f"{path}: damaged, or not a MATLAB file ({error})") from None
    except NotImplementedError:
        raise BeliefboxError(f"{path}: is in MATLAB's format 7.3. Save it with -v7") from None
    for name, value in stored.items():
        if sparse.issparse(value):
            check_size(path, *value.shape)
            arrays[name] = value.toarray()
        elif not name.startswith("__"):
            array = np.asarray(value)
            words = array.dtype == object and all(isinstance(cell, str) for cell in array.flat)
            arrays[name] = array.astype(str) if words else _native(array)
    return _of_arrays(path, _with_rows(arrays, needed))


def read_npz(path: Path, needed: Sequence[str]) -> Typed:
    return _of_arrays(path, _with_rows(read_arrays(path), needed))


def read_arrays(path: Path) -> dict[str, Array]:
    """Those of an .npz file by name, or that of an .npy file."""
    suffix = table_suffix(path)
    try:
        if path.suffix.lower() == ".npy":  # mapped, so that its header cannot claim the memory
            return {path.stem: _native(np.asarray(np.lib.format.open_memmap(path, "r")))}
        check_unpacked_size(path, seekable(path))
        with np.load(seekable(path), allow_pickle=False) as stored:
            return {name: _native(np.asarray(stored[name])) for name in stored.files}
    except BeliefboxError:
        raise
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, TokenError) as error:
        kind = suffix if suffix == ".npz" else ".npy"
        raise BeliefboxError(f"{path}: not an {kind} file of numbers or text ({error})") from None


def _with_rows(arrays: dict[str, Array], needed: Sequence[str]) -> dict[str, Array]:
    """A vector is one row if it stands beside single values, or the model knows it as a matrix."""
    vectors = [name for name, array in arrays.items() if array.ndim]
    is_row = len(vectors) < min(2, len(arrays)) or any(f"{name}_1" in needed for name in vectors)
    if is_row and all(array.ndim < 2 for array in arrays.values()):
        return {name: array.reshape(1, -1) for name, array in arrays.items()}
    return arrays


def _of_arrays(path: Path, arrays: dict[str, Array]) -> Typed:
    """A vector is a column of its own name. A matrix `X` gives columns X_1, X_2 and so on."""
    lengths = {
        name: len(array) if array.size and array.ndim else 0 for name, array in arrays.items()
    }
    if len(set(lengths.values())) != 1 or 0 in lengths.values():
        raise BeliefboxError(f"{path}: every array needs the same number of rows. Found {lengths}")
    rows, columns = max(lengths.values()), {}
    check_size(path, rows, sum(array.size // rows for array in arrays.values()))
    for name, array in arrays.items():
        if array.dtype.kind not in "biufUM":
            raise BeliefboxError(f"{path}: array {name!r} holds {array.dtype}, not numbers or text")
        matrix = array.reshape(rows, -1)
        for position, values in enumerate(matrix.T, start=1):
            columns[name if matrix.shape[1] == 1 else f"{name}_{position}"] = values
    table = _typed(pd.DataFrame(columns), 1)
    size = chunk_rows(_BATCH_CELLS, table.shape[1])
    return list(table.columns), (table.iloc[at : at + size] for at in range(0, rows, size))


def _native(array: Array) -> Array:
    if array.dtype.kind == "S":
        return np.char.decode(array)
    return array.astype(array.dtype.newbyteorder("="), copy=False)


#: By suffix. Each reads its file whole.
ARRAY_READERS = {
    ".npz": read_npz,
    ".mat": read_mat,
    **dict.fromkeys((".libsvm", ".svm", ".svmlight"), read_libsvm),
}
