"""Files of JSON objects, one on each line or all in one array."""

import io
import json
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from beliefbox.core import limits
from beliefbox.core.errors import BeliefboxError
from beliefbox.inputs.reader import CellReader
from beliefbox_pipeline.readers.layout import text_chunks
from beliefbox_pipeline.readers.packing import text_lines, unfenced
from beliefbox_pipeline.readers.typed import Typed, as_written

# An array is parsed whole, and takes some ten times its size in memory.
_LONGEST_ARRAY = 2**28
_FORMS = (
    "The file must have an object for each row, one on each line or all in one array, as pandas "
    'writes with orient="records"'
)


def read_json(path: Path, encoding: str | None, reader: CellReader) -> Typed:
    """It reads the file twice, since a key may first appear in the last row."""
    keys: dict[str, object] = {}
    for _, cells in _objects(path, encoding):
        keys |= cells
        limits.check_limit(path, len(keys), "columns", limits.MAX_COLUMNS)
    names = list(keys)
    if not names:
        raise BeliefboxError(f"{path}: is empty")
    rows = ((row, list(map(cells.get, names))) for row, cells in _objects(path, encoding))
    return names, text_chunks(names, as_written(rows, reader, names))


def _objects(path: Path, encoding: str | None) -> Iterator[tuple[int, dict[str, object]]]:
    for row, value in _values(path, encoding):
        if not isinstance(value, dict):
            raise BeliefboxError(f"{path}, row {row}: is not a JSON object. {_FORMS}")
        if row == 1 and _holds_a_whole_table(value):
            raise BeliefboxError(f"{path}: holds its whole table in one object. {_FORMS}")
        yield row, dict(_flat(value))


def _holds_a_whole_table(row: dict[str, Any]) -> bool:
    """By column, by row number, or in lists, as pandas's other orientations do."""
    parts = list(row.values())
    is_numbered = "0" in row or any("0" in part for part in parts if isinstance(part, dict))
    return all(isinstance(part, dict | list) for part in parts) and (
        is_numbered or isinstance(row.get("data"), list)
    )


def _values(path: Path, encoding: str | None) -> Iterator[tuple[int, object]]:
    """Numbered by line, or by their place in the array."""
    lines = unfenced(text_lines(path, encoding, _LONGEST_ARRAY))
    for row, line in enumerate(lines, start=1):
        if line.lstrip().startswith("["):
            text = io.StringIO()
            for later in chain([line], lines):
                text.write(later)
                limits.check_limit(path, text.tell(), "characters in an array", _LONGEST_ARRAY)
            yield from enumerate(_parsed(path, row, text.getvalue()), start=1)
        elif line.strip():
            yield row, _parsed(path, row, line)


def _parsed(path: Path, row: int, text: str) -> Any:
    try:
        return json.loads(text.rstrip())
    except (ValueError, RecursionError) as error:
        row += getattr(error, "lineno", 1) - 1
        cause = getattr(error, "msg", error)
        raise BeliefboxError(f"{path}, row {row}: cannot be read ({cause}). {_FORMS}") from None


def _flat(fields: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, object]]:
    """The key `b` inside the key `a` is the column `a.b`, as in pandas."""
    for key, value in fields.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key.strip()}.")
        else:
            yield prefix + key.strip(), value
