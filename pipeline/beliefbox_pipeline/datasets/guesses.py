"""What a table's columns and labels are, where the settings do not say."""

from collections.abc import Collection
from typing import Any

import pandas as pd

from beliefbox.inputs.identifiers import why_identifier
from beliefbox_pipeline.datasets.labels import NO_LABEL
from beliefbox_pipeline.tables.cells import holds_numbers, looks_like_measurements
from beliefbox_pipeline.tables.kinds import mixes_codes_and_words
from beliefbox_pipeline.tables.typed import as_text
from beliefbox_pipeline.terminal import warn


def guess_columns(
    table: pd.DataFrame, settled: Collection[Any]
) -> tuple[list[str], dict[str, str]]:
    """The columns of categories, and those to leave out, each with its reason."""
    text, left_out = [], {}
    for name, cells in table.items():
        if name in settled:
            continue
        numeric = holds_numbers(cells) and not mixes_codes_and_words(cells)
        if reason := why_identifier(str(name), cells, numeric):
            left_out[str(name)] = reason
        elif not numeric:
            text.append(str(name))
            if looks_like_measurements(cells):
                warn(
                    f"column {name!r} mixes numbers with words or units, so it is read as "
                    "categories. Clean it if it is a measurement"
                )
    return text, left_out


def marks_of_no_label(labels: "pd.Series[Any]") -> list[str]:
    found = set(as_text(labels).unique())
    return [mark for mark in NO_LABEL if mark in found]
