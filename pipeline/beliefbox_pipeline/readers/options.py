"""What a user may say about how to read a file, in every command that reads one."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal

from typer import Option

from beliefbox.core.errors import BeliefboxError

_RANGE = re.compile(r"\s*([1-9][0-9]{0,8})(?:-([1-9][0-9]{0,8}))?\s*")
_MOST_SKIPPED = 10_000


@dataclass(frozen=True)
class ReadOptions:
    sheet: Annotated[
        str | None, Option(help="The Excel sheet to read, if not the first with a table.")
    ] = None
    decimal: Annotated[
        Literal["auto", ".", ","], Option(help="The decimal mark of numbers in text files.")
    ] = "auto"
    encoding: Annotated[
        str | None, Option(help="A text file's encoding, such as cp1252 or utf-16.")
    ] = None
    skip_rows: Annotated[
        str | None, Option(help="Rows to leave out, by their numbers, such as 2 or 1-3,5.")
    ] = None
    #: If it is None, a row of totals is looked for.
    skip_footer: Annotated[
        int | None, Option(min=0, help="How many rows to leave out at the end of the file.")
    ] = None
    day_first: Annotated[
        bool | None,
        Option("--day-first/--month-first", help="How to read a date such as 01/02/2024."),
    ] = None

    @cached_property
    def skipped_rows(self) -> set[int]:
        numbers: set[int] = set()
        for part in self.skip_rows.split(",") if self.skip_rows else ():
            match = _RANGE.fullmatch(part)
            rows = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
            if not 0 < len(rows) <= _MOST_SKIPPED:
                raise BeliefboxError(
                    f"--skip-rows {self.skip_rows}: should list rows by their numbers from 1, as "
                    f"in 2 or 1-3,5, with at most {_MOST_SKIPPED:,} in a range"
                )
            numbers.update(rows)
        return numbers

    @property
    def skipped(self) -> str:
        """The rows that are left out, in words."""
        numbers = sorted(self.skipped_rows)
        parts = [f"row {number}" for number in numbers]
        if len(numbers) > 3:
            parts = [f"{len(numbers):,} rows from row {numbers[0]} to row {numbers[-1]}"]
        if footer := self.skip_footer:
            parts.append("its last row" if footer == 1 else f"its last {footer:,} rows")
        return " and ".join(parts)
