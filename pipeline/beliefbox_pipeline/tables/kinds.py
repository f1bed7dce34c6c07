"""Telling a column's kind from its cells: numbers, categories or an identifier."""

import re
from typing import Any

import pandas as pd

from beliefbox_pipeline.tables.cells import is_missing, words_among
from beliefbox_pipeline.tables.typed import as_text

_IDENTIFIER_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|serial)$|^(index|key)$)|[a-z]I[Dd]$")
_FEWEST_TO_JUDGE = 20
_FEW_VALUES = 12
# Fewer words than this among numbers are strays, which are errors.
_LEAST_SHARE_OF_WORDS = 0.05


def mixes_codes_and_words(cells: "pd.Series[Any]") -> bool:
    """Whether a column of mostly numbers is not a measurement: 2, 4 and `more`, or tickets."""
    if pd.api.types.is_numeric_dtype(cells):
        return False
    filled = cells[~is_missing(cells)]
    words = words_among(filled)
    if len(words) < max(2, _LEAST_SHARE_OF_WORDS * len(filled)):
        return False
    if filled.nunique() <= min(_FEW_VALUES, len(filled) / 2):
        return True
    codes = words[words.str.contains("[A-Za-z].*[0-9]")]  # not 12 kg
    whole = filled.drop(words.index).str.fullmatch("[0-9]+").all()
    return bool(whole and 2 * codes.nunique() > len(words))


def identifier_like(name: str, cells: "pd.Series[Any]", numeric: bool) -> str | None:
    text = as_text(cells)
    filled = text[~is_missing(text)]
    if len(filled) < _FEWEST_TO_JUDGE or filled.nunique() <= max(len(filled) / 2, _FEWEST_TO_JUDGE):
        return None
    if not numeric:
        return "text that differs from row to row, like an identifier or a date"
    if filled.str.fullmatch("[0-9]{1,18}(?:[.,]0)?").all():
        values = filled.str.replace("[.,]0$", "", regex=True).astype("int64")
        if values.is_unique and values.max() - values.min() < 1.1 * len(values):
            return "it counts the rows, like an identifier"
        if values.is_unique and values.is_monotonic_increasing:
            return "it rises with every row, like an identifier or a time"
        if _IDENTIFIER_NAME.search(name):
            return "its name and its values look like an identifier's"
    return None
