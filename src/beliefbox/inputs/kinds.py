"""What each column of a table is: numbers, categories, or an identifier that is left out."""

from typing import Any, NamedTuple

import pandas as pd

from beliefbox.inputs.identifiers import why_identifier
from beliefbox.inputs.numerals import holds_flags, holds_numbers, is_missing, words_among

_FEW_VALUES = 12
# Fewer words than this among numbers are strays, which are errors.
_LEAST_SHARE_OF_WORDS = 0.05


class ColumnKinds(NamedTuple):
    """Every other column holds numbers."""

    categories: list[str]
    #: Each with its reason.
    left_out: dict[str, str]


def column_kinds(table: pd.DataFrame) -> ColumnKinds:
    """The columns have a numeric dtype or hold text, in which "" is a missing value."""
    found = ColumnKinds([], {})
    for name, cells in table.items():
        numeric = holds_measurements(cells)
        if reason := why_identifier(str(name), cells, numeric):
            found.left_out[str(name)] = reason
        # pandas too takes True and False for numbers only if none is missing.
        elif not (numeric or (holds_flags(cells) and not is_missing(cells).any())):
            found.categories.append(str(name))
    return found


def holds_measurements(cells: "pd.Series[Any]") -> bool:
    return holds_numbers(cells) and not _mixes_codes_and_words(cells)


def _mixes_codes_and_words(cells: "pd.Series[Any]") -> bool:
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
