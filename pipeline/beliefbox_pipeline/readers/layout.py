"""Finding the table among a file's rows: under its header, without titles, units or totals."""

import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, zip_longest
from pathlib import Path
from statistics import mode

import numpy as np
import pandas as pd

from beliefbox.core import limits
from beliefbox.core.data import Array
from beliefbox.core.errors import BeliefboxError
from beliefbox.inputs.numerals import (
    NUMBERS,
    holds_numbers,
    is_missing,
    is_number,
    parse_numbers,
    words_among,
)
from beliefbox.inputs.spelling import MISSING_MARKS
from beliefbox_pipeline.readers.records import HEAD_ROWS, Record

#: Whether the first row names the columns, judged from that row and those below it.
HeaderRule = Callable[[list[str], list[list[str]]], bool]

SKIP_ADVICE = ". If the row is no data, leave it out with --skip-rows or --skip-footer"

_CHUNK_CELLS = 2**18
_WIDE = 4096
_COLUMNS_TO_JUDGE = 128
# A word that is not listed may stand for a failed reading, as `err` and `low` do.
_UNIT = re.compile(
    r"(?:[GMkhdcmµμun]?(?:m|g|s|[lL]|t|V|A|Wh?|Hz|Pa|N|Nm|J|K|B|b|mol|bar|cal|Ω|[oO]hm)"
    r"|(?i:kg|mmhg|deg ?[cf]?|count|h|hrs?|min|sec|yrs?|d|in|ft|mi|lbs?|oz|ha|psi|[rbp]pm|[mk]ph"
    r"|db|usd|eur|gbp|pcs|c|f|years|months|days|hours|minutes|seconds))[23²³]?"
    r"|[^\d#]*[%°/$€£][^\d]*[23]?|1/\D.*|\(\D.{0,11}\)|\[.{1,12}\]"
)
_TOTAL = re.compile(
    r"(?i)(grand |overall )?(totals?|totale|totaal|sum|summe|somme|gesamt)( ?\(.*\))? ?:?"
)
# A spreadsheet adds up more digits than it shows.
_ROUNDING = 1e-3


def position_name(position: int) -> str:
    """The name of a column that has none, counted from 1."""
    return f"column_{position}"


