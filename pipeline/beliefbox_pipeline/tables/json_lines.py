"""Files with a JSON object on each line."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from beliefbox.core import limits
from beliefbox.core.errors import BeliefboxError
from beliefbox_pipeline.tables.cells import NumberReader
from beliefbox_pipeline.tables.layout import text_chunks
from beliefbox_pipeline.tables.packing import text_lines
from beliefbox_pipeline.tables.typed import Typed, as_written


def read_json_lines(path: Path, encoding: str | None, numbers: NumberReader) -> Typed:
    """It reads the file twice, since a key may first appear on the last line."""
    keys: dict[str, object] = {}
    for _, cells in _objects(path, encoding):
        keys |= cells
        limits.check_limit(path, len(keys), "columns", limits.MAX_COLUMNS)
    if not (names := list(keys)):
        raise BeliefboxError(f"{path}: is empty")
    rows = ((row, list(map(cells.get, names))) for row, cells in _objects(path, encoding))
    return names, text_chunks(names, as_written(rows, numbers, names))


def _objects(path: Path, encoding: str | None) -> Iterator[tuple[int, dict[str, object]]]:
    for row, line in enumerate(text_lines(path, encoding), start=1):
        if not line.strip():
            continue
        try:
            if not isinstance(found := json.loads(line), dict):
                raise ValueError("it does not start with {")
            cells = dict(_flat(found))
        except (ValueError, RecursionError) as error:
            raise BeliefboxError(
                f"{path}, row {row}: is not a JSON object ({getattr(error, 'msg', error)}). "
                "Each line must hold one whole row"
            ) from None
        yield row, cells


def _flat(found: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, object]]:
    """The key `b` inside the key `a` is the column `a.b`, as in pandas."""
    for key, value in found.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key.strip()}.")
        else:
            yield prefix + key.strip(), value
