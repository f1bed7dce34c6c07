"""Reading numbers from cells of text, and naming the cell that is not one."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from beliefbox.core.data import Array
from beliefbox.core.errors import BeliefboxError
from beliefbox.inputs.numerals import (
    FLAGS,
    INFINITE,
    NUMBERS,
    SIGNS,
    SPACES,
    end_to_end,
    holds_flags,
    is_missing,
    is_number,
    without_signs,
)


class CellReader:
    """Reads number columns, with one decimal mark for the whole table."""

    _UNCLEAR_MARK = "Make the column numeric"
    _doubtful = ","

    def __init__(self, source: object, decimal: str = "auto", usual: str | None = None) -> None:
        """`usual` is the training table's mark, which reads numbers that could go both ways."""
        self.source, self._decimal, self._usual = source, decimal, usual

    @property
    def decimal(self) -> str | None:
        """The table's mark, once it is known."""
        return None if self._decimal == "auto" else self._decimal

    def settle_mark(self, cells: "pd.Series[Any]") -> str:
        """Fix the mark by these cells, which are indexed by column and row."""
        self._decimal = self._decimal_mark(cells, without_signs(cells))
        return self._decimal

    def read(
        self,
        table: pd.DataFrame,
        names: list[str],
        advice: str = "",
        constants: Mapping[str, float] = {},
    ) -> dict[str, Array]:
        """float64 columns, with NaN for an empty cell. The table's index numbers its rows.

        In a column of `constants`, a cell that is no number is read as that constant.
        """
        own = {name: table[name] for name in names}
        for name in names:
            if holds_flags(own[name]):
                own[name] = own[name].str.lower().map(FLAGS).astype(float)
        text = [name for name in names if not pd.api.types.is_numeric_dtype(own[name])]
        numbers = {
            name: own[name].to_numpy(np.float64, na_value=np.nan) for name in set(names) - set(text)
        }
        if text:
            # End to end, as one pass over many cells is far quicker than one for each column.
            cells = end_to_end([own[name] for name in text])
            cells.index = pd.MultiIndex.from_product([text, table.index])
            is_ignored = np.repeat([name in constants for name in text], len(table))
            values, stray = (
                e.reshape(len(text), -1) for e in self._parse(cells, is_ignored, advice)
            )
            others = np.array([[constants.get(name, np.nan)] for name in text])
            numbers |= dict(zip(text, np.where(stray, others, values), strict=True))
        return {name: numbers[name] for name in names}

    def _parse(
        self, cells: "pd.Series[Any]", is_ignored: Array, advice: str
    ) -> tuple[Array, Array]:
        """The numbers, and which of the ignored cells hold none."""
        infinite, bare = cells.str.fullmatch(INFINITE), without_signs(cells)
        missing = is_missing(bare) | infinite
        voting = ~(missing | is_ignored)
        decimal = self._decimal_mark(cells[voting], bare[voting])
        stray = ~(missing | bare.str.fullmatch(NUMBERS[decimal]))
        if (refused := stray & voting).any():
            place, cell = first_cell(self.source, cells[refused])
            other = f" with {decimal!r} as the decimal mark" if is_number(cell) else ""
            raise BeliefboxError(
                f"{place}: {cell[:60]!r} is not a number{other}. Correct or empty it{advice}"
            )
        if bare is not cells:
            self._refuse_mixed_signs(cells[voting])
        plain = bare.mask(missing | stray, "nan")
        if plain.str.contains(f"[,−{SPACES}]").any() or decimal == ",":
            thousands = "," if decimal == "." else "."
            plain = plain.str.replace(f"[{thousands}{SPACES}]", "", regex=True)
            plain = plain.str.replace(",", ".").str.replace("−", "-")
        if isinstance(plain.array, pd.arrays.ArrowStringArray):  # Arrow converts far quicker
            plain = plain.astype("Float64")
        numbers: Array = plain.to_numpy(np.float64, na_value=np.nan)
        if (overflowed := np.isinf(numbers) & ~is_ignored).any():
            raise BeliefboxError(f"{first_cell(self.source, cells[overflowed])[0]}: is infinite")
        return np.where(infinite, np.inf, numbers), stray.to_numpy()

    def _refuse_mixed_signs(self, cells: "pd.Series[Any]") -> None:
        signs = cells.str.replace(f"[^{SIGNS}]+", "", regex=True)
        cells, signs = cells[signs != ""], signs[signs != ""]
        if (other := signs != signs.groupby(level=0).transform("first")).any():
            place, cell = first_cell(self.source, cells[other])
            raise BeliefboxError(
                f"{place}: {cell!r} has another sign than the cells above it. Give them one unit"
            )

    def _decimal_mark(self, cells: "pd.Series[Any]", bare: "pd.Series[Any]") -> str:
        if self._decimal != "auto":
            return self._decimal
        is_marked = bare.str.contains("[.,]")
        marked = cells[is_marked]
        point, comma = (bare[is_marked].str.fullmatch(pattern) for pattern in NUMBERS.values())
        votes = {".": (point & ~comma).sum(), ",": (comma & ~point).sum()}
        if any(votes.values()):
            self._decimal = max(votes, key=votes.__getitem__)
            return self._decimal
        # Only numbers such as 1.234 or 1,234, which read both ways.
        if self._usual and point.any():
            self._decimal = self._usual
            return self._usual
        # Whoever puts these signs before an amount parts thousands with a comma.
        unclear = point & marked.str.contains(self._doubtful) & ~marked.str.contains("[$£¥₹].*,")
        if unclear.any():
            place, cell = first_cell(self.source, marked[unclear])
            raise BeliefboxError(
                f"{place}: the mark in {cell!r} may be a decimal mark or part thousands. "
                + self._UNCLEAR_MARK
            )
        if point.any():
            self._decimal = "."
        return "."


def first_cell(source: object, cells: "pd.Series[Any]") -> tuple[str, str]:
    """The place and the text of the topmost of some cells, which are indexed by column and row."""
    first = int(cells.index.get_level_values(1).argmin())
    name, row = cells.index[first]
    return (f"{source}, " if source else "") + f"row {row}, column {name!r}", cells.iloc[first]
