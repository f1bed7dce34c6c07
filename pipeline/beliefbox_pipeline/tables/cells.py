"""Reading numbers from cells of text, and naming the cell that is not one."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from beliefbox.core.data import Array
from beliefbox.core.errors import BeliefboxError
from beliefbox.inputs.numerals import (
    FLAGS,
    INFINITE,
    NUMBERS,
    SPACES,
    holds_flags,
    is_missing,
    is_number,
)

#: Stands in for a workbook's formula that no spreadsheet has calculated.
UNSAVED_FORMULA = "(a formula with no saved value)"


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
            f"{self._path}, column {name!r}: {count:,} cells hold infinity, and are read as missing"
            for name, count in self._infinite.items()
        ]

    def read(self, table: pd.DataFrame, names: list[str], advice: str = "") -> dict[str, Array]:
        """float64 columns, with NaN for an empty cell. The table's index numbers its rows."""
        table = table.copy(deep=False)
        for name in names:
            if holds_flags(table[name]):
                table[name] = table[name].str.lower().map(FLAGS).astype(float)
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
        infinite = cells.str.fullmatch(INFINITE)
        missing = is_missing(cells) | infinite
        decimal = self._decimal_mark(cells[~missing])
        if (stray := ~(missing | cells.str.fullmatch(NUMBERS[decimal]))).any():
            place, cell = self._first(cells[stray])
            other = f" with {decimal!r} as the decimal mark" if is_number(cell) else ""
            raise BeliefboxError(
                f"{place}: {cell[:60]!r} is not a number{other}. Correct or empty it{advice}"
            )
        plain = cells.mask(missing, "nan")
        if plain.str.contains(f"[,−{SPACES}]").any() or decimal == ",":
            thousands = "," if decimal == "." else "."
            plain = plain.str.replace(f"[{thousands}{SPACES}]", "", regex=True)
            plain = plain.str.replace(",", ".").str.replace("−", "-")
        numbers: Array = plain.astype("float64[pyarrow]").to_numpy(np.float64, na_value=np.nan)
        if (overflowed := np.isinf(numbers)).any():
            raise BeliefboxError(f"{self._first(cells[overflowed])[0]}: is infinite")
        return np.where(infinite, np.inf, numbers)

    def _decimal_mark(self, cells: "pd.Series[Any]") -> str:
        if self._decimal != "auto":
            return self._decimal
        marked = cells[cells.str.contains("[.,]")]
        point, comma = (marked.str.fullmatch(pattern) for pattern in NUMBERS.values())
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
