"""A user's own table, read as its experiment's data settings say."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from beliefbox.core.data import Array
from beliefbox.core.errors import BeliefboxError, in_file
from beliefbox.inputs.column_fitting import outlier_notices
from beliefbox.inputs.columns import as_numbers
from beliefbox.inputs.identifiers import ADDRESSES, holds_addresses
from beliefbox.inputs.numerals import holds_numbers, looks_like_measurements
from beliefbox.inputs.reader import as_text
from beliefbox.inputs.schema import Schema, why_nothing_is_left
from beliefbox.inputs.spelling import plain_spelling
from beliefbox.inputs.splitting import identical_rows
from beliefbox.study.rows import Dataset, Rows, no_labels, strata_of
from beliefbox_pipeline.datasets.labels import (
    NO_LABEL,
    labels_to_score,
    refuse_a_quantity,
    training_labels,
)
from beliefbox_pipeline.readers.reading import TableFile, open_table, require_columns
from beliefbox_pipeline.terminal import warn
from beliefbox_pipeline.workspace.data_settings import DataSettings, with_schema_file

_DATE_OF_NUMBERS = r"(?:[0-9]{1,2}[.]){1,2}(?:19|20)[0-9]{2}"
_ADVICE = ". If the column holds categories, name it with --text (`text:` in params.yaml)"


def read_table_dataset(root: Path, settings: DataSettings, guess: bool = False) -> Dataset:
    """With `guess`, columns and labels that the settings do not list are taken as `add` would."""
    settings = with_schema_file(root, settings)
    path, options = root / str(settings.file), settings.read_options
    file = open_table(path, lambda *_: settings.header, options, needed=settings.roles[:1])
    file = file.with_names([*(settings.columns or ()), *settings.listed])
    table = file.read_all()
    if guess:
        lists, left_out = guess_lists(file, table, settings)
        settings = settings.model_copy(update=lists)
        for name, reason in left_out.items():
            warn(f"{file.path}: column {name!r} is left out: {reason}")
    return table_dataset(root, file, table, settings)


def guess_lists(
    file: TableFile, table: pd.DataFrame, settings: DataSettings
) -> tuple[dict[str, list[str]], dict[str, str]]:
    """The settings' lists, completed from the cells, and why each further column is dropped."""
    require_columns(file.path, file.names, settings.roles)
    schema = Schema.infer(table.drop(columns=settings.listed, errors="ignore"), file.categories)
    for name in schema.categories:
        if name not in file.categories and looks_like_measurements(table[name]):
            warn(
                f"column {name!r} mixes numbers with words or units, so it is read as "
                "categories. Clean it if it is a measurement"
            )
    labels = set(as_text(table[settings.label]).unique()) if settings.label else set()
    lists = {
        "text": settings.text + schema.categories,
        "dates": settings.dates + schema.dates,
        "drop": [*settings.drop, *schema.left_out],
        "unlabelled": settings.unlabelled or [mark for mark in NO_LABEL if mark in labels],
    }
    return lists, schema.left_out


def table_dataset(
    root: Path, file: TableFile, table: pd.DataFrame, settings: DataSettings
) -> Dataset:
    """The data set of a file whose cells have been read into `table`."""
    roles, label = settings.roles, settings.label
    named = [*roles, *settings.text, *settings.dates, *filter(None, [settings.shown_id])]
    require_columns(file.path, file.names, named)
    inputs, notices = _inputs(file, table, settings)
    file.require_saved_values(table, [*inputs, *roles])
    labels, targets = no_labels(len(table)), None
    if label:
        as_written = label in settings.text
        if not as_written:
            refuse_a_quantity(file.path, table[label])
        labels, respelt = training_labels(file.path, table[label], settings.unlabelled, as_written)
        notices += respelt
    elif settings.target:
        targets = _targets(file, table, settings.target)
        labels, where = strata_of(targets), f"{file.path}, column {settings.target!r}"
        notices += [f"{where}: {n}" for n in outlier_notices(targets, table.index.to_numpy())]
    schema = Schema.listed(table[inputs], settings.text, settings.dates)
    rows = _rows(file, table, labels, targets, schema, settings)
    reading = file.reader.reading(
        label=settings.predicted, sheet=file.sheet, encoding=settings.encoding
    )
    dataset = Dataset(replace(rows, reading=reading), None, (*notices, *file.notices()))
    return (
        _with_test(dataset, root / settings.test_file, settings) if settings.test_file else dataset
    )


