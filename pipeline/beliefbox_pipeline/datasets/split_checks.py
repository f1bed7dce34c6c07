"""Stopping before a split that would flatter the scores, and notices about one that would not."""

import numpy as np
import pandas as pd

from beliefbox.core.errors import BeliefboxError
from beliefbox.inputs.spelling import MISSING_MARKS
from beliefbox.inputs.splitting import has_few_patterns, identical_rows
from beliefbox.inputs.unusual import UnusualCounts
from beliefbox.statistics.dependence import Dependence, find_dependence, find_overlap
from beliefbox.study.rows import Dataset, Rows
from beliefbox.study.splits import FittedSplit, TooFewRowsError
from beliefbox_pipeline.datasets.labels import lookalike_notices
from beliefbox_pipeline.workspace.data_settings import DataSettings

_REPEATS = "If the repeats are separate observations, set `identical_rows: apart` under `data`"


def check_split(dataset: Dataset, settings: DataSettings, key: str | None = None) -> None:
    """The message names the options of `add` or, given their `key`, the settings."""
    if settings.independent or not settings.predicted:
        return

    def how(option: str, column: str | None = None) -> str:
        if key:
            return f"set `{option}: {column or 'true'}` under {key} in params.yaml"
        return f"pass --{option}" + (f" {column!r}" if column else "")

    dependence = dependence_within(dataset.rows, settings)
    if dependence and dependence.kind == "sorted":  # it would flatter a like test file too
        dropping = f"move it to `drop` under {key}" if key else how("drop", dependence.column)
        cure = f"{how('time', dependence.column)} if it is a time, or else {dropping}"
        problem = f"{settings.file}: the column {dependence.column!r} may flatter the scores"
    elif dataset.test is None:
        if not dependence:
            return
        cure = how(dependence.kind, dependence.column)
        if dependence.kind == "order":
            options = f"{how('time', 'COLUMN')} or {how('group', 'COLUMN')}"
            cure = f"name a column of dates, row numbers or groups: {options}"
        problem = f"{settings.file}: a random split would flatter the scores"
    elif dependence := _overlap(dataset.rows, dataset.test, settings):
        problem = f"{settings.test_file}: overlaps {settings.file}, which would flatter the scores"
        cure = "remove the overlap from one file"
    else:
        return
    raise BeliefboxError(
        f"{problem}. {dependence.evidence} To measure the error on new rows, {cure}. If the rows "
        f"that you will predict are as close to these, {how('independent')}"
    )


def dependence_within(rows: Rows, settings: DataSettings) -> Dependence | None:
    if settings.group or settings.time or settings.independent or not settings.predicted:
        return None
    labelled = np.flatnonzero(rows.labels.codes >= 0)
    inputs, others = rows.table.iloc[labelled], rows.others.iloc[labelled]
    labels = rows.codes if rows.targets is None else rows.targets
    return find_dependence(inputs, labels[labelled], others, day_first=_day_first(rows))


def _day_first(rows: Rows) -> bool | None:
    return rows.reading.day_first if rows.reading else None


def _overlap(rows: Rows, test: Rows, settings: DataSettings) -> Dependence | None:
    labels = np.concatenate([np.asarray(side.labels, object) for side in (rows, test)])
    codes, is_test = pd.factorize(labels)[0], np.arange(len(labels)) >= len(rows.table)
    kept = codes >= 0
    if rows.targets is not None and test.targets is not None:
        codes = np.concatenate([rows.targets, test.targets])
    inputs = pd.concat([rows.table, test.table])[kept]
    others = pd.concat([rows.others, test.others], join="inner")[kept]
    known = {
        kind: (name, np.concatenate([getattr(rows, kind), getattr(test, kind)])[kept])
        for kind, name in (("groups", settings.group), ("times", settings.time))
        if name
    }
    copies = settings.identical_rows == "together"
    groups, times = known.get("groups"), known.get("times")
    return find_overlap(
        inputs, codes[kept], others, is_test[kept], groups, times, copies, _day_first(rows)
    )


def split_notices(
    dataset: Dataset, settings: DataSettings, split: FittedSplit, test: Rows
) -> list[str]:
    classes = [] if settings.target else list(map(str, split.classes))
    notices = [
        *dataset.notices,
        *_shared_rows(dataset, settings),
        *lookalike_notices(classes, "classes"),
    ]
    for column in split.preprocessing.columns:
        if column.kind == "category":
            notices += lookalike_notices(column.categories, f"categories of {column.name!r}")[:1]
    own_file, expected = settings.test_file, split.preprocessing.with_training_ranges(None)
    unusual = UnusualCounts(expected).count(test.table, numbers=bool(own_file))
    notices += [f"{own_file or 'test rows'}, {notice}" for notice in unusual.notices(0.25)]
    if patterns := _few_patterns(dataset.rows, settings):
        notices.append(
            f"there are only {patterns} distinct rows, and the held-out ones are patterns that "
            f"training never sees. {_REPEATS}"
        )
    notices += [
        f"{name!r} is taken for a class. If it marks a missing label, "
        "list it under `unlabelled` in params.yaml"
        for name in classes
        if name.lower() in MISSING_MARKS
    ]
    sides = {
        "training": set(split.rows.labels[split.sides.training].unique()),
        "validation": set(split.rows.labels[split.sides.validation].unique()),
        "test": set(test.labels.unique()),
    }
    for name in dict.fromkeys([*classes, *sorted(sides["test"])] if classes else ()):
        if empty := [side for side, present in sides.items() if name not in present]:
            effect = "can never be predicted" if "training" in empty else "cannot be scored there"
            notices.append(f"class {name!r} has no {' or '.join(empty)} rows, so it {effect}")
    return notices


def with_origin(error: BeliefboxError, rows: Rows, settings: DataSettings) -> BeliefboxError:
    """An error of splitting, with the file and the column that it is about."""
    cause = str(error)
    if isinstance(error, TooFewRowsError):
        column = settings.group or settings.time
        what = f"values in column {column!r}" if column else "rows"
        remedy = f". {_REPEATS}" if _few_patterns(rows, settings) else ""
        cause = f"too few distinct {what} to {error.purpose}{remedy}"
    return BeliefboxError(f"{settings.file or settings.source}: {cause}")


def _few_patterns(rows: Rows, settings: DataSettings) -> int:
    """Their number, if the split keeps the copies of so few rows together."""
    if settings.group or settings.time or settings.identical_rows == "apart":
        return 0
    if not has_few_patterns(rows.table, rows.groups):
        return 0
    return len(np.unique(identical_rows(rows.table) if rows.groups is None else rows.groups))


def _shared_rows(dataset: Dataset, settings: DataSettings) -> list[str]:
    """What a user's own test file shares with the other rows, even if that flatters no score."""
    rows, test = dataset.rows, dataset.test
    if test is None or not settings.test_file:
        return []
    if test.times is not None and rows.times is not None:
        shared, what = test.times <= rows.times.max(), "are no later than rows in"
    elif test.groups is not None and rows.groups is not None:
        shared, what = np.isin(test.groups, rows.groups), f"share a {settings.group!r} with"
    else:
        shared = np.isin(identical_rows(test.table), identical_rows(rows.table))
        what = "are also in"
    notice = f"{shared.sum():,} rows of {settings.test_file} {what} {settings.file}"
    if settings.source == "images":
        notice = (
            f"{settings.test_file}: {shared.sum():,} of its test images are also training images"
        )
    return [notice] if shared.any() else []
