"""How numbers are written in text, and whether a column of text holds them."""

import re
from collections.abc import Mapping
from itertools import compress, islice
from typing import Any

import numpy as np
import pandas as pd

from beliefbox.core.data import Array
from beliefbox.inputs.spelling import MISSING_MARKS

INFINITE = r"[+\-−]?(?i:inf|infinity|∞)"
FLAGS = {"true": 1.0, "false": 0.0}
SPACES = " \u00a0\u202f'’"
SIGNS = "%$€£¥₹₩₽₺₪"
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
SPACED_SIGN = f"[{SPACES}]*[{SIGNS}][{SPACES}]*"


def _number(decimal: str, thousands: str) -> str:
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{thousands}{SPACES}][0-9]{{3}})+)"
    return rf"[+\-−]?(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][+-]?[0-9]+)?"


NUMBERS = {".": _number(".", ","), ",": _number(",", ".")}
# What someone meant as a number, even if it cannot be read as one, such as <0.1.
_NUMBERISH = rf"[(<>~{SIGNS}+\-−{SPACES}]*[0-9.,][0-9.,{SPACES}]*(?:[eE][+-]?[0-9]+)?[{SIGNS})\- ]*"
# Dates, versions and network addresses, unless their dots part thousands: 05.01.2024, 10.0.0.1.
_DOTTED = r"[0-9]+(?:\. ?[0-9]+){2,}\.?"
# Up to this many rows, a call of pandas takes longer than its work on one column.
_SHORT_COLUMN = 10_000
_FEW_VALUES = 12
# Fewer words than this among numbers are strays, which are errors.
_LEAST_SHARE_OF_WORDS = 0.05
_TEXT = pd.api.types.pandas_dtype("str")


def is_number(cell: str) -> bool:
    return any(re.fullmatch(pattern, cell.translate(_FULL_WIDTH)) for pattern in NUMBERS.values())


def with_plain_digits(cells: "pd.Series[Any]") -> "pd.Series[Any]":
    """East Asian keyboards type full-width digits and marks."""
    return (
        cells.str.translate(_FULL_WIDTH) if cells.str.contains("[\uff10-\uff19]").any() else cells
    )


def without_signs(cells: "pd.Series[Any]") -> "pd.Series[Any]":
    """$5 becomes 5, 12% becomes 12, and an accountant's (3.2) or 3.2- becomes -3.2."""
    cells = with_plain_digits(cells)
    if not cells.str.contains(f"[({SIGNS}]|[0-9]-$").any():
        return cells
    bare = cells.str.replace(rf"^([(+\-−]?){SPACED_SIGN}(.)", r"\1\2", regex=True)
    bare = bare.str.replace(rf"([0-9)]){SPACED_SIGN}(\)?)$", r"\1\2", regex=True)
    return bare.str.replace(r"^\(([0-9.,].*)\)$", r"\1-", regex=True).str.replace(
        r"^([0-9.,].*)-$", r"-\1", regex=True
    )


def parse_numbers(cells: "pd.Series[Any]", decimal: str) -> Array:
    """float64, with NaN for a cell that is no number with this decimal mark."""
    bare = without_signs(cells)
    plain = bare.where(bare.str.fullmatch(NUMBERS[decimal]), "nan")
    if decimal == "," or plain.str.contains(f"[,−{SPACES}]").any():
        thousands = "," if decimal == "." else "."
        plain = plain.str.replace(f"[{thousands}{SPACES}]", "", regex=True)
        plain = plain.str.replace(",", ".").str.replace("−", "-")
    if isinstance(plain.array, pd.arrays.ArrowStringArray):  # Arrow converts far quicker
        plain = plain.astype("Float64")
    return plain.to_numpy(np.float64, na_value=np.nan)


def is_missing(cells: "pd.Series[Any]") -> "pd.Series[bool]":
    return cells.str.lower().isin(MISSING_MARKS)


def holds_numbers(cells: "pd.Series[Any]") -> bool:
    """Whether a column is one of numbers. A few stray words do not make it one of categories."""
    if pd.api.types.is_numeric_dtype(cells):
        return True
    filled = cells[~is_missing(cells)]
    return 2 * len(words_among(filled)) <= len(filled)


def holds_measurements(cells: "pd.Series[Any]") -> bool:
    """Whether its numbers are quantities, and not categories or codes among words."""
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


def end_to_end(columns: list["pd.Series[Any]"]) -> "pd.Series[Any]":
    """Columns of one text dtype, joined. For thousands, it is far quicker than `pd.concat`."""
    arrays: list[Any] = [cells.array for cells in columns]
    joined = type(arrays[0])._concat_same_type(arrays)
    # Taking makes one piece of them. Arrow compiles a pattern again for each piece.
    return pd.Series(joined.take(np.arange(len(joined))))


def plain_numbers(columns: Mapping[str, "pd.Series[Any]"]) -> set[str]:
    """The columns of text that hold nothing but numbers, found in one pass over a wide table."""
    names = [name for name, cells in columns.items() if cells.dtype == _TEXT]
    if not names or len(columns[names[0]]) > _SHORT_COLUMN:
        return set()
    cells = end_to_end([columns[name] for name in names])
    numbers = cells.str.fullmatch(r"-?[0-9]+(?:[.,][0-9]+)?(?:[eE][+-]?[0-9]+)?", na=False)
    is_a_number, fitting = (
        mask.to_numpy(bool).reshape(len(names), -1)
        for mask in (numbers, numbers | is_missing(cells))
    )
    return set(compress(names, np.any(is_a_number, axis=1) & np.all(fitting, axis=1)))


def words_among(filled: "pd.Series[Any]") -> "pd.Series[Any]":
    """The cells that nobody meant as numbers."""
    words = ~with_plain_digits(filled).str.fullmatch(f"(?:{_NUMBERISH}|{INFINITE})")
    if (dotted := filled.str.fullmatch(_DOTTED)).any():
        words |= dotted & ~filled.str.fullmatch(NUMBERS[","])
    return filled[words]


def looks_like_measurements(cells: "pd.Series[Any]") -> bool:
    """Whether a text column has many values that start with a number, such as 12.5 kg."""
    return bool(
        cells[cells.str.match(r"[<>+\-]?[0-9]*[.,]?[0-9]+(?:\s|$|[a-zA-Z%°]+$)")].nunique() > 10
    )


def holds_flags(cells: "pd.Series[Any]") -> bool:
    """Whether a column of text holds only True, False and missing values."""
    first = (str(cell).lower() for cell in islice(cells.array, 100))
    if pd.api.types.is_numeric_dtype(cells) or not all(
        cell in FLAGS or cell in MISSING_MARKS for cell in first
    ):
        return False
    values = set(cells.str.lower().unique()) - set(MISSING_MARKS)
    return bool(values) and values <= set(FLAGS)
