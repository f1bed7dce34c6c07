"""Telling a column's kind from its cells: numbers or categories."""

from typing import Any

import pandas as pd

from beliefbox_pipeline.tables.cells import is_missing, words_among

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