def _with_test(dataset: Dataset, path: Path, settings: DataSettings) -> Dataset:
    training, inputs = dataset.rows, list(dataset.rows.table.columns)
    # Its sheet and its order of day and month are the training table's only if it shows no other.
    options = replace(settings.read_options, sheet=None, day_first=None)
    file = open_table(path, lambda *_: settings.header, options, training.reading, inputs)
    file = file.with_names([*inputs, *settings.listed])
    schema = Schema.of_table(training.table, training.reading)
    require_columns(path, file.names, [*schema.needed, *settings.roles])
    table = file.read_all()
    file.require_saved_values(table, [*schema.needed, *settings.roles])
    labels, targets = no_labels(len(table)), None
    if settings.label:
        known, labels = labels_to_score(path, table[settings.label], training, settings.unlabelled)
        table = table[known]
    elif settings.target:
        targets = _targets(file, table, settings.target)
        known = ~np.isnan(targets)
        table, targets, labels = table[known], targets[known], strata_of(targets[known])
    test = _rows(file, table, labels, targets, schema, settings)
    return Dataset(training, test, (*dataset.notices, *file.notices()))


def _inputs(
    file: TableFile, table: pd.DataFrame, settings: DataSettings
) -> tuple[list[str], list[str]]:
    """The columns to learn from, and a notice for each other that the settings do not drop."""
    # The column that orders the rows is an input too, if it is listed as dates.
    apart = (name for name in settings.roles if name != settings.time or name not in settings.dates)
    unused = {*apart, *settings.drop, settings.id}
    known = {*(settings.columns or file.names), *settings.text, *settings.dates}
    candidates = [name for name in file.names if name not in unused]
    text = (name for name in settings.text if name not in unused)
    personal = dict.fromkeys(name for name in text if holds_addresses(table[name]))
    inputs = [name for name in candidates if name in known and name not in personal]
    if not inputs:
        left_out = Schema.infer(table.drop(columns=settings.roles)).left_out
        raise BeliefboxError(f"{file.path}: {why_nothing_is_left(left_out)}")
    notices = [f"{file.path}: column {name!r} is left out: {ADDRESSES}" for name in personal]
    return inputs, notices + [
        f"{file.path}: column {name!r} is new since `add`, and is not used. In params.yaml, "
        "list it under `columns` to use it, or under `drop` to hear no more of it"
        for name in candidates
        if name not in known
    ]


def _rows(
    file: TableFile,
    table: pd.DataFrame,
    labels: "pd.Categorical[str]",
    targets: Array | None,
    schema: Schema,
    settings: DataSettings,
) -> Rows:
    inputs = schema.read(table, file.reader, _ADVICE).reset_index(drop=True)
    groups = None
    if settings.group:
        names = _filled(file.path, table[settings.group]).map(plain_spelling)
        groups = identical_rows(names.to_frame())
    ids = pd.DataFrame({"row": table.index.to_numpy()})
    if settings.shown_id in table:
        ids["id"] = as_text(table[settings.shown_id]).array
    times = _times(file, table, settings.time) if settings.time else None
    left_out = table.drop(columns=[*schema.names, settings.predicted], errors="ignore")
    left_out = left_out.reset_index(drop=True)
    return Rows(inputs, labels, groups, times, ids=ids, left_out=left_out, targets=targets)


def _targets(file: TableFile, table: pd.DataFrame, name: str) -> Array:
    advice = ". If it holds classes, name it with --label"
    targets = file.reader.numbers(table, [name], advice)[name]
    if len(np.unique(targets[~np.isnan(targets)])) < 2:
        raise BeliefboxError(f"{file.path}, column {name!r}: has no two different numbers to learn")
    with in_file(file.path):
        return as_numbers(pd.Series(targets, name=name))


def _filled(path: Path, cells: "pd.Series[Any]") -> "pd.Series[str]":
    text = as_text(cells)
    empty = text == ""
    if empty.any():
        raise BeliefboxError(
            f"{path}, row {empty.idxmax()}, column {cells.name!r}: is empty, so the row has no "
            "side of the split"
        )
    return text


def _times(file: TableFile, table: pd.DataFrame, name: str) -> Array:
    path, text = file.path, _filled(file.path, table[name])
    if holds_numbers(text) and not text.str.fullmatch(_DATE_OF_NUMBERS).all():
        times = file.reader.numbers(table, [name])[name]
    else:
        times = file.reader.times(table, [name], "date")[name]
    unread = np.isnan(times)
    if unread.any():
        raise BeliefboxError(
            f"{path}, row {text.index[int(unread.argmax())]}, column {name!r}: "
            f"{text.iloc[unread.argmax()][:60]!r} is neither a number nor a date like 2024-01-31"
        )
    return times
