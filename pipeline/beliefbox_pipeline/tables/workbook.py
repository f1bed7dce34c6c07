"""The rows of an Excel sheet, as lists of text."""

import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError
from xml.parsers import expat

from beliefbox.core.errors import BeliefboxError
from beliefbox_pipeline.tables import old_workbook
from beliefbox_pipeline.tables.cells import UNSAVED_FORMULA, NumberReader
from beliefbox_pipeline.tables.merged import Range, unmerged
from beliefbox_pipeline.tables.packing import check_unpacked_size, seekable, table_suffix
from beliefbox_pipeline.tables.records import Record
from beliefbox_pipeline.tables.typed import as_written

SUFFIXES = (".xlsx", ".xlsm", ".xls")
_DAMAGE = (zipfile.BadZipFile, zlib.error, ParseError, expat.ExpatError, LookupError, ValueError)


def excel_records(path: Path, sheet: str | None, numbers: NumberReader) -> Iterator[Record]:
    if table_suffix(path) == ".xls":
        rows, ranges = old_workbook.read_sheet(
            path, _chosen(path, old_workbook.sheets(path), sheet)
        )
    else:
        rows, ranges = _values(path, sheet), _merged_ranges(path, sheet)
    return unmerged(as_written(enumerate(rows, start=1), numbers), ranges)


def sheet_names(path: Path) -> list[str]:
    if table_suffix(path) == ".xls":
        return list(old_workbook.sheets(path))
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
    visible = {page.title: page.sheet_state == "visible" for page in book.worksheets}
    return book[_chosen(path, visible, sheet)]


def _chosen(path: Path, visible: dict[str, bool], sheet: str | None) -> str:
    """The sheet of that name, or else the first that is not hidden."""
    for name, is_visible in visible.items():
        if name == sheet or (sheet is None and is_visible):
            return name
    wanted = "visible sheet" if sheet is None else f"sheet {sheet!r}"
    names = ", ".join(map(repr, visible))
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
