"""Finding the table among a file's rows: past any title, under its header, without empty rows."""

from collections import Counter, deque
from collections.abc import Callable, Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pandas as pd

from beliefbox.core import limits
from beliefbox.core.errors import BeliefboxError
from beliefbox_pipeline.tables.cells import holds_numbers, is_number
from beliefbox_pipeline.tables.records import HEAD_ROWS, Record

#: Whether the first row names the columns, judged from that row and those below it.
HeaderRule = Callable[[list[str], list[list[str]]], bool]

_CHUNK_CELLS = 2**18


def position_name(position: int) -> str:
    """The name of a column that has none, counted from 1."""
    return f"column_{position}"


class Layout:
    def __init__(
        self, path: Path, records: Iterator[Record], has_header: HeaderRule, ragged: bool
    ) -> None:
        """`ragged` lets rows end early, as a spreadsheet's do."""
        self._path, self._ragged = path, ragged
        self._empty: deque[int] = deque()
        rows = self._filled(records)
        head = list(islice(rows, HEAD_ROWS))
        if not head:
            raise BeliefboxError(f"{path}: is empty")
        start = _table_start(head)
        if start and _lacks_a_name_for_row_names(
            *(cells for _, cells in head[start - 1 : start + 2])
        ):
            start -= 1
            head[start][1].insert(0, "")
        self._first_row = head[start][0]
        #: The rows above the table.
        self.titles = [number for number, _ in head[:start]]
        first, body = head[start][1], [cells for _, cells in head[start + 1 :]]
        self.has_header = has_header(first, body)
        usual = Counter(map(_used_width, [first, *body]))
        # Separators at the ends of lines make no column, and a cell past the header is an error.
        width = _used_width(first) if self.has_header else max(usual)
        if self.has_header and usual.most_common(1)[0][0] > width:
            width = len(first)  # the last columns have values but no name
        limits.check_limit(path, width, "columns", limits.MAX_COLUMNS)
        given = first[:width] if self.has_header else [""] * width
        self.names = [name or position_name(index) for index, name in enumerate(given, start=1)]
        if twice := [name for name, count in Counter(self.names).items() if count > 1]:
            raise BeliefboxError(
                f"{path}, row {head[start][0]}: two columns are named {twice[0]!r}. Rename one. "
                "If this row holds values, `add` needs --no-header"
            )
        self._rows = chain(head[start + self.has_header :], rows)

    def chunks(self, keep_empty: bool) -> Iterator[pd.DataFrame]:
        """Frames of text, indexed by row number. `keep_empty` keeps rows of empty cells."""
        width, rows = len(self.names), self._body(keep_empty)
        while records := list(islice(rows, max(1, _CHUNK_CELLS // width))):
            cells = np.array([self._fitted(*record) for record in records], object)
            numbers = pd.Index([number for number, _ in records])
            yield pd.DataFrame(cells, numbers, self.names, dtype="str")

    def _filled(self, records: Iterator[Record]) -> Iterator[Record]:
        for number, cells in records:
            stripped = [cell.strip() for cell in cells]
            if any(stripped):
                yield number, stripped
            elif len(cells) > 1 or self._ragged:  # a blank line is no row at all
                self._empty.append(number)

    def _body(self, keep_empty: bool) -> Iterator[Record]:
        for record in self._rows:
            while self._empty and self._empty[0] < record[0]:
                number = self._empty.popleft()
                if keep_empty and number > self._first_row:
                    yield number, [""] * len(self.names)
            yield record

    def _fitted(self, number: int, cells: list[str]) -> list[str]:
        width = len(self.names)
        if len(cells) != width:
            if _used_width(cells) > width or (len(cells) < width and not self._ragged):
                raise BeliefboxError(
                    f"{self._path}, row {number}: has {len(cells)} cells, and the table has "
                    f"{width} columns. Look for a note, a cut line or an unquoted separator"
                )
            cells = cells[:width] + [""] * (width - len(cells))
        if self.has_header and cells == self.names:
            raise BeliefboxError(f"{self._path}, row {number}: repeats the header. Delete it")
        return cells


def names_number_columns(first: list[str], body: list[list[str]]) -> bool | None:
    """Whether the first row has words above the columns of numbers. None if there are none."""
    padded = [(cells + [""] * len(first))[: len(first)] for cells in body]
    columns = pd.DataFrame(padded, dtype="str")
    tops = [
        first[index] for index, (_, cells) in enumerate(columns.items()) if holds_numbers(cells)
    ]
    return not holds_numbers(pd.Series(tops, dtype="str")) if any(tops) else None


def is_numbered(first: list[str]) -> bool:
    """Whether a row is 0, 1, 2…, the names that pandas gives to columns that have none."""
    return len(first) > 2 and first == [str(index) for index in range(len(first))]


def _lacks_a_name_for_row_names(above: list[str], first: list[str], *body: list[str]) -> bool:
    """R writes a header that is one cell short, which is not a title."""
    one_short = len(above) == len(first) - 1 > 1 and all(above)
    return one_short and names_number_columns(first, list(body)) is False


def _used_width(cells: list[str]) -> int:
    return next(index for index in range(len(cells), 0, -1) if cells[index - 1])


def _table_start(head: list[Record]) -> int:
    """The first row that is not a title. A title is shorter than a row, or mostly empty."""
    sizes = [(sum(map(bool, cells)), len(cells), _used_width(cells)) for _, cells in head]
    usual_filled, usual_length, usual_width = np.median(sizes[len(sizes) // 2 :], axis=0)

    def is_data(index: int) -> bool:
        return all(map(is_number, filter(None, head[index][1])))

    starts = (
        index
        for index, (filled, length, width) in enumerate(sizes)
        if (filled >= usual_filled or filled > max(usual_filled / 2, 1) or is_data(index))
        and (length >= usual_length or width >= usual_width)
    )
    return next(starts, 0)  # no shape is usual, and the first row that does not fit is named
