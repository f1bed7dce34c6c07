"""One way in for every kind of table file."""

import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from beliefbox.core import limits
from beliefbox.core.data import Array, chunks
from beliefbox.core.errors import BeliefboxError
from beliefbox.core.memory import check_memory
from beliefbox_pipeline.tables.cells import NumberReader
from beliefbox_pipeline.tables.layout import HeaderRule, Layout
from beliefbox_pipeline.tables.records import check_unpacked_size, excel_records, text_records

_BATCH_CELLS = 2**20
# A cell is held as text, as a number, and once more while the pieces are joined.
_BYTES_A_CELL = 48
_UNSUPPORTED = (".xls", ".ods", ".numbers", ".zip", ".json", ".npy", ".pkl", ".pickle")


@dataclass(frozen=True)
class TableFile:
    path: Path
    names: list[str]
    #: Frames indexed by row number. A column is numeric, or text with "" for an empty cell.
    chunks: Iterator[pd.DataFrame]
    numbers: NumberReader
    #: How a text file or spreadsheet was laid out.
    layout: Layout | None = None

    def read_all(self) -> pd.DataFrame:
        pieces, rows = [], 0
        for piece in self.chunks:
            pieces.append(piece)
            rows += len(piece)
            _check_size(self.path, rows, len(self.names))
        if not rows:
            raise BeliefboxError(f"{self.path}: has no rows")
        return pd.concat(pieces)


def open_table(
    path: Path,
    has_header: HeaderRule,
    sheet: str | None = None,
    decimal: str = "auto",
    keep_empty: bool = False,
) -> TableFile:
    if not path.is_file():
        raise BeliefboxError(f"{path}: no such file")
    suffix = path.suffix.lower()
    if suffix in (".parquet", ".pq"):
        return TableFile(path, *_parquet(path), NumberReader(path, decimal))
    if suffix == ".npz":
        return TableFile(path, *_npz(path), NumberReader(path, decimal))
    if suffix in _UNSUPPORTED:
        raise BeliefboxError(f"{path}: cannot read {suffix} files. Save it as CSV or .xlsx")
    if excel := suffix in (".xlsx", ".xlsm"):
        decimal = decimal.replace("auto", ".")
        separator, records = ",", excel_records(path, sheet, decimal)
    else:
        separator, records = text_records(path)
    layout = Layout(path, records, has_header, ragged=excel)
    numbers = NumberReader(path, decimal, separator)
    return TableFile(path, layout.names, layout.chunks(keep_empty), numbers, layout)


def as_text(cells: "pd.Series[Any]") -> "pd.Series[str]":
    """A typed column as a CSV file would hold it. A gap turns 1 into 1.0, which this undoes."""
    text = cells.astype("str").where(cells.notna(), "")
    if pd.api.types.is_float_dtype(cells):
        return text.str.removesuffix(".0")
    return text.str.strip()


def _check_size(path: Path, rows: int, columns: int) -> None:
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


def _parquet(path: Path) -> tuple[list[str], Iterator[pd.DataFrame]]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def damaged(error: Exception) -> BeliefboxError:
        return BeliefboxError(f"{path}: damaged, or not a Parquet file ({error})")

    try:
        file = pq.ParquetFile(path)
    except (pa.ArrowException, OSError) as error:
        raise damaged(error) from None
    # pandas stores an unnamed index as a column.
    names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
    limits.check_limit(path, file.metadata.num_rows, "rows", limits.MAX_ROWS)
    limits.check_limit(path, len(names), "columns", limits.MAX_COLUMNS)
    if not names or len({name.strip() for name in names}) < len(names):
        raise BeliefboxError(f"{path}: has no columns, or two of the same name")

    def pieces() -> Iterator[pd.DataFrame]:
        row = 1
        try:
            for batch in file.iter_batches(max(1, _BATCH_CELLS // len(names)), columns=names):
                yield _typed(batch.to_pandas(ignore_metadata=True), row)
                row += len(batch)
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            raise damaged(error) from None

    return [name.strip() for name in names], pieces()


def _npz(path: Path) -> tuple[list[str], Iterator[pd.DataFrame]]:
    """A vector is a column of its own name. A matrix `X` gives columns X_1, X_2 and so on."""
    try:
        check_unpacked_size(path)
        with np.load(path, allow_pickle=False) as stored:
            arrays = {name: _native(np.asarray(stored[name])) for name in stored.files}
    except BeliefboxError:
        raise
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError) as error:
        raise BeliefboxError(f"{path}: not an .npz file of numbers or text ({error})") from None
    lengths = {
        name: len(array) if array.size and array.ndim else 0 for name, array in arrays.items()
    }
    if len(set(lengths.values())) != 1 or 0 in lengths.values():
        raise BeliefboxError(f"{path}: every array needs the same number of rows. Found {lengths}")
    rows, columns = max(lengths.values()), {}
    _check_size(path, rows, sum(array.size // rows for array in arrays.values()))
    for name, array in arrays.items():
        if array.dtype.kind not in "biufUM":
            raise BeliefboxError(f"{path}: array {name!r} holds {array.dtype}, not numbers or text")
        matrix = array.reshape(rows, -1)
        for position, values in enumerate(matrix.T, start=1):
            columns[name if matrix.shape[1] == 1 else f"{name}_{position}"] = values
    table = _typed(pd.DataFrame(columns), 1)
    return list(table.columns), (table.iloc[each] for each in chunks(*table.shape))


def _native(array: Array) -> Array:
    if array.dtype.kind == "S":
        return np.char.decode(array)
    return array.astype(array.dtype.newbyteorder("="), copy=False)
