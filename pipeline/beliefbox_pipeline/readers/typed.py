"""The formats that declare their columns: Parquet, arrays, JSON and ARFF."""

import csv
import io
import json
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import chain, islice
from pathlib import Path
from tokenize import TokenError
from typing import Any

import arff
import numpy as np
import pandas as pd

from beliefbox.core import limits
from beliefbox.core.data import Array
from beliefbox.core.errors import BeliefboxError
from beliefbox.core.runtime import check_memory
from beliefbox.inputs.reader import CellReader, as_text
from beliefbox_pipeline.readers.files import (
    check_unpacked_size,
    naming_damage,
    open_bytes,
    seekable,
    table_suffix,
    text_lines,
    unfenced,
)
from beliefbox_pipeline.readers.layout import chunk_rows, position_name, text_chunks
from beliefbox_pipeline.readers.records import HEAD_ROWS, Record

#: The columns' names, and the rows in pieces.
Typed = tuple[list[str], Iterator[pd.DataFrame]]

_BATCH_CELLS = 2**20
# A cell is held as text, as a number, and once more while the pieces are joined.
_BYTES_A_CELL = 48
# An array is parsed whole, and takes some ten times its size in memory.
_LONGEST_ARRAY = 2**28
_JSON_FORMS = (
    "The file must have an object for each row, one on each line or all in one array, as pandas "
    'writes with orient="records"'
)
_ARFF_ATTRIBUTE = re.compile(
    r"""@attribute\s+(?:(['"])(.*?)(?<!\\)\1|([^\s{]+))\s*"""
    r"(?:\{(.*)\}\s*(?:%.*)?$|numeric|real|integer|string|date(?:\s+([^%]+))?)",
    re.IGNORECASE,
)
_DATE_PARTS = {"yyyy": "%Y", "yy": "%y", "MMM": "%b", "MM": "%m", "M": "%m", "dd": "%d", "d": "%d"}
_DATE_PARTS |= {"HH": "%H", "H": "%H", "mm": "%M", "ss": "%S", "SSS": "%f"}
_DATE_PARTS |= {"'": "", '"': "", "\\": ""}  # quotes and escapes
_NOT_PLAIN = re.compile(r"""['"{%]""")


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

    damage = ("damaged, or not a Parquet file", pa.ArrowException, OSError, UnicodeDecodeError)
    with naming_damage(path, *damage):
        file = pq.ParquetFile(seekable(path))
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
        with naming_damage(path, *damage):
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

    return ([name.strip() for name in names], pieces()), stored()


def read_libsvm(path: Path, needed: Sequence[str]) -> Typed:
    """Columns feature_<index>, then `label`. A needed feature that no row mentions is 0."""
    from sklearn.datasets import load_svmlight_file

    fault = "cannot be read as libsvm"
    with open_bytes(path) as stream, naming_damage(path, fault, ValueError, OverflowError):
        # Indices are kept as written, since a guess at their base could differ between files.
        matrix, labels = load_svmlight_file(stream, zero_based=True)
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
    with _stored_arrays(path) as stored:
        arrays = {name: _native(stored[name]) for name in stored}
    return _of_arrays(path, _with_rows(arrays, needed))


def array_names(path: Path) -> list[str]:
    """Those in an .npz file, or one for an .npy file. No array is read."""
    with _stored_arrays(path) as arrays:
        return list(arrays)


def read_array(path: Path, name: str) -> Array:
    with _stored_arrays(path) as arrays:
        return _native(arrays[name])


@contextmanager
def _stored_arrays(path: Path) -> Iterator[Mapping[str, Array]]:
    kind = ".npz" if table_suffix(path) == ".npz" else ".npy"
    errors = (zipfile.BadZipFile, zlib.error, ValueError, EOFError, TokenError)
    with naming_damage(path, f"not an {kind} file of numbers or text", *errors):
        if path.suffix.lower() == ".npy":  # mapped, so that its header cannot claim the memory
            yield {path.stem: np.lib.format.open_memmap(path, "r")}
            return
        source = seekable(path)
        check_unpacked_size(path, source)
        with np.lib.npyio.NpzFile(source, allow_pickle=False) as arrays:  # type: ignore[arg-type]
            yield arrays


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


def _native(values: Any) -> Array:
    array = np.asarray(values)
    if array.dtype.kind == "S":
        return np.char.decode(array)
    return array.astype(array.dtype.newbyteorder("="), copy=False)


#: By suffix. Each reads its file whole.
ARRAY_READERS = {
    ".npz": read_npz,
    ".mat": read_mat,
    **dict.fromkeys((".libsvm", ".svm", ".svmlight"), read_libsvm),
}


def read_json(path: Path, encoding: str | None, reader: CellReader) -> Typed:
    """Objects, one on each line or all in one array.

    It reads the file twice, since a key may first appear in the last row.
    """
    keys: dict[str, object] = {}
    for _, cells in _json_objects(path, encoding):
        keys |= cells
        limits.check_limit(path, len(keys), "columns", limits.MAX_COLUMNS)
    names = list(keys)
    if not names:
        raise BeliefboxError(f"{path}: is empty")
    rows = ((row, list(map(cells.get, names))) for row, cells in _json_objects(path, encoding))
    return names, text_chunks(names, as_written(rows, reader, names))


