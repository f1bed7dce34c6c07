"""The rows of an Excel sheet, as lists of text."""

import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError
from xml.parsers import expat

import pandas as pd

from beliefbox.core.errors import BeliefboxError
from beliefbox_pipeline.tables.cells import UNSAVED_FORMULA, NumberReader
from beliefbox_pipeline.tables.merged import Range, unmerged
from beliefbox_pipeline.tables.packing import check_unpacked_size, seekable
from beliefbox_pipeline.tables.records import HEAD_ROWS, Record

SUFFIXES = (".xlsx", ".xlsm")
_DAMAGE = (zipfile.BadZipFile, zlib.error, ParseError, expat.ExpatError, LookupError, ValueError)


def excel_records(path: Path, sheet: str | None, numbers: NumberReader) -> Iterator[Record]:
    """Cells of text settle the decimal mark, and true numbers are then written with it."""
    rows = _values(path, sheet)
    head = list(islice(rows, HEAD_ROWS))
    written = {
        (f"column_{place}", row): value.strip()
        for row, values in enumerate(head, start=1)
        for place, value in enumerate(values, start=1)
        if isinstance(value, str)
    }
    decimal = numbers.settle_mark(pd.Series(written, dtype="str"))

    def text(value: object) -> str:
        if isinstance(value, float):
            return str(value).replace(".", decimal)
        return "" if value is None else str(value)

    records = enumerate((list(map(text, values)) for values in chain(head, rows)), start=1)
    yield from unmerged(records, _merged_ranges(path, sheet))


def sheet_names(path: Path) -> list[str]:
    with _opened(path, saved_values=True) as book:
        return [page.title for page in book.worksheets]


@contextmanager
def naming_other_sheets(path: Path, sheet: str | None) -> Iterator[None]:
    """A first sheet of notes fails in many ways, which all have the same remedy."""
    try:
        yield
    except BeliefboxError as error:
        chosen_for_them = sheet is None and path.suffix.lower() in SUFFIXES and path.is_file()
        if not chosen_for_them or len(names := sheet_names(path)) < 2:
            raise
        raise BeliefboxError(
            f"{error}. If the table is on another sheet, name it with --sheet. "
            f"There are: {', '.join(map(repr, names))}"
        ) from None


def _values(path: Path, sheet: str | None) -> Iterator[list[Any]]:
    from openpyxl.cell.read_only import EMPTY_CELL

    # Only a blank cell can hide a formula, so most sheets are never read a second time.
    formulas, read = _cells(path, sheet, saved_values=False), 0
    for number, cells in enumerate(_cells(path, sheet, saved_values=True), start=1):
        values = [cell.value for cell in cells]
        if blanks := [
            place
            for place, cell in enumerate(cells)
            if cell.value is None and cell is not EMPTY_CELL and cell.data_type == "n"
        ]:
            written, read = next(islice(formulas, number - read - 1, None)), number
            for place in blanks:
                if written[place].data_type == "f":
                    values[place] = UNSAVED_FORMULA
        yield values


def _cells(path: Path, sheet: str | None, saved_values: bool) -> Iterator[Any]:
    with _opened(path, saved_values) as book:
        page = _page(path, book, sheet)
        page.reset_dimensions()  # some programs write them wrong
        yield from page.iter_rows()


def _merged_ranges(path: Path, sheet: str | None) -> list[Range]:
    """They follow the cells, and openpyxl gives them only if it holds the whole sheet in memory."""
    from openpyxl.utils import range_boundaries

    ranges = []

    def note(tag: str, attributes: dict[str, str]) -> None:
        if tag.endswith("mergeCell"):
            if None in (ends := range_boundaries(attributes["ref"])):
                raise ValueError(f"the merged range {attributes['ref']} has no corner")
            ranges.append(Range(*ends))

    parser = expat.ParserCreate()
    parser.StartElementHandler = note
    with _opened(path, saved_values=True) as book, _page(path, book, sheet)._get_source() as xml:
        parser.ParseFile(xml)
    return ranges


def _page(path: Path, book: Any, sheet: str | None) -> Any:
    """The sheet of that name, or else the first that is not hidden."""
    for page in book.worksheets:
        if page.title == sheet or (sheet is None and page.sheet_state == "visible"):
            return page
    wanted = "visible sheet" if sheet is None else f"sheet {sheet!r}"
    names = ", ".join(repr(page.title) for page in book.worksheets)
    raise BeliefboxError(f"{path}: there is no {wanted}. There are: {names}")


@contextmanager
def _opened(path: Path, saved_values: bool) -> Iterator[Any]:
    import openpyxl

    try:
        check_unpacked_size(path, source := seekable(path))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles, which are not read
            book = openpyxl.load_workbook(source, read_only=True, data_only=saved_values)
        with closing(book):
            yield book
    except BeliefboxError:
        raise
    except _DAMAGE as error:
        raise BeliefboxError(f"{path}: damaged, or not an .xlsx file ({error})") from None