def chunk_rows(cells: int, columns: int) -> int:
    """Each column of each chunk costs time, so a wide table's chunks hold more than `cells`."""
    return max(1, cells // min(columns, _WIDE))


def text_chunks(names: list[str], rows: Iterator[Record]) -> Iterator[pd.DataFrame]:
    """Frames of text, indexed by row number."""
    while records := list(islice(rows, chunk_rows(_CHUNK_CELLS, len(names)))):
        cells = np.array([cells for _, cells in records], object)
        yield pd.DataFrame(cells, pd.Index([number for number, _ in records]), names, dtype="str")


class Layout:
    def __init__(
        self,
        path: Path,
        records: Callable[[], Iterator[Record]],
        has_header: HeaderRule,
        ragged: bool,
        find_totals: bool,
    ) -> None:
        """`records` reads the file from its start. `ragged` lets rows end early, as in a sheet."""
        self._path, self._records, self._ragged = path, records, ragged
        self.notices: list[str] = []
        #: Empty rows that are yet to be passed, each with its number of cells.
        self._empty: deque[tuple[int, int]] = deque()
        rows = self._filled(records())
        head = list(islice(rows, HEAD_ROWS))
        if not head:
            raise BeliefboxError(f"{path}: is empty")
        widest = max(_used_width(cells) for _, cells in head)
        limits.check_limit(path, widest, "columns", limits.MAX_COLUMNS)
        start, self.has_header = _first_row(head, has_header, ragged)
        first, *body = (cells for _, cells in head[start:])
        #: The rows above the table.
        self.titles = [number for number, _ in head[:start]]
        # Empty rows above this one are a margin.
        self._top = head[start][0] if self.has_header or self.titles or ragged else 0
        self._header = first[: _used_width(first)] if self.has_header else None
        self._width = _width([first, *body], self.has_header, ragged)
        limits.check_limit(path, self._width, "columns", limits.MAX_COLUMNS)
        given = first[: self._width] if self.has_header else [""] * self._width
        names = [name or position_name(place) for place, name in enumerate(given, start=1)]
        # A sheet's table may start some columns in. A text file's empty column is one of its own.
        self._margin = min(map(_margin, [first, *body])) if ragged and self.has_header else 0
        self.names = self._numbered(names)[self._margin :]
        below = head[start + self.has_header :]
        if self.has_header and len(below) > 1 and _holds_units(_some_columns(body[0], body[1:])):
            number, cells = below.pop(0)
            units = ", ".join(filter(None, cells))[:60]
            self.notices.append(f"{path}, row {number}: is taken for units ({units}), and left out")
        rows = chain(below, rows)
        self._rows = self._without_totals(rows) if find_totals else rows

    def chunks(self, keep_empty: bool) -> Iterator[pd.DataFrame]:
        """`keep_empty` keeps rows of empty cells."""
        rows = (
            (number, self._fitted(number, cells)[self._margin :])
            for number, cells in self._body(keep_empty)
        )
        return text_chunks(self.names, rows)

    def _filled(self, records: Iterator[Record]) -> Iterator[Record]:
        for number, cells in records:
            stripped = [cell.strip() for cell in cells]
            if any(stripped):
                yield number, stripped
            else:
                self._empty.append((number, len(cells)))

    def _numbered(self, names: list[str]) -> list[str]:
        """A repeated name becomes name.1, name.2 and so on, as in pandas."""
        taken, repeats, numbered = set(names), Counter[str](), []
        for name in names:
            unique = name
            while repeats[name] and unique in taken:
                unique = f"{name}.{repeats[name]}"
                repeats[name] += unique in taken
            if unique != name:
                self.notices.append(f"{self._path}: another column {name!r} is read as {unique!r}")
            repeats[name] += 1
            taken.add(unique)
            numbered.append(unique)
        return numbered

    def _without_totals(self, rows: Iterator[Record]) -> Iterator[Record]:
        last = next(rows, None)
        if last is None:
            return
        first, above = last[0], deque[list[str]](maxlen=HEAD_ROWS)
        for row in rows:
            yield last
            above.append(last[1])
            last = row
        step = len(last[1]) // _COLUMNS_TO_JUDGE + 1
        sample = [cells[::step] for cells in above]
        is_doubtful = above and _may_be_totals(last[1][::step], sample)
        if not (is_doubtful and self._holds_totals(first, *last)):
            yield last

    def _holds_totals(self, first: int, number: int, cells: list[str]) -> bool:
        """It reads the rows from `first` again, as few files need their columns added up."""
        above = ([*map(str.strip, row)] for at, row in self._records() if first <= at < number)
        sums, others = _count_sums(cells, above)
        place, word = f"{self._path}, row {number}", _word_for_totals(cells)
        # Without the word, a single sum may be chance.
        if not others and sums >= (1 if word else 2):
            self.notices.append(f"{place}: holds totals, and is left out")
            return True
        if word and sums:
            raise BeliefboxError(
                f"{place}: says {word!r}, and only some of its numbers are their columns' sums. "
                "Pass --skip-footer 1 to leave it out, or --skip-footer 0 to read it as data"
            )
        if word:
            self.notices.append(
                f"{place}: says {word!r}, but does not hold its columns' sums, so it is read as "
                "data. To leave it out, pass --skip-footer 1"
            )
        return False

    def _body(self, keep_empty: bool) -> Iterator[Record]:
        width = self._width
        for record in self._rows:
            while self._empty and self._empty[0][0] < record[0]:
                number, cells = self._empty.popleft()
                # A blank line is no row at all, unless there is only one cell to leave empty.
                if keep_empty and number > self._top and (cells > 1 or self._ragged or width == 1):
                    yield number, [""] * width
            yield record
        # Spreadsheets leave empty rows below a table, but nothing writes "" by accident.
        if keep_empty and width == 1 and not self._ragged:
            yield from ((number, [""]) for number, cells in self._empty if cells == 1)

    def _fitted(self, number: int, cells: list[str]) -> list[str]:
        width = self._width
        if len(cells) != width:
            if _used_width(cells) > width or (len(cells) < width and not self._ragged):
                raise BeliefboxError(
                    f"{self._path}, row {number}: has {len(cells)} cells, and the table has "
                    f"{width} columns. Look for a cut line or an unquoted separator{SKIP_ADVICE}"
                )
            cells = cells[:width] + [""] * (width - len(cells))
        if cells == self._header:
            raise BeliefboxError(f"{self._path}, row {number}: repeats the header{SKIP_ADVICE}")
        return cells


def _first_row(head: list[Record], has_header: HeaderRule, ragged: bool) -> tuple[int, bool]:
    """Where the table starts, and whether with a header. That is completed in `head` itself."""
    start, rows = table_start(head), [cells for _, cells in head]
    if start and _lacks_a_name_for_row_names(*rows[start - 1 : start + 2]):
        start -= 1
        rows[start].insert(0, "")
    while names := _names_under_group_titles(rows[start:]):
        start += 1
        rows[start][:] = names
    if has_header(rows[start], rows[start + 1 :]):
        return start, True
    while start and _is_row_with_missing_values(rows[start - 1], rows[start:], ragged):
        start -= 1
    return start, False


def _is_row_with_missing_values(cells: list[str], body: list[list[str]], ragged: bool) -> bool:
    """Whether what looked like a title, above rows with no header, is one of those rows."""
    if len(cells) != len(body[0]) and not ragged:
        return False
    for place, cell in enumerate(cells[:_COLUMNS_TO_JUDGE]):
        below = pd.Series([row[place] for row in body if place < len(row)], dtype="str")
        if cell.lower() in MISSING_MARKS or is_number(cell) or cell in set(below):
            continue
        if holds_numbers(below) or (" " in cell and not below.str.contains(" ").any()):
            return False
    return True


def _width(rows: list[list[str]], has_header: bool, ragged: bool) -> int:
    """Separators at the ends of lines make no column, and a cell past the header is an error."""
    if not has_header:
        length = mode(map(len, rows))
        return max(_used_width(cells) for cells in rows if ragged or len(cells) == length)
    named = _used_width(rows[0])
    # The last columns may have values but no name.
    return len(rows[0]) if mode(map(_used_width, rows)) > named else named


def names_number_columns(first: list[str], body: list[list[str]]) -> bool | None:
    """Whether the first row has words above the columns of numbers. None if there are none."""
    tops = [top for top, cells in _some_columns(first, body) if holds_numbers(cells)]
    return not holds_numbers(pd.Series(tops, dtype="str")) if any(tops) else None


def _some_columns(first: list[str], body: list[list[str]]) -> "list[tuple[str, pd.Series[str]]]":
    """Each with its cell in the first row."""
    step = len(first) // _COLUMNS_TO_JUDGE + 1
    padded = [(cells + [""] * len(first))[: len(first) : step] for cells in body]
    columns = pd.DataFrame(padded, dtype="str").items()
    return [(top, cells) for top, (_, cells) in zip(first[::step], columns, strict=False)]


def is_numbered(first: list[str]) -> bool:
    """Whether a row is 0, 1, 2…, the names that pandas gives to columns that have none."""
    return len(first) > 2 and first == [str(index) for index in range(len(first))]


def _names_under_group_titles(rows: list[list[str]]) -> list[str] | None:
    """The columns' names, if the first row only groups or numbers the names in the second."""
    if len(rows) < 3:
        return None
    pairs, body = list(zip_longest(*rows[:2], fillvalue="")), rows[2:]
    titles = [title for title in rows[0] if title]
    # A title spans the empty cells after it, and a column in no group may be named above.
    spans = any(name and not title for title, name in pairs[1:])
    names = [name or (title if spans else "") for title, name in pairs]
    unlike_names = len(set(titles)) < len([*filter(None, names)]) or all(map(is_number, titles))
    are_names = unlike_names and all(
        name.lower() not in MISSING_MARKS
        and not is_number(name)
        and not any(name in cells[place : place + 1] for cells in body)
        for place, ((title, _), name) in enumerate(zip(pairs, names, strict=True))
        if title or name
    )
    return names if are_names and names_number_columns(rows[1], body) else None


def _lacks_a_name_for_row_names(above: list[str], first: list[str], *body: list[str]) -> bool:
    """R writes a header that is one cell short, which is not a title."""
    one_short = len(above) == len(first) - 1 > 1 and all(above)
    return one_short and names_number_columns(first, list(body)) is False


def _margin(cells: list[str]) -> int:
    return next(index for index, cell in enumerate(cells) if cell)


def _used_width(cells: list[str]) -> int:
    return next(index for index in range(len(cells), 0, -1) if cells[index - 1])


def table_start(head: list[Record]) -> int:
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


def _holds_units(columns: "list[tuple[str, pd.Series[str]]]") -> bool:
    """Whether the cells on top of these columns are units, as no row of data could be.

    At least one is a unit above nothing but numbers, and the others are so too, or are blank.
    """
    filled = [(top, cells) for top, cells in columns if top not in ("", "-")]
    if not filled or is_missing(pd.Series([top for top, _ in filled])).any():
        return False
    for top, cells in filled:
        values = cells[~is_missing(cells)]
        if not _UNIT.fullmatch(top) or values.empty or not words_among(values).empty:
            return False
    return True


def _word_for_totals(cells: list[str]) -> str | None:
    return next((cell for cell in cells if _TOTAL.fullmatch(cell)), None)


@np.errstate(over="ignore")
def _may_be_totals(last: list[str], above: list[list[str]]) -> bool:
    """A quick look at the last rows alone, which clears nearly every row of data."""
    if word := _word_for_totals(last):
        return not any(word in cells for cells in above)  # other rows make it a category
    values = _numbers([last], len(last))[:, 0]
    part = np.nansum(_numbers(above, len(last)), axis=1)
    is_large = np.abs(values) >= (1 - _ROUNDING) * np.abs(part)
    return bool((2 * is_large.sum(axis=1) > (~np.isnan(values)).sum(axis=1)).any())


@np.errstate(over="ignore")
def _count_sums(last: list[str], above: Iterable[list[str]]) -> tuple[int, int]:
    """How many of a row's numbers are their columns' sums, and how many are not.

    The sum of a single number, or of none, says nothing, and counts as neither.
    """
    values, rows = _numbers([last], len(last))[:, 0], iter(above)
    sums, terms = np.zeros_like(values), np.zeros_like(values)
    while chunk := list(islice(rows, _CHUNK_CELLS // len(last) + 1)):
        numbers = np.nan_to_num(_numbers(chunk, len(last)))
        sums += numbers.sum(axis=1)
        terms += (numbers != 0).sum(axis=1)
    is_sum = np.isclose(values, sums, _ROUNDING)
    right = (is_sum & (terms > 1) & (values != 0)).sum(axis=1)
    wrong = (~is_sum & ~np.isnan(values).all(axis=0)).sum(axis=1)
    mark = np.argmax(right - wrong / len(last))  # the decimal mark that fits best
    return int(right[mark]), int(wrong[mark])


def _numbers(rows: list[list[str]], width: int) -> Array:
    """(decimal marks, rows, columns), with NaN for a cell that is no number."""
    padded = [cell for cells in rows for cell in (cells + [""] * width)[:width]]
    cells = pd.Series(padded, dtype="str")
    return np.stack([parse_numbers(cells, mark).reshape(len(rows), width) for mark in NUMBERS])
