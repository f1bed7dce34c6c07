"""What a table's columns and labels are, where the settings do not say."""

from collections.abc import Collection
from typing import Any

import pandas as pd

from beliefbox.inputs.kinds import ColumnKinds, column_kinds
from beliefbox.inputs.numerals import looks_like_measurements
from beliefbox_pipeline.datasets.labels import NO_LABEL
from beliefbox_pipeline.tables.typed import as_text
from beliefbox_pipeline.terminal import warn


def guess_columns(
    table: pd.DataFrame, settled: Collection[Any], declared: Collection[str] = ()
) -> ColumnKinds:
    """`declared` are categories by the file's own word, even if their values are digits."""
    kinds = column_kinds(table.drop(columns=[name for name in table if name in settled]))
    for name in kinds.categories:
        if looks_like_measurements(table[name]):
            warn(
                f"column {name!r} mixes numbers with words or units, so it is read as "
                "categories. Clean it if it is a measurement"
            )
    kinds.dates[:] = [name for name in kinds.dates if name not in declared]
    placed = {*settled, *kinds.categories, *kinds.left_out}
    kinds.categories.extend(name for name in declared if name not in placed)
    return kinds


def marks_of_no_label(labels: "pd.Series[Any]") -> list[str]:
    found = set(as_text(labels).unique())
    return [mark for mark in NO_LABEL if mark in found]
