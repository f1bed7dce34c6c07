"""Excel's old .xls format. For .xlsx, this library would lose formulas and long integers."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, datetime, time
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from beliefbox.core.errors import BeliefboxError
from beliefbox_pipeline.tables.merged import Range
from beliefbox_pipeline.tables.packing import seekable


def sheets(path: Path) -> dict[str, bool]:
    """Whether each is visible, by name."""
    with _opened(path) as book:
        pages = [page for page in book.sheets_metadata if page.typ == SheetTypeEnum.WorkSheet]
    return {page.name: page.visible == SheetVisibleEnum.Visible for page in pages}


def read_sheet(path: Path, name: str) -> tuple[Iterator[list[Any]], list[Range]]:
    """Every row's values, and the merged ranges."""
    with _opened(path) as book:
        page = book.get_sheet_by_name(name)
        rows, corners = page.to_python(skip_empty_area=False), page.merged_cell_ranges or ()
    ranges = [Range(x + 1, y + 1, right + 1, bottom + 1) for (y, x), (bottom, right) in corners]
    return (list(map(_as_in_xlsx, values)) for values in rows), ranges


def _as_in_xlsx(value: object) -> object:
    if type(value) is date:
        return datetime.combine(value, time())
    return int(value) if isinstance(value, float) and value.is_integer() else value


@contextmanager
def _opened(path: Path) -> Iterator[CalamineWorkbook]:
    try:
        with CalamineWorkbook.from_object(seekable(path)) as book:
            yield book
    except CalamineError as error:
        raise BeliefboxError(f"{path}: damaged, or not an .xls file ({error})") from None
