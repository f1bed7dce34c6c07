"""A user's own table, read as its experiment's data settings say."""

from collections.abc import Collection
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
    as_classes,
    known_labels,
    marks_of_no_label,
    refuse_a_quantity,
    require_a_known_class,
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
    return table_dataset(root, file, table, _guessed(file, table, settings) if guess else settings)


def guess_columns(file: TableFile, table: pd.DataFrame, settled: Collection[str | None]) -> Schema:
    """The schema of the columns whose part is not `settled` yet."""
    schema = Schema.infer(table.drop(columns=list(settled), errors="ignore"), file.categories)
    for name in schema.categories:
        if name not in file.categories and looks_like_measurements(table[name]):
            warn(
                f"column {name!r} mixes numbers with words or units, so it is read as "
                "categories. Clean it if it is a measurement"
            )
    return schema


def _guessed(file: TableFile, table: pd.DataFrame, settings: DataSettings) -> DataSettings:
    require_columns(file.path, file.names, settings.roles)
    schema = guess_columns(file, table, settings.listed)
    for name, reason in schema.left_out.items():
        warn(f"{file.path}: column {name!r} is left out: {reason}")
    marks = marks_of_no_label(table[settings.label]) if settings.label else []
    guesses = {
        "text": settings.text + schema.categories,
        "dates": settings.dates + schema.dates,
        "drop": [*settings.drop, *schema.left_out],
        "unlabelled": settings.unlabelled or marks,
    }
    return settings.model_copy(update=guesses)


def table_dataset(
    root: Path, file: TableFile, table: pd.DataFrame, settings: DataSettings
) -> Dataset:
    """The data set of a file whose cells have been read into `table`."""
    roles, label = settings.roles, settings.label
    named = [*roles, *settings.text, *settings.dates, *filter(None, [settings.shown_id])]
    require_columns(file.path, file.names, named)
    inputs, notices = _inputs(file, table, settings, roles)
    file.require_saved_values(table, [*inputs, *roles])
    labels = no_labels(len(table))
    if label:
        if label not in settings.text:
            refuse_a_quantity(file.path, table[label])
        labels, said = training_labels(
            file.path, table[label], settings.unlabelled, label in settings.text
        )
        notices += said
    elif settings.target:
        labels = strata_of(_targets(file, table, settings))
    schema = Schema.listed(table[inputs], settings.text, settings.dates)
    rows = _rows(file, table, labels, schema, settings)
    if rows.targets is not None:
        where = f"{file.path}, column {settings.target!r}"
        notices += [f"{where}: {n}" for n in outlier_notices(rows.targets, table.index.to_numpy())]
    notices += file.notices()
    reading = file.reader.reading(
        label=settings.predicted, sheet=file.sheet, encoding=settings.encoding
    )
    rows = replace(rows, reading=reading)
    if settings.test_file is None:
        return Dataset(rows, None, tuple(notices))

    # Its sheet and its order of day and month are the training table's only if it shows no other.
    options = replace(settings.read_options, sheet=None, day_first=None)
    file = open_table(
        root / settings.test_file, lambda *_: settings.header, options, reading, inputs
    )
    file = file.with_names([*inputs, *settings.listed])
    schema = Schema.of_table(rows.table, reading)
    require_columns(file.path, file.names, [*schema.needed, *roles])
    test, classes = file.read_all(), list(labels.categories)
    file.require_saved_values(test, [*schema.needed, *roles])
    labels = no_labels(len(test))
    if label:
        names = known_labels(test[label], classes)
        labelled = ~names.isin(["", *settings.unlabelled])  # an unlabelled row cannot be scored
        test, labels = test[labelled], as_classes(file.path, names[labelled])
        require_a_known_class(file.path, label, list(labels.categories), classes)
    elif settings.target:
        targets = _targets(file, test, settings)
        known = ~np.isnan(targets)
        test, labels = test[known], strata_of(targets[known])
    test_rows = _rows(file, test, labels, schema, settings)
    return Dataset(rows, test_rows, (*notices, *file.notices()))


def _inputs(
    file: TableFile, table: pd.DataFrame, settings: DataSettings, roles: list[str]
) -> tuple[list[str], list[str]]:
    """The columns to learn from, and a notice for each other that the settings do not drop."""
    # The column that orders the rows is an input too, if it is listed as dates.
    apart = (name for name in roles if name != settings.time or name not in settings.dates)
    unused = {*apart, *settings.drop, settings.id}
    known = {*(settings.columns or file.names), *settings.text, *settings.dates}
    candidates = [name for name in file.names if name not in unused]
    text = (name for name in settings.text if name not in unused)
    personal = dict.fromkeys(name for name in text if holds_addresses(table[name]))
    inputs = [name for name in candidates if name in known and name not in personal]
    if not inputs:
        left_out = Schema.infer(table.drop(columns=roles)).left_out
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
    schema: Schema,
    settings: DataSettings,
) -> Rows:
    inputs = schema.read(table, file.reader, _ADVICE).reset_index(drop=True)
    groups = None
    if settings.group:
        names = _filled(file.path, table[settings.group]).map(plain_spelling)
        groups = identical_rows(names.to_frame())
    ids: dict[str, Any] = {"row": table.index.to_numpy()}
    if settings.shown_id in table:
        ids["id"] = as_text(table[settings.shown_id]).array
    return Rows(
        inputs,
        labels,
        groups=groups,
        ids=pd.DataFrame(ids),
        left_out=table.drop(
            columns=[*schema.names, settings.predicted or ""], errors="ignore"
        ).reset_index(drop=True),
        times=_times(file, table, settings.time) if settings.time else None,
        targets=_targets(file, table, settings) if settings.target else None,
    )


def _targets(file: TableFile, table: pd.DataFrame, settings: DataSettings) -> Array:
    name, advice = str(settings.target), ". If it holds classes, name it with --label"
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
