"""What `beliefbox add` says of the table or the images that it has read."""

from typing import Any

import numpy as np

from beliefbox.inputs.columns import NumberColumn
from beliefbox.study.rows import UNLABELLED, Rows
from beliefbox.study.splits import FittedSplit, Sides, Splitter
from beliefbox_pipeline.readers.reading import TableFile
from beliefbox_pipeline.terminal import say, show_class_table

_NAMES_SHOWN = 8


def file_summary(file: TableFile, read: Rows, data: dict[str, Any]) -> list[str]:
    unlabelled = int((read.codes == UNLABELLED).sum())
    rows = f"{len(read.table):,} rows" + (f" ({unlabelled:,} unlabelled)" if unlabelled else "")
    label = "There is no --label, so the model will learn to predict each column from the others"
    label = next((f"The {k} is {data[k]!r}" for k in ("label", "target") if k in data), label)
    lines = [f"{file.path}: {rows}, {len(file.names):,} columns. {label}."]
    if file.layout and file.layout.titles:
        lines.append(f"Skipped a title, which ends at row {file.layout.titles[-1]}.")
    if "header" in data:
        lines.append("There is no header, so the columns are named column_1, column_2 and so on.")
    if "unlabelled" in data:
        marks = " or ".join(map(repr, data["unlabelled"]))
        lines.append(
            f"A label {marks} marks an unlabelled row. If it is a class, edit `unlabelled`."
        )
    if "identical_rows" in data:
        lines.append(
            "Identical rows are taken for separate observations, and may fall on both sides."
        )
    if "group" in data:
        lines.append(f"Rows with the same {data['group']!r} stay on one side of each split.")
    if "time" in data:
        lines.append(f"The latest rows by {data['time']!r} are held out.")
    return lines


def describe_columns(split: FittedSplit, text: list[str], left_out: dict[str, str]) -> None:
    table, fitted = split.rows.table, split.preprocessing
    numeric = [column for column in fitted.columns if isinstance(column, NumberColumn)]
    numbers = [column for column in numeric if column.time != "date"]
    filling = "" if fitted.indicated else ", filled by the median"
    incomplete = set(table.columns[table.isna().any()])
    kinds = {
        "Numbers": [c.name for c in numbers],
        f"  with missing values{filling}": [c.name for c in numbers if c.name in incomplete],
        "  durations, in seconds": [c.name for c in numbers if c.time],
        "  skewed, so put on a log scale": [c.name for c in numbers if c.knee],
        "  empty or constant, so ignored": [c.name for c in numbers if not c.factor],
        "Dates, with their trend and their place in the day, week and year": [
            c.name for c in numeric if c.time == "date"
        ],
        "Text, with an input for each category": [name for name in text if name in table],
        "  with rare values, which are pooled and not stored": [
            c.name for c in fitted.columns if c.kind == "category" and c.pooled_share
        ],
    }
    for kind, names in kinds.items():
        if names:
            more = ", …" if len(names) > _NAMES_SHOWN else ""
            say(f"{kind} ({len(names)}): {', '.join(map(repr, names[:_NAMES_SHOWN]))}{more}")
    for name, reason in left_out.items():
        say(f"Left out {name!r}: {reason}.")
    ramps = len(fitted.ramps.each) if fitted.ramps else 0
    say(
        f"That makes {fitted.width:,} inputs"
        + (f", of which {ramps:,} are quantile bins." if ramps else ".")
    )


def describe_classes(splitter: Splitter, sides: Sides, metric: str | None) -> None:
    """`metric` is the one that the user asked for, if any."""
    classes, codes = list(splitter.rows.labels.categories), splitter.rows.codes
    counts = [np.bincount(codes[rows], minlength=len(classes)) for rows in sides[:2]]
    tested = splitter.test.labels.value_counts().reindex(classes, fill_value=0)
    rows = list(zip(classes, *counts, tested, strict=True))
    show_class_table(("Class", "Training", "Validation", "Test"), rows)
    if folds := splitter.settings.folds:
        say(f"The test rows are those of {folds} folds together, and the others those of one.")
    if splitter.settings.class_weights == "balanced" and metric:
        say(f"For the metric {metric}, rare classes weigh more in training.")
    elif splitter.settings.class_weights == "balanced":
        say("The classes are imbalanced: the metric is balanced error, and rare ones weigh more.")
