"""The rows of a text file as lists of text, and the guard that a cell may have in one."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from beliefbox.core.errors import BeliefboxError
from beliefbox.inputs.numerals import is_number
from beliefbox.inputs.reader import CellReader
from beliefbox_pipeline.readers.files import CODE_FENCE, text_lines, unfenced

#: A row's number, as an editor or a spreadsheet shows it, and its cells.
Record = tuple[int, list[str]]

HEAD_ROWS = 200
# A comma loses ties, as it may be a decimal mark.
_SEPARATORS = "\t;|,"
_SINGLY_QUOTED = re.compile(r"(?:^|[\t;|, ])'[^']*'(?:[\t;|, ]|\r?$)")
_QUOTED = re.compile(r"""(?:^|[\t;|,]) *["]""")
_ALL_QUOTED = re.compile(r'(?:"[^"]*")+([\t;|,])(?:"[^"]*")+(?:\1(?:"[^"]*")+)*')
_NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?([eE][+-]?\d+)?")


def text_records(
    path: Path,
    encoding: str | None,
    skipped: Collection[int],
    reader: CellReader,
    needed: Iterable[str],
) -> Iterator[Record]:
    """The `skipped` lines are blank, so that they have no say in the separator."""
    numbered = enumerate(text_lines(path, encoding), start=1)
    lines = ("\n" if number in skipped else line for number, line in numbered)
    head: list[str] = []
    for line in lines:  # blank lines at the top do not count
        head.append(line)
        if line.strip():
            break
    head += islice(lines, HEAD_ROWS - 1)
    # Settings or a model that name a column with its single quotes need them kept.
    quote = '"' if any(name.startswith("'") for name in needed) else _quote(head)
    if head and head[0].lower().startswith("sep=") and len(head[0].rstrip("\r\n")) == len("sep=;"):
        separator, head[0] = head[0][4], "\n"  # Excel's hint
    else:
        separator = _separator(head, quote)
    reader.has_semicolons = separator == ";"
    width, _ = _commonest_width(head, separator, quote)
    filled = _width_without_doubled_tabs(head) if separator == "\t" else None
    ended = False

    def all_lines() -> Iterator[str]:
        nonlocal ended
        yield from _prepared(chain(head, lines), separator)
        ended = True

    number = 1
    rows = csv.reader(all_lines(), delimiter=separator, quotechar=quote, skipinitialspace=True)
    try:
        for cells in rows:
            # The reader looks past a row's last line only from inside a quote.
            if ended or (rows.line_num > number and _swallows_rows(cells, separator, width)):
                raise csv.Error("a quote opens here and is not closed on its line")
            if filled and any(cells[filled:]) and sum(map(bool, cells)) == filled:
                cells = [*filter(None, cells)]
            if "'" in "".join(cells):
                cells = list(map(unguarded, cells))
            yield number, [] if len(cells) == 1 and CODE_FENCE.fullmatch(cells[0]) else cells
            number = rows.line_num + 1
    except csv.Error as error:
        hint = ". Look for an unclosed quote" if "limit" in str(error) else ""
        raise BeliefboxError(f"{path}, row {number}: {error}{hint}") from None


def _width_without_doubled_tabs(head: list[str]) -> int | None:
    """The number of values in every row, if no empty cell can be a missing value."""
    rows = [line.rstrip("\r\n").split("\t") for line in head if "\t" in line.strip()]
    widths = {sum(bool(cell.strip()) for cell in cells) for cells in rows}
    lengths = {len(cells) for cells in rows}
    ends = {"\t".join(cells).rstrip().count("\t") for cells in rows}
    # Rows that have one length as they stand are taken as they stand.
    uneven = len(lengths) > 1 and len(ends) > 1
    return widths.pop() if len(widths) == 1 and (uneven or lengths == widths) else None


def _swallows_rows(cells: list[str], separator: str, width: int) -> bool:
    """A stray quote swallows whole rows, where a real cell of several lines has prose."""
    first, *later = (line.count(separator) + 1 for line in separator.join(cells).splitlines())
    rows = later.count(width)
    return rows > 0 and (first >= width or rows > 1) and 2 * rows >= len(later) - later.count(1)


def _quote(head: list[str]) -> str:
    singly = [bool(_SINGLY_QUOTED.search(line)) for line in head if line.strip()]
    return "'" if 2 * sum(singly) > len(singly) and not any(map(_QUOTED.search, head)) else '"'


def _separator(head: list[str], quote: str) -> str:
    filled = [line for line in unfenced(head) if line.strip()]
    if filled and (quoted := _ALL_QUOTED.fullmatch(filled[0].rstrip())):
        return quoted[1]  # whatever the quotes hold
    best = max(_SEPARATORS, key=lambda mark: _commonest_width(head, mark, quote)[1])
    if 2 * _commonest_width(head, best, quote)[1] > len(filled) or not filled:
        return best
    # One column of names or of dates has spaces too, but not under a heading of one word.
    width, rows = _commonest_width(head, " ", quote)
    spaced = 2 * rows > len(filled) and (width > 2 or len(filled[0].split()) > 1)
    return " " if spaced and any(map(is_number, filled[-1].split())) else best


def _prepared(lines: Iterable[str], separator: str) -> Iterable[str]:
    return (line.strip().replace("\t", " ") + "\n" for line in lines) if separator == " " else lines


def _commonest_width(head: list[str], separator: str, quote: str) -> tuple[int, int]:
    """The commonest number of cells in a row, and how many lines such rows take."""
    lines, widths, read = _prepared(head, separator), Counter[int](), 0
    rows = csv.reader(lines, delimiter=separator, quotechar=quote, skipinitialspace=True)
    try:
        for cells in rows:
            if len(cells) > 1:
                widths[len(cells)] += rows.line_num - read
            read = rows.line_num
    except csv.Error:
        pass  # reading names the row
    return widths.most_common(1)[0] if widths else (0, 0)


def guarded(cell: object) -> str:
    """The cell's text, after an apostrophe if a spreadsheet would run it as a formula."""
    text = str(cell)
    return f"'{text}" if _needs_guard(text) else text


def unguarded(text: str) -> str:
    """The inverse of `guarded`."""
    return text[1:] if text.startswith("'") and _needs_guard(text) else text


def _needs_guard(text: str) -> bool:
    # Text that looks guarded already is guarded once more, or reading would take its apostrophe.
    text = text.lstrip("'")
    is_formula = text.lstrip().startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(text)
    return is_formula or text.startswith(("\t", "\r", "\n"))
