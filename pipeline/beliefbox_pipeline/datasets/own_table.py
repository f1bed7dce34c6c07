"""A user's own table, read as its experiment's data settings say."""

from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from beliefbox.core.data import Array
from beliefbox.core.errors import BeliefboxError
from beliefbox.inputs.identifiers import ADDRESSES, holds_addresses
from beliefbox.inputs.numerals import holds_numbers
from beliefbox.inputs.preprocessing import TableReading
from beliefbox.inputs.spelling import plain_spelling
from beliefbox.inputs.splitting import identical_rows
from beliefbox.study.rows import Dataset, Rows
from beliefbox_pipeline.datasets.guesses import guess_columns, marks_of_no_label
from beliefbox_pipeline.datasets.labels import (
    as_classes,
    known_labels,
    refuse_a_quantity,
    require_a_known_class,
    training_labels,
)
from beliefbox_pipeline.study.data_settings import DataSettings
from beliefbox_pipeline.tables.reading import TableFile, open_table, require_columns
from beliefbox_pipeline.tables.typed import as_text
from beliefbox_pipeline.terminal import warn

_DATE_OF_NUMBERS = r"(?:[0-9]{1,2}[.]){1,2}(?:19|20)[0-9]{2}"
_ADVICE = ". If the column holds categories, name it with --text (`text:` in params.yaml)"


def read_table_dataset(root: Path, settings: DataSettings, guess: bool = False) -> Dataset:
    """With `guess`, columns and labels that the settings do not list are taken as `add` would."""
    path, options = root / str(settings.file), (settings.sheet, settings.decimal, settings.encoding)
    file = open_table(path, lambda *_: settings.header, *options, needed=[str(settings.label)])
    table = file.read_all()
    return table_dataset(root, file, table, _guessed(file, table, settings) if guess else settings)


def _guessed(file: TableFile, table: pd.DataFrame, own: DataSettings) -> DataSettings:
    require_columns(file.path, file.names, [str(own.label)])
    settled = {own.label, own.group, own.time, own.id, *own.text, *own.drop}
    text, left_out = guess_columns(table, settled)
    for name, reason in left_out.items():
        warn(f"{file.path}: column {name!r} is left out: {reason}")
    marks = own.unlabelled or marks_of_no_label(table[own.label])
    found = {"text": own.text + text, "drop": [*own.drop, *left_out], "unlabelled": marks}
    return own.model_copy(update=found)


def table_dataset(
    root: Path, file: TableFile, table: pd.DataFrame, settings: DataSettings
) -> Dataset:
    """The data set of a file whose cells have been read into `table`."""
    roles = [name for name in (settings.label, settings.group, settings.time) if name]
    require_columns(file.path, file.names, [*roles, *settings.text, *filter(None, [settings.id])])
    inputs, notices = _inputs(file, table, settings, roles)
    file.require_saved_values(table, [*inputs, *roles])
    label = str(settings.label)
    if label not in settings.text:
        refuse_a_quantity(file.path, table[label])
    labels = training_labels(file.path, table[label], settings.unlabelled)
    if pd.isna(labels[-1]) and _ends_in_totals(file, table, inputs, settings):
        notices.append(f"{file.path}, row {table.index[-1]}: holds totals, and is left out")
        table, labels = table.iloc[:-1], labels[:-1]
    rows = _rows(file, table, labels, inputs, settings)
    notices += file.notices()
    reading = TableReading.model_validate(
        settings.as_json(include={"label", "sheet", "encoding"}) | {"decimal": file.numbers.decimal}
    )
    rows = replace(rows, reading=reading)
    if settings.test_file is None:
        return Dataset(rows, None, tuple(notices))

    options = (settings.sheet, settings.decimal, settings.encoding, reading, inputs)
    file = open_table(root / settings.test_file, lambda *_: settings.header, *options)
    require_columns(file.path, file.names, [*inputs, *roles])
    test, classes = file.read_all(), list(labels.categories)
    file.require_saved_values(test, [*inputs, *roles])
    names = known_labels(test[label], classes)
    labelled = ~names.isin(["", *settings.unlabelled])  # an unlabelled row cannot be scored
    labels = as_classes(file.path, names[labelled])
    require_a_known_class(file.path, label, list(labels.categories), classes)
    test_rows = _rows(file, test[labelled], labels, inputs, settings)
    return Dataset(rows, test_rows, (*notices, *file.notices()))


def _inputs(
    file: TableFile, table: pd.DataFrame, settings: DataSettings, roles: list[str]
) -> tuple[list[str], list[str]]:
    """The columns to learn from, and a notice for each other that the settings do not drop."""
    unused, known = (
        {*roles, *settings.drop, settings.id},
        {*(settings.columns or file.names), *settings.text},
    )
    candidates = [name for name in file.names if name not in unused]
    personal = [
        name for name in settings.text if name not in unused and holds_addresses(table[name])
    ]
    inputs = [name for name in candidates if name in known and name not in personal]
    if not inputs:
        raise BeliefboxError(f"{file.path}: no column is left to learn from")
    notices = [
        f"{file.path}: column {name!r} is left out: {ADDRESSES}, which a model would store"
        for name in personal
    ]
    return inputs, notices + [
        f"{file.path}: column {name!r} is new since `add`, and is not used. In params.yaml, "
        "list it under `columns` to use it, or under `drop` to hear no more of it"
        for name in candidates
        if name not in known
    ]


def _ends_in_totals(
    file: TableFile, table: pd.DataFrame, inputs: list[str], settings: DataSettings
) -> bool:
    """Whether every number in the last row is its column's sum, with no word to say so."""
    last, text = table.iloc[-1], set(settings.text)
    names = [name for name in inputs if name not in text and last[name] != ""]
    if any(last[name] != "" for name in inputs if name in text):
        return False
    reader, summed = deepcopy(file.numbers), False  # a copy, so that no notice is counted twice
    for name in names:
        try:
            values = reader.read(table[[name]], [name])[name]
        except BeliefboxError:
            return False  # reading all the columns names the cause
        if not np.isnan(values[-1]) and not np.isclose(values[-1], np.nansum(values[:-1]), 1e-3):
            return False
        summed |= bool(abs(values[-1]) > 0 and np.count_nonzero(values[:-1]) > 2)
    return summed


def _rows(
    file: TableFile,
    table: pd.DataFrame,
    labels: "pd.Categorical[str]",
    names: list[str],
    settings: DataSettings,
) -> Rows:
    # Whatever is not listed as text is numbers, so an edit never changes a kind in silence.
    numbers = file.numbers.read(table, [n for n in names if n not in settings.text], _ADVICE)
    columns = {n: numbers[n] if n in numbers else as_text(table[n]).array for n in names}
    groups = (
        _filled(file.path, table[settings.group]).map(plain_spelling).to_frame()
        if settings.group
        else None
    )
    ids: dict[str, Any] = {"row": table.index.to_numpy()}
    if settings.id in table:
        ids["id"] = as_text(table[settings.id]).array
    return Rows(
        pd.DataFrame(columns),
        labels,
        groups=None if groups is None else identical_rows(groups),
        ids=pd.DataFrame(ids),
        left_out=table.drop(columns=[*names, str(settings.label)]).reset_index(drop=True),
        times=_times(file, table, settings.time) if settings.time else None,
    )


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
