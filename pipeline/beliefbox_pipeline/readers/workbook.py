"""The rows of an Excel sheet, as lists of text."""

import io
import re
import struct
import warnings
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import timedelta
from functools import cache, cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import ParseError
from xml.parsers import expat

from beliefbox.core.errors import BeliefboxError
from beliefbox.inputs.numerals import is_number
from beliefbox.inputs.reader import CellReader
from beliefbox.inputs.spelling import match_names
from beliefbox_pipeline.readers.files import (
    check_unpacked_size,
    naming_damage,
    open_bounded,
    seekable,
    table_suffix,
)
from beliefbox_pipeline.readers.layout import table_start
from beliefbox_pipeline.readers.records import HEAD_ROWS, Record
from beliefbox_pipeline.readers.typed import as_written

SUFFIXES = (".xlsx", ".xlsm", ".xls")
#: Stands in for a formula that no spreadsheet has calculated.
UNSAVED_FORMULA = "(a formula with no saved value)"
# In a number format, a sign in quotes or after one of these marks is only shown.
_SHOWN_AS_IT_IS = re.compile(r'"[^"]*"|[\\_*].')
_DAMAGE = (zipfile.BadZipFile, zlib.error, ParseError, expat.ExpatError, LookupError, ValueError)


class Range(NamedTuple):
    """Merged cells, counted from 1, with both ends included."""

    left: int
    top: int
    right: int
    bottom: int


class Percentage(float):
    """The fraction that a cell shows as a percentage. Its text is what the cell shows."""

    def __str__(self) -> str:
        return f"{100 * self:.15g}%"


def choose_sheet(
    path: Path, asked: str | None, usual: str | None, needed: Collection[str]
) -> tuple[str, list[str]]:
    """The sheet to read and, unless one was `asked` for, the other sheets of data.

    It is the training table's `usual` one, or else the first visible one with more than notes.
    """
    with _opened(path) as book:
        visible = book.sheets()
        if asked in visible:
            return asked, []
        shown = [name for name in visible if visible[name]]
        if asked is not None or not shown:
            wanted = "visible sheet" if asked is None else f"sheet {asked!r}"
            listed = ", ".join(map(repr, visible))
            raise BeliefboxError(f"{path}: there is no {wanted}. There are: {listed}")
        with_data = [name for name in shown if not _holds_notes(book.rows(name), needed)]
    chosen = usual if usual in visible else (with_data or shown)[0]
    return chosen, [name for name in with_data if name != chosen]


def sheet_records(path: Path, sheet: str, reader: CellReader) -> Iterator[Record]:
    with _opened(path) as book:
        rows = enumerate(book.rows(sheet, reader.usual.percent_points), start=1)
        yield from _unmerged(as_written(rows, reader), book.merged_ranges(sheet))


@contextmanager
def naming_other_sheets(path: Path, sheet: str | None) -> Iterator[None]:
    """The wrong sheet fails in many ways, which all have the same remedy."""
    try:
        yield
    except BeliefboxError as error:
        if sheet is not None or path.suffix.lower() not in SUFFIXES or not path.is_file():
            raise
        with _opened(path) as book:
            names = book.sheets()
        if len(names) < 2:
            raise
        raise BeliefboxError(
            f"{error}. If the table is on another sheet, name it with --sheet. "
            f"There are: {', '.join(map(repr, names))}"
        ) from None


def _holds_notes(rows: Iterator[list[Any]], needed: Collection[str]) -> bool:
    """Lines of text, which only a model of one column could take for its table."""
    lines = []
    for cells in islice(rows, HEAD_ROWS):
        filled = [cell for cell in cells if cell not in (None, "")]
        if len(filled) > 1 or (filled and not isinstance(filled[0], str)):
            return False
        lines += filled
    return set(needed).isdisjoint(match_names(lines, list(needed)))


@cache
def _shows_percentage(number_format: str) -> bool:
    return "%" in _SHOWN_AS_IT_IS.sub("", number_format)


@contextmanager
def _opened(path: Path) -> Iterator["_Xlsx | _Xls"]:
    from xlrd import XLRDError
    from xlrd.compdoc import CompDocError

    suffix = table_suffix(path)
    errors = (*_DAMAGE, XLRDError, CompDocError, struct.error, AssertionError, OverflowError)
    with naming_damage(path, f"damaged, or not an {suffix} file", *errors), ExitStack() as stack:
        yield _Xls(path) if suffix == ".xls" else _Xlsx(path, stack)


class _Xlsx:
    """It streams, so it never holds a whole sheet."""

    def __init__(self, path: Path, stack: ExitStack) -> None:
        self._path, self._stack = path, stack
        self._values = self._load(saved_values=True)

    def sheets(self) -> dict[str, bool]:
        """Whether each is visible, by name."""
        return {page.title: page.sheet_state == "visible" for page in self._values.worksheets}

    def rows(self, sheet: str, percent_points: bool = False) -> Iterator[list[Any]]:
        from openpyxl.cell.read_only import EMPTY_CELL

        def formula_rows() -> Iterator[Any]:
            yield from self._formulas[sheet].iter_rows()

        # Only a blank cell can hide a formula, so most sheets are never read a second time.
        formulas, read = formula_rows(), 0
        for number, cells in enumerate(self._values[sheet].iter_rows(), start=1):
            values = [cell.value for cell in cells]
            for place, cell in enumerate(cells):
                if cell is EMPTY_CELL or cell.data_type != "n":
                    continue
                if cell.value is None:
                    if read < number:
                        written, read = next(islice(formulas, number - read - 1, None)), number
                    if written[place].data_type == "f":
                        values[place] = UNSAVED_FORMULA
                elif percent_points and _shows_percentage(cell.number_format):
                    values[place] = Percentage(cell.value)
            yield values

    def merged_ranges(self, sheet: str) -> list[Range]:
        """They follow the cells, and openpyxl gives them only if it holds the whole sheet."""
        from openpyxl.utils import range_boundaries

        ranges = []

        def note(tag: str, attributes: dict[str, str]) -> None:
            if tag.endswith("mergeCell"):
                ends = range_boundaries(attributes["ref"])
                if None in ends:
                    raise ValueError(f"the merged range {attributes['ref']} has no corner")
                ranges.append(Range(*ends))

        parser = expat.ParserCreate()
        parser.StartElementHandler = note
        with self._values[sheet]._get_source() as xml:
            parser.ParseFile(xml)
        return ranges

    @cached_property
    def _formulas(self) -> Any:
        return self._load(saved_values=False)

    def _load(self, saved_values: bool) -> Any:
        import openpyxl

        source = seekable(self._path)
        check_unpacked_size(self._path, source)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about the parts that are not read
            book = openpyxl.load_workbook(source, read_only=True, data_only=saved_values)
        for page in book.worksheets:
            page.reset_dimensions()  # some programs write them wrong
        return self._stack.enter_context(closing(book))


