"""Reading numbers from cells of text, and naming the cell that is not one."""

import re
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from beliefbox.core.data import Array
from beliefbox.core.errors import BeliefboxError
from beliefbox.inputs.spelling import GAPS

#: Stands in for a workbook's formula that no spreadsheet has calculated.
UNSAVED_FORMULA = "(a formula with no saved value)"
_INFINITE = r"[+\-−]?(?i:inf|infinity|∞)"
_FLAGS = {"true": 1.0, "false": 0.0}
_SPACES = " \u00a0\u202f'’"


def _number(decimal: str, thousands: str) -> str:
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{thousands}{_SPACES}][0-9]{{3}})+)"
    return rf"[+\-−]?(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][+-]?[0-9]+)?"


_NUMBERS = {".": _number(".", ","), ",": _number(",", ".")}
# What someone meant as a number, even if it cannot be read as one: 12%, $5, (3.2), <0.1.
_NUMBERISH = rf"[(<>~$€£¥+\-−{_SPACES}]*[0-9.,][0-9.,{_SPACES}]*(?:[eE][+-]?[0-9]+)?[%$€£¥)\- ]*"
# Dates, versions and network addresses, unless their dots part thousands: 05.01.2024, 10.0.0.1.
_DOTTED = r"[0-9]+(?:\. ?[0-9]+){2,}\.?"


def is_number(cell: str) -> bool:
    return any(re.fullmatch(pattern, cell) for pattern in _NUMBERS.values())


def is_missing(cells: "pd.Series[Any]") -> "pd.Series[bool]":
    return cells.str.lower().isin(GAPS)


def holds_numbers(cells: "pd.Series[Any]") -> bool:
    """Whether a column is one of numbers. A few stray words do not make it one of categories."""
    if pd.api.types.is_numeric_dtype(cells):
        return True
    filled = cells[~is_missing(cells)]
    return 2 * len(words_among(filled)) <= len(filled)


def words_among(filled: "pd.Series[Any]") -> "pd.Series[Any]":
    """The cells that nobody meant as numbers."""
    words = ~filled.str.fullmatch(f"(?:{_NUMBERISH}|{_INFINITE})")
    if (dotted := filled.str.fullmatch(_DOTTED)).any():
        words |= dotted & ~filled.str.fullmatch(_NUMBERS[","])
    return filled[words]


def looks_like_measurements(cells: "pd.Series[Any]") -> bool:
    """Whether a text column has many values that start with a number, such as 12.5 kg."""
    return bool(
        cells[cells.str.match(r"[<>+\-]?[0-9]*[.,]?[0-9]+(?:\s|$|[a-zA-Z%°]+$)")].nunique() > 10
    )


def _holds_flags(cells: "pd.Series[Any]") -> bool:
    first = cells.iloc[0] if len(cells) else None
    return str(first).lower() in _FLAGS and bool(cells.str.lower().isin([*_FLAGS, *GAPS]).all())


class NumberReader:
    """Reads number columns, with one decimal mark for the whole file."""

    def __init__(
        self, path: Path, decimal: str, separator: str = ",", usual: str | None = None
    ) -> None:
        """`usual` is the training table's mark, which reads numbers that could go both ways."""
        self._path, self._decimal = path, decimal
        # Semicolons speak against a decimal point, whatever the training table had.
        self._usual = None if (usual, separator) == (".", ";") else usual
        self._infinite = Counter[str]()
        # 1.250 is a decimal, except in the files of countries that part cells with semicolons.
        self._doubtful = "[.,]" if separator == ";" else ","

    @property
    def decimal(self) -> str | None:
        """The file's mark, once it is known."""
        return None if self._decimal == "auto" else self._decimal

    def settle_mark(self, cells: "pd.Series[Any]") -> str:
        """Fix the mark by these cells, which are indexed by column and row."""
        self._decimal = self._decimal_mark(cells)
        return self._decimal

    def notices(self) -> list[str]:
        return [
            f"{self._path}, column {name!r}: {count:,} cells hold infinity, and are read as gaps"
            for name, count in self._infinite.items()
        ]

    def read(self, table: pd.DataFrame, names: list[str], advice: str = "") -> dict[str, Array]:
        """float64 columns, with NaN for an empty cell. The table's index numbers its rows."""
        table = table.copy(deep=False)
        for name in names:
            if _holds_flags(table[name]):
                table[name] = table[name].str.lower().map(_FLAGS).astype(float)
        text = [name for name in names if not pd.api.types.is_numeric_dtype(table[name])]
        numbers = {
            name: table[name].to_numpy(np.float64, na_value=np.nan)
            for name in set(names) - set(text)
        }
        if text:
            # End to end, as one pass over many cells is far quicker than one for each column.
            cells = pd.concat([table[name] for name in text], keys=text)
            numbers |= dict(
                zip(text, self._parse(cells, advice).reshape(len(text), -1), strict=True)
            )
        for name in names:
            if (infinite := np.isinf(numbers[name])).any():
                self._infinite[name] += int(infinite.sum())
                numbers[name] = np.where(infinite, np.nan, numbers[name])
        return {name: numbers[name] for name in names}

    def _parse(self, cells: "pd.Series[Any]", advice: str) -> Array:
        infinite = cells.str.fullmatch(_INFINITE)
        missing = is_missing(cells) | infinite
        decimal = self._decimal_mark(cells[~missing])
        if (stray := ~(missing | cells.str.fullmatch(_NUMBERS[decimal]))).any():
            place, cell = self._first(cells[stray])
            other = f" with {decimal!r} as the decimal mark" if is_number(cell) else ""
            raise BeliefboxError(
                f"{place}: {cell[:60]!r} is not a number{other}. Correct or empty it{advice}"
            )
        plain = cells.mask(missing, "nan")
        if plain.str.contains(f"[,−{_SPACES}]").any() or decimal == ",":
            thousands = "," if decimal == "." else "."
            plain = plain.str.replace(f"[{thousands}{_SPACES}]", "", regex=True)
            plain = plain.str.replace(",", ".").str.replace("−", "-")
        numbers: Array = plain.astype("float64[pyarrow]").to_numpy(np.float64, na_value=np.nan)
        if (overflowed := np.isinf(numbers)).any():
            raise BeliefboxError(f"{self._first(cells[overflowed])[0]}: is infinite")
        return np.where(infinite, np.inf, numbers)

    def _decimal_mark(self, cells: "pd.Series[Any]") -> str:
        if self._decimal != "auto":
            return self._decimal
        marked = cells[cells.str.contains("[.,]")]
        point, comma = (marked.str.fullmatch(pattern) for pattern in _NUMBERS.values())
        votes = {".": (point & ~comma).sum(), ",": (comma & ~point).sum()}
        if any(votes.values()):
            self._decimal = max(votes, key=votes.__getitem__)
            return self._decimal
        # Only numbers such as 1.234 or 1,234, which read both ways.
        if self._usual and point.any():
            self._decimal = self._usual
            return self._usual
        if (unclear := point & marked.str.contains(self._doubtful)).any():
            place, cell = self._first(marked[unclear])
            raise BeliefboxError(
                f"{place}: the mark in {cell!r} may be a decimal mark or part thousands. "
                "Say which mark is decimal, with --decimal , or --decimal ."
            )
        if point.any():
            self._decimal = "."
        return "."

    def _first(self, cells: "pd.Series[Any]") -> tuple[str, str]:
        first = int(cells.index.get_level_values(1).argmin())
        name, row = cells.index[first]
        return f"{self._path}, row {row}, column {name!r}", cells.iloc[first]
