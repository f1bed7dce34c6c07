"""What each column of a table is: numbers, dates, categories, or an identifier that is left out."""

from typing import Any, NamedTuple

import pandas as pd

from beliefbox.inputs.identifiers import FREE_TEXT, why_identifier
from beliefbox.inputs.numerals import (
    holds_flags,
    holds_numbers,
    is_missing,
    plain_numbers,
    words_among,
)
from beliefbox.inputs.time_cells import has_date_name, written_kind

_FEW_VALUES = 12
# Fewer words than this among numbers are strays, which are errors.
_LEAST_SHARE_OF_WORDS = 0.05


class ColumnKinds(NamedTuple):
    """Every other column holds numbers or durations."""

    categories: list[str]
    #: Each with its reason.
    left_out: dict[str, str]
    dates: list[str]


def column_kinds(table: pd.DataFrame) -> ColumnKinds:
    """The columns have a numeric dtype or hold text, in which "" is a missing value."""
    found, columns = ColumnKinds([], {}, []), dict(table.items())
    plain = plain_numbers(columns)
    for name, cells in columns.items():
        numeric = name in plain or holds_measurements(cells)
        if (not numeric or has_date_name(name)) and (kind := written_kind(cells)):
            found.dates.extend([str(name)] * (kind == "date"))
        elif reason := why_identifier(str(name), cells, numeric):
            found.left_out[str(name)] = reason
        # pandas too takes True and False for numbers only if none is missing.
        elif not (numeric or (holds_flags(cells) and not is_missing(cells).any())):
            found.categories.append(str(name))
    return found


def why_nothing_is_left(left_out: dict[str, str]) -> str:
    """For a table of which no column is an input."""
    if text := [name for name, reason in left_out.items() if reason == FREE_TEXT]:
        return (
            f"has nothing but free text to learn from, in column {text[0]!r}, and Beliefbox does "
            "not read free text. Turn it into numbers first, as scikit-learn's TfidfVectorizer does"
        )
    reasons = [f". {name!r} is left out: {reason}" for name, reason in left_out.items()]
    return "no column is left to learn from" + "".join(reasons[:1])


def holds_measurements(cells: "pd.Series[Any]") -> bool:
    return holds_numbers(cells) and not _mixes_codes_and_words(cells)


def _mixes_codes_and_words(cells: "pd.Series[Any]") -> bool:
    """Whether a column of mostly numbers is not a measurement: 2, 4 and `more`, or tickets."""
    if pd.api.types.is_numeric_dtype(cells):
        return False
    filled = cells[~is_missing(cells)]
    words, least = words_among(filled), max(2, _LEAST_SHARE_OF_WORDS * len(filled))
    if filled.nunique() <= min(_FEW_VALUES, len(filled) / 2):
        bounds = filled.str.startswith(("<", ">"))  # a survey's <5
        return bool((filled.isin(words) | bounds).sum() >= least)
    if len(words) < least:
        return False
    codes = words[words.str.contains("[A-Za-z].*[0-9]")]  # not 12 kg
    whole = filled.drop(words.index).str.fullmatch("[0-9]+").all()
    return bool(whole and 2 * codes.nunique() > len(words))