class _Xls:
    """Excel's old format, with the values that the same cells of an .xlsx file would give."""

    def __init__(self, path: Path) -> None:
        import xlrd

        with open_bounded(path) as stream:
            content = stream.read()
        if not content:
            raise BeliefboxError(f"{path}: is empty")
        self._book = xlrd.open_workbook(
            file_contents=content, logfile=io.StringIO(), formatting_info=True, ragged_rows=True
        )

    def sheets(self) -> dict[str, bool]:
        return {page.name: not page.visibility for page in self._book.sheets()}

    def rows(self, sheet: str, percent_points: bool = False) -> Iterator[list[Any]]:
        for cells in self._book.sheet_by_name(sheet).get_rows():
            yield [self._value(cell, percent_points) for cell in cells]

    def merged_ranges(self, sheet: str) -> list[Range]:
        merged = self._book.sheet_by_name(sheet).merged_cells
        return [Range(left + 1, top + 1, right, bottom) for top, bottom, left, right in merged]

    def _value(self, cell: Any, percent_points: bool) -> object:
        import xlrd

        if cell.ctype == xlrd.XL_CELL_BOOLEAN:
            return bool(cell.value)
        if cell.ctype not in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE):
            return cell.value if cell.ctype == xlrd.XL_CELL_TEXT else None
        form = self._book.format_map[self._book.xf_list[cell.xf_index].format_key].format_str or ""
        if cell.ctype == xlrd.XL_CELL_NUMBER:
            if percent_points and _shows_percentage(form):
                return Percentage(cell.value)
            return int(cell.value) if float(cell.value).is_integer() else cell.value
        if re.match(r"(?i)\[(h+|m+|s+)\]", form):
            return timedelta(milliseconds=round(864e5 * cell.value))
        moment = xlrd.xldate_as_datetime(cell.value, self._book.datemode)
        return moment.time() if 0 <= cell.value < 1 else moment


def _unmerged(records: Iterator[Record], ranges: list[Range]) -> Iterator[Record]:
    """With each range filled by its value. `records` has every row, even the empty ones."""
    # Downwards first, since a title that filled its row would look like the header.
    records = _filled_down(records, ranges)
    head = list(islice((record for record in records if any(record[1])), HEAD_ROWS))
    if not head:
        return
    start = upper = table_start(head)
    while start + 1 < len(head) and _is_upper_header(head[start], head[start + 1], ranges):
        start += 1
    top, kept = head[start][0], dict(head[:upper] + head[start:])
    # A column with no value of its own only widens another. Filled, it could repeat the label.
    used = {place for _, cells in head[start:] for place, cell in enumerate(cells) if cell}
    above = ((number, kept.get(number, [])) for number in range(1, head[-1][0] + 1))
    for (number, cells), current in _with_ranges(chain(above, records), ranges):
        for merged in current if number >= top else ():
            places = used.intersection(range(merged.left, merged.right))
            _fill(cells, places, _first_cell(cells, merged))
        yield number, cells


def _filled_down(records: Iterator[Record], ranges: list[Range]) -> Iterator[Record]:
    above: list[str] = []
    for (number, cells), current in _with_ranges(records, ranges):
        for merged in current:
            if number > merged.top:
                _fill(cells, [merged.left - 1], _first_cell(above, merged))
        above = list(cells)
        yield number, cells


def _is_upper_header(row: Record, below: Record, ranges: list[Range]) -> bool:
    """Whether a header is merged down into the next row, which then has the columns' names."""
    number, cells = row
    here = [merged for merged in ranges if merged.top <= number <= merged.bottom]
    groups_columns = any(merged.right > merged.left for merged in here)
    return (
        any(merged.bottom >= below[0] for merged in here)
        and (groups_columns or [*filter(None, cells)] == [*filter(None, below[1])])
        and not any(map(is_number, cells))
    )


def _with_ranges(
    records: Iterable[Record], ranges: list[Range]
) -> Iterator[tuple[Record, list[Range]]]:
    """Each row, with the ranges that cross it."""
    waiting, current = sorted(ranges, key=lambda merged: -merged.top), list[Range]()
    for record in records:
        while waiting and waiting[-1].top <= record[0]:
            current.append(waiting.pop())
        current = [merged for merged in current if merged.bottom >= record[0]]
        yield record, current


def _first_cell(cells: list[str], merged: Range) -> str:
    return "".join(cells[merged.left - 1 : merged.left])


def _fill(cells: list[str], places: Collection[int], value: str) -> None:
    cells.extend([""] * (max(places, default=-1) + 1 - len(cells)))  # a sheet's rows end early
    for place in places:
        cells[place] = value