def _json_objects(path: Path, encoding: str | None) -> Iterator[tuple[int, dict[str, object]]]:
    for row, value in _json_values(path, encoding):
        if not isinstance(value, dict):
            raise BeliefboxError(f"{path}, row {row}: is not a JSON object. {_JSON_FORMS}")
        if row == 1 and _holds_a_whole_table(value):
            raise BeliefboxError(f"{path}: holds its whole table in one object. {_JSON_FORMS}")
        yield row, dict(_flat(value))


def _holds_a_whole_table(row: dict[str, Any]) -> bool:
    """By column, by row number, or in lists, as pandas's other orientations do."""
    parts = list(row.values())
    is_numbered = "0" in row or any("0" in part for part in parts if isinstance(part, dict))
    return all(isinstance(part, dict | list) for part in parts) and (
        is_numbered or isinstance(row.get("data"), list)
    )


def _json_values(path: Path, encoding: str | None) -> Iterator[tuple[int, object]]:
    """Numbered by line, or by their place in the array."""
    lines = unfenced(text_lines(path, encoding, _LONGEST_ARRAY))
    for row, line in enumerate(lines, start=1):
        if line.lstrip().startswith("["):
            text = io.StringIO()
            for later in chain([line], lines):
                text.write(later)
                limits.check_limit(path, text.tell(), "characters in an array", _LONGEST_ARRAY)
            yield from enumerate(_parsed_json(path, row, text.getvalue()), start=1)
        elif line.strip():
            yield row, _parsed_json(path, row, line)


def _parsed_json(path: Path, row: int, text: str) -> Any:
    try:
        return json.loads(text.rstrip())
    except (ValueError, RecursionError) as error:
        row += getattr(error, "lineno", 1) - 1
        cause = getattr(error, "msg", error)
        raise BeliefboxError(
            f"{path}, row {row}: cannot be read ({cause}). {_JSON_FORMS}"
        ) from None


def _flat(fields: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, object]]:
    """The key `b` inside the key `a` is the column `a.b`, as in pandas."""
    for key, value in fields.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key.strip()}.")
        else:
            yield prefix + key.strip(), value


def read_arff(path: Path, lines: Iterable[str]) -> tuple[Typed, list[str]]:
    """The table and its nominal attributes, in Weka's format or in KEEL's, which extends it."""
    decoder = _ArffDecoder()
    with _naming_the_line(path, decoder):
        relation = decoder.decode(map(_standard_arff, lines), return_type=arff.DENSE_GEN)
    names = [name for name, _ in relation["attributes"]]
    limits.check_limit(path, len(names), "columns", limits.MAX_COLUMNS)

    def rows() -> Iterator[tuple[int, list[str]]]:
        with _naming_the_line(path, decoder):
            for row in relation["data"]:
                cells = ["" if cell in (None, "?") else cell.strip() for cell in row]
                for place, form in decoder.dates.items():
                    with suppress(ValueError, re.error):  # it is then read as any file's date is
                        moment = datetime.strptime(cells[place], form)
                        cells[place] = str(moment if "%H" in form else moment.date())
                yield decoder._current_line, cells

    nominal = [name for name, kind in relation["attributes"] if isinstance(kind, list)]
    return (names, text_chunks(names, rows())), nominal


class _ArffDecoder(arff.ArffDecoder):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        #: The declared formats of dates, as `strptime` writes them, by column.
        self.dates: dict[int, str] = {}

    def _decode_relation(self, line: str) -> str:
        return line  # the table's title, which is not used

    def _decode_attribute(self, line: str) -> tuple[str, Any]:
        """Values stay text, since the library refuses dates and rounds long integers."""
        match = _ARFF_ATTRIBUTE.match(line)
        if not match:
            raise arff.BadAttributeType
        _, quoted, bare, values, form = match.groups()
        if form:
            form = re.sub(r"(.)\1*", lambda part: _DATE_PARTS.get(part[0], part[0]), form.strip())
            self.dates[len(self._conversors)] = form
        kind = "STRING" if values is None else arff._parse_values(_standard_arff(values))
        return (bare or quoted).strip(), kind or [""]


def _standard_arff(line: str) -> str:
    """Files part their values with tabs too, and leave values with spaces unquoted."""
    line = line.strip()
    if line.startswith("@"):
        return line
    line = line if "," in line else line.replace("\t", ",")
    if " " not in line or _NOT_PLAIN.search(line):
        return line
    return ",".join(arff.encode_string(cell.strip()) for cell in line.split(","))


@contextmanager
def _naming_the_line(path: Path, decoder: _ArffDecoder) -> Iterator[None]:
    try:
        yield
    except BeliefboxError:
        raise
    except (arff.ArffException, ValueError, csv.Error) as error:
        if isinstance(error, arff.BadLayout) and not decoder._conversors:
            raise BeliefboxError(
                f"{path}: does not start with ARFF's @relation and @attribute lines"
            ) from None
        # The library's `str` fails on a value with a percent sign.
        template = getattr(error, "message", None) or str(error)
        cause = re.sub(r",? (at|in) line %d", "", template).strip(".")[:200]
        place = f"{path}, row {decoder._current_line}"
        raise BeliefboxError(f"{place}: cannot be read as ARFF ({cause})") from None
