"""A user's own table, read as its experiment's data settings say."""

from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from beliefbox.core import limits
from beliefbox.core.data import Array
from beliefbox.core.errors import BeliefboxError
from beliefbox.inputs.splitting import identical_rows
from beliefbox_pipeline.datasets.dataset import Dataset, Rows
from beliefbox_pipeline.study.data_settings import DataSettings
from beliefbox_pipeline.tables.cells import holds_numbers
from beliefbox_pipeline.tables.reading import TableFile, as_text, open_table

_DATE_OF_NUMBERS = r"(?:[0-9]{1,2}[.]){1,2}(?:19|20)[0-9]{2}"
_ADVICE = ". If the column holds categories, name it with --text (`text:` in params.yaml)"


def read_table_dataset(root: Path, settings: DataSettings) -> Dataset:
    file = _open(root / str(settings.file), settings)
    return table_dataset(root, file, file.read_all(), settings)


def table_dataset(
    root: Path, file: TableFile, table: pd.DataFrame, settings: DataSettings
) -> Dataset:
    """The data set of a file whose cells have been read into `table`."""
    roles = [name for name in (settings.label, settings.group, settings.time) if name]
    require_columns(file.path, file.names, [*roles, *settings.text])
    inputs = [name for name in file.names if name not in (*roles, *settings.drop)]
    if not inputs:
        raise BeliefboxError(f"{file.path}: no column is left to learn from")
    rows = _rows(file, table, inputs, settings)
    if settings.test_file is None:
        return Dataset(rows)
    file = _open(root / settings.test_file, settings)
    require_columns(file.path, file.names, [*inputs, *roles])
    test = file.read_all()
    labelled = as_text(test[settings.label]) != ""  # an unlabelled row cannot be scored
    return Dataset(rows, _rows(file, test[labelled], inputs, settings))


def require_columns(path: Path, present: list[str], wanted: list[str]) -> None:
    known = set(present)
    if missing := next((name for name in wanted if name not in known), None):
        near = get_close_matches(missing, present, n=1)
        shown = ", ".join(map(repr, present[:12])) + (", …" if len(present) > 12 else "")
        hint = f"Did you mean {near[0]!r}?" if near else f"It has: {shown}"
        raise BeliefboxError(f"{path}: has no column {missing!r}. {hint}")


def _open(path: Path, settings: DataSettings) -> TableFile:
    return open_table(path, lambda *_: settings.header, settings.sheet, settings.decimal)


def _rows(file: TableFile, table: pd.DataFrame, names: list[str], settings: DataSettings) -> Rows:
    labels = _labels(file.path, table[settings.label])
    # Whatever is not listed as text is numbers, so an edit never changes a kind in silence.
    numbers = file.numbers.read(table, [n for n in names if n not in settings.text], _ADVICE)
    columns = {n: numbers[n] if n in numbers else as_text(table[n]).array for n in names}
    groups = _filled(file.path, table[settings.group]).to_frame() if settings.group else None
    return Rows(
        pd.DataFrame(columns),
        labels,
        groups=None if groups is None else identical_rows(groups),
        times=_times(file, table, settings.time) if settings.time else None,
    )


def _labels(path: Path, cells: "pd.Series[Any]") -> "pd.Categorical[str]":
    text = as_text(cells)
    # pandas writes whole numbers as 1.0 as soon as one row is unlabelled.
    if text.str.fullmatch(r"(?:-?[0-9]+(?:[.,]0)?)?").all():
        text = text.str.replace("[.,]0$", "", regex=True)
    names = sorted(set(text.unique()) - {""})
    if not names:
        raise BeliefboxError(f"{path}: column {cells.name!r} has no labels")
    where = f"{path}, column {cells.name!r}"
    limits.check_limit(where, len(names), "classes", limits.MAX_CLASSES)
    if all(name.isdecimal() for name in names):
        names.sort(key=lambda name: (len(name), name))
    return pd.Categorical(text.mask(text == ""), pd.Index(names))


def _filled(path: Path, cells: "pd.Series[Any]") -> "pd.Series[str]":
    text = as_text(cells)
    if (empty := text == "").any():
        raise BeliefboxError(
            f"{path}, row {empty.idxmax()}, column {cells.name!r}: is empty, so the row has no "
            "side of the split"
        )
    return text


def _times(file: TableFile, table: pd.DataFrame, name: str) -> Array:
    path, text = file.path, _filled(file.path, table[name])
    if holds_numbers(text) and not text.str.fullmatch(_DATE_OF_NUMBERS).all():
        times = file.numbers.read(table, [name])[name]
    else:
        moments = pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce")
        times = (moments - pd.Timestamp(0, tz="UTC")).dt.total_seconds().to_numpy()
    if (unread := np.isnan(times)).any():
        raise BeliefboxError(
            f"{path}, row {text.index[int(unread.argmax())]}, column {name!r}: "
            f"{text.iloc[unread.argmax()][:60]!r} is neither a number nor a date like "
            "2024-01-31 or 2024-01-31 14:30. Other forms can be read in more than one way"
        )
    return times
