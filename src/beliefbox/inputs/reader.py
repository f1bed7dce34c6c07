"""Reading numbers, dates and durations from cells of text, and naming the cell that is none."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from beliefbox.core.data import Array
from beliefbox.core.errors import BeliefboxError
from beliefbox.inputs.numerals import (
    FLAGS,
    INFINITE,
    NUMBERS,
    SIGNS,
    end_to_end,
    holds_flags,
    is_missing,
    is_number,
    parse_numbers,
    with_plain_digits,
    without_signs,
)
from beliefbox.inputs.preprocessing import TableReading
from beliefbox.inputs.times import (
    TimeKind,
    day_and_month,
    parse_dates,
    parse_durations,
    zone_offsets,
)


class Remedies(NamedTuple):
    """The ends of the reader's messages, which differ between Python and the command line."""

    unclear_mark: str = "Make the column numeric"
    unclear_order: str = ", or use pandas.to_datetime"
    stray_cell: str = ""


@dataclass
class CellReader:
    """Reads one table, perhaps in pieces, with one decimal mark and one order of day and month.

    A table's index numbers its rows, for the messages.
    """

    source: object = None
    #: The training table's, which settles what could be read both ways.
    usual: TableReading = field(default_factory=TableReading)
    #: These two are None until they are given, or a cell shows them.
    decimal: str | None = None
    day_first: bool | None = None
    #: 1.250 is a decimal, except in the files of countries that part cells with semicolons.
    has_semicolons: bool = False
    infinity_is_missing: bool = False
    remedies: Remedies = field(default_factory=Remedies)

    def __post_init__(self) -> None:
        # A time that states its zone is moved to the zone this many minutes ahead of UTC.
        self._utc_offset = self.usual.utc_offset
        self._infinite = Counter[str]()

    def reading(self, **more: str | None) -> TableReading:
        """What the cells have settled so far, and `more` of its fields."""
        settled = {"decimal": self.decimal, "day_first": self.day_first}
        fields = {**settled, "utc_offset": self._utc_offset, "percent_points": True, **more}
        return TableReading.model_validate(fields)

    def notices(self) -> list[str]:
        return [
            f"{self.source}, column {name!r}: {count:,} cells hold infinity, and are read as "
            "missing"
            for name, count in self._infinite.items()
        ]

    def numbers(
        self,
        table: pd.DataFrame,
        names: list[str],
        advice: str = "",
        constants: Mapping[str, float] = {},
    ) -> dict[str, Array]:
        """float64 columns, with NaN for an empty cell.

        In a column of `constants`, a cell that is no number is read as that constant.
        """
        numbers, text = {}, {}
        for name in names:
            cells = table[name]
            if pd.api.types.is_numeric_dtype(cells):
                numbers[name] = cells.to_numpy(np.float64, na_value=np.nan)
            elif holds_flags(cells):
                numbers[name] = cells.str.lower().map(FLAGS).to_numpy(np.float64)
            else:
                text[name] = cells
        if text:
            # End to end, as one pass over many cells is far quicker than one for each column.
            cells = end_to_end(list(text.values()))
            cells.index = pd.MultiIndex.from_product([list(text), table.index])
            instead = np.repeat([constants.get(name, np.nan) for name in text], len(table))
            is_constant = np.repeat([name in constants for name in text], len(table))
            values, is_stray = self._parse(cells, is_constant, advice)
            columns = np.where(is_stray, instead, values).reshape(len(text), -1)
            numbers |= dict(zip(text, columns, strict=True))
        for name in names if self.infinity_is_missing else ():
            is_infinite = np.isinf(numbers[name])
            if is_infinite.any():
                self._infinite[name] += int(is_infinite.sum())
                numbers[name] = np.where(is_infinite, np.nan, numbers[name])
        return numbers

    def times(
        self, table: pd.DataFrame, names: list[str], kind: TimeKind, advice: str = ""
    ) -> dict[str, Array]:
        """Days or seconds, with NaN for an empty cell."""
        if not names:
            return {}
        cells = pd.concat([table[name].astype("str").fillna("") for name in names], keys=names)
        values, is_filled = np.full(len(cells), np.nan), ~is_missing(cells).to_numpy()
        cells = with_plain_digits(cells[is_filled])
        values[is_filled] = self._dates(cells) if kind == "date" else self._durations(cells)
        is_stray = np.isnan(values[is_filled])
        if is_stray.any():
            place, cell = self._first(cells[is_stray])
            like = "2024-01-31 or 2024-01-31 14:30" if kind == "date" else "2:30:00"
            if kind == "date" and self.day_first is not None:
                like += ", nor one with its " + ("day first" if self.day_first else "month first")
            raise self._stray(f"{place}: {cell[:60]!r} is not a {kind} like {like}", advice)
        return dict(zip(names, values.reshape(len(names), -1), strict=True))

    def settle_mark(self, cells: "pd.Series[Any]") -> str:
        """Fix the decimal mark by these cells, which are indexed by column and row."""
        self.decimal = self._decimal_mark(cells, without_signs(cells))
        return self.decimal

    def _parse(
        self, cells: "pd.Series[Any]", is_constant: Array, advice: str
    ) -> tuple[Array, Array]:
        """The numbers, and which cells of the constant columns hold none."""
        is_infinite, bare = cells.str.fullmatch(INFINITE).to_numpy(bool), without_signs(cells)
        is_filled = ~(is_missing(bare).to_numpy() | is_infinite)
        voting = is_filled & ~is_constant
        decimal = self._decimal_mark(cells[voting], bare[voting])
        numbers = parse_numbers(bare, decimal)
        is_stray = is_filled & np.isnan(numbers)
        if (is_stray & voting).any():
            place, cell = self._first(cells[is_stray & voting])
            other = f" with {decimal!r} as the decimal mark" if is_number(cell) else ""
            raise self._stray(f"{place}: {cell[:60]!r} is not a number{other}", advice)
        if bare is not cells:
            self._refuse_mixed_signs(cells[voting])
        overflowed = np.isinf(numbers) & ~is_constant
        if overflowed.any():
            raise BeliefboxError(f"{self._first(cells[overflowed])[0]}: is infinite")
        return np.where(is_infinite, np.inf, numbers), is_stray

    def _refuse_mixed_signs(self, cells: "pd.Series[Any]") -> None:
        signs = cells.str.replace(f"[^{SIGNS}]+", "", regex=True)
        cells, signs = cells[signs != ""], signs[signs != ""]
        if (other := signs != signs.groupby(level=0).transform("first")).any():
            place, cell = self._first(cells[other])
            raise BeliefboxError(
                f"{place}: {cell!r} has another sign than the cells above it. Give them one unit"
            )

    def _decimal_mark(self, cells: "pd.Series[Any]", bare: "pd.Series[Any]") -> str:
        """`bare` are the `cells` without their signs."""
        if self.decimal:
            return self.decimal
        is_marked = bare.str.contains("[.,]")
        marked = cells[is_marked]
        point, comma = (bare[is_marked].str.fullmatch(pattern) for pattern in NUMBERS.values())
        votes = {".": (point & ~comma).sum(), ",": (comma & ~point).sum()}
        if any(votes.values()):
            self.decimal = max(votes, key=votes.__getitem__)
        elif point.any():
            self.decimal = self._mark_of_unclear(marked[point])
        return self.decimal or "."

    def _mark_of_unclear(self, cells: "pd.Series[Any]") -> str:
        """For numbers such as 1.234 or 1,234, which read both ways."""
        # Semicolons speak against a decimal point, whatever the training table had.
        if self.usual.decimal == "," or (self.usual.decimal and not self.has_semicolons):
            return self.usual.decimal
        is_doubtful = cells.str.contains("[.,]" if self.has_semicolons else ",")
        # Whoever puts these signs before an amount parts thousands with a comma.
        is_doubtful &= ~cells.str.contains("[$£¥₹].*,")
        if is_doubtful.any():
            place, cell = self._first(cells[is_doubtful])
            raise BeliefboxError(
                f"{place}: the mark in {cell!r} may be a decimal mark or part thousands. "
                + self.remedies.unclear_mark
            )
        return "."

    def _dates(self, cells: "pd.Series[Any]") -> Array:
        if self.day_first is None:
            self._settle_order(cells)
        codes, distinct = pd.factorize(cells)
        text = pd.Series(distinct, dtype="str")
        days, offsets = parse_dates(text, bool(self.day_first)), zone_offsets(text)
        has_zone = ~np.isnan(offsets)
        if has_zone.any():
            if self._utc_offset is None:  # summer's, so that midnight in winter keeps its day
                self._utc_offset = int(offsets[has_zone].max())
            days[has_zone] += (self._utc_offset - offsets[has_zone]) / 1440
        return np.asarray(days[codes])

    def _settle_order(self, cells: "pd.Series[Any]") -> None:
        first, second = day_and_month(cells)
        if (first > 12).any() or (second > 12).any():
            self.day_first = bool((first > 12).sum() >= (second > 12).sum())
        elif len(first) and self.usual.day_first is not None:
            self.day_first = self.usual.day_first
        elif (first != second).any():
            place, cell = self._first(cells.loc[first.index[first != second]])
            raise BeliefboxError(
                f"{place}: {cell!r} may have its day or its month first, and no other date tells. "
                f"Write the dates like 2024-01-31{self.remedies.unclear_order}"
            )

    def _durations(self, cells: "pd.Series[Any]") -> Array:
        # Beside 1:02:10, 59:30 is minutes and seconds. Alone, it is hours and minutes.
        has_seconds = cells.str.contains(":.*:").groupby(level=0).transform("any")
        if (unclear := has_seconds & cells.str.fullmatch("(?:2[4-9]|[3-5][0-9]):[0-9]+")).any():
            place, cell = self._first(cells[unclear])
            raise BeliefboxError(
                f"{place}: {cell!r} may start with hours or with minutes. Write it like 0:59:30"
            )
        return parse_durations(cells)

    def _stray(self, problem: str, advice: str) -> BeliefboxError:
        return BeliefboxError(f"{problem}. Correct or empty it{advice}{self.remedies.stray_cell}")

    def _first(self, cells: "pd.Series[Any]") -> tuple[str, str]:
        """The place and the text of the topmost of some cells, indexed by column and row."""
        first = int(cells.index.get_level_values(1).argmin())
        name, row = cells.index[first]
        source = f"{self.source}, " if self.source else ""
        return f"{source}row {row}, column {name!r}", cells.iloc[first]


def as_text(cells: "pd.Series[Any]") -> "pd.Series[str]":
    """A column as a CSV file would hold it. It undoes the 1.0 that a null makes of 1."""
    text = cells.astype("str").fillna("")
    return text.str.removesuffix(".0") if pd.api.types.is_float_dtype(cells) else text.str.strip()
