"""How numbers are written in text, and whether a column of text holds them."""

import re
from typing import Any

import pandas as pd

from beliefbox.inputs.spelling import MISSING_MARKS

INFINITE = r"[+\-−]?(?i:inf|infinity|∞)"
FLAGS = {"true": 1.0, "false": 0.0}
SPACES = " \u00a0\u202f'’"


def _number(decimal: str, thousands: str) -> str:
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{thousands}{SPACES}][0-9]{{3}})+)"
    return rf"[+\-−]?(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][+-]?[0-9]+)?"


NUMBERS = {".": _number(".", ","), ",": _number(",", ".")}
# What someone meant as a number, even if it cannot be read as one: 12%, $5, (3.2), <0.1.
_NUMBERISH = rf"[(<>~$€£¥+\-−{SPACES}]*[0-9.,][0-9.,{SPACES}]*(?:[eE][+-]?[0-9]+)?[%$€£¥)\- ]*"
# Dates, versions and network addresses, unless their dots part thousands: 05.01.2024, 10.0.0.1.
_DOTTED = r"[0-9]+(?:\. ?[0-9]+){2,}\.?"


def is_number(cell: str) -> bool:
    return any(re.fullmatch(pattern, cell) for pattern in NUMBERS.values())


def is_missing(cells: "pd.Series[Any]") -> "pd.Series[bool]":
    return cells.str.lower().isin(MISSING_MARKS)


def holds_numbers(cells: "pd.Series[Any]") -> bool:
    """Whether a column is one of numbers. A few stray words do not make it one of categories."""
    if pd.api.types.is_numeric_dtype(cells):
        return True
    filled = cells[~is_missing(cells)]
    return 2 * len(words_among(filled)) <= len(filled)


def words_among(filled: "pd.Series[Any]") -> "pd.Series[Any]":
    """The cells that nobody meant as numbers."""
    words = ~filled.str.fullmatch(f"(?:{_NUMBERISH}|{INFINITE})")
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
    if (
        pd.api.types.is_numeric_dtype(cells)
        or not cells[:100].str.lower().isin([*FLAGS, *MISSING_MARKS]).all()
    ):
        return False
    found = set(cells.str.lower().unique()) - set(MISSING_MARKS)
    return bool(found) and found <= set(FLAGS)
