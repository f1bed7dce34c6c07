"""The rows of a text file or a spreadsheet, as lists of text."""

import csv
import gzip
import warnings
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from xml.etree.ElementTree import ParseError

from beliefbox.core import limits
from beliefbox.core.errors import BeliefboxError

#: A row's number, as an editor or a spreadsheet shows it, and its cells.
Record = tuple[int, list[str]]

HEAD_ROWS = 200
# A comma loses ties, as it may be a decimal mark.
_SEPARATORS = "\t;|,"
_MAX_LINE_CHARACTERS = 2**24


def text_records(path: Path) -> tuple[str, Iterator[Record]]:
    """The separator, and the rows."""
    lines = _lines(path)
    head = list(islice(lines, HEAD_ROWS))
    if head and head[0].lower().startswith("sep=") and len(head[0].rstrip("\r\n")) == len("sep=;"):
        separator, head[0] = head[0][4], "\n"  # Excel's hint
    else:
        separator = max(_SEPARATORS, key=lambda each: _commonest_width(head, each)[1])
    width, _ = _commonest_width(head, separator)

    def records() -> Iterator[Record]:
        number = 1
        try:
            reader = csv.reader(chain(head, lines), delimiter=separator, skipinitialspace=True)
            for cells in reader:
                # A stray quote swallows whole rows, where a real cell of several lines has prose.
                if reader.line_num > number:
                    first_lines = separator.join(cells).splitlines()[:2]
                    if all(line.count(separator) == width - 1 for line in first_lines):
                        raise csv.Error("a quote opens here and is not closed on its line")
                yield number, cells
                number = reader.line_num + 1
        except csv.Error as error:
            raise BeliefboxError(f"{path}, row {number}: {error}") from None

    return separator, records()


def excel_records(path: Path, sheet: str | None, decimal: str) -> Iterator[Record]:
    """Numbers are written with `decimal`, the mark by which cells of text will be read."""
    import openpyxl

    def text(value: object) -> str:
        if isinstance(value, float):
            return str(value).replace(".", decimal)
        return "" if value is None else str(value)

    try:
        check_unpacked_size(path)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles, which are not read
            book = openpyxl.load_workbook(path, read_only=True, data_only=True)
        if sheet is not None and sheet not in book.sheetnames:
            names = ", ".join(map(repr, book.sheetnames))
            raise BeliefboxError(f"{path}: there is no sheet {sheet!r}. There are: {names}")
        page = book.worksheets[0] if sheet is None else book[sheet]
        page.reset_dimensions()  # some programs write them wrong
        for number, values in enumerate(page.iter_rows(values_only=True), start=1):
            yield number, list(map(text, values))
    except BeliefboxError:
        raise
    except (zipfile.BadZipFile, zlib.error, ParseError, LookupError, ValueError) as error:
        raise BeliefboxError(f"{path}: damaged, or not an .xlsx file ({error})") from None


def check_unpacked_size(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
    limits.check_limit(path, size, "unpacked bytes", limits.MAX_UNPACKED_BYTES)


def _lines(path: Path) -> Iterator[str]:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig", newline="") as stream:
            while line := stream.readline(_MAX_LINE_CHARACTERS + 1):
                limits.check_limit(path, len(line), "characters in a line", _MAX_LINE_CHARACTERS)
                yield line
    except UnicodeDecodeError:
        raise BeliefboxError(f"{path}: is not UTF-8 text. Save it as “CSV UTF-8”") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise BeliefboxError(f"{path}: cut short, or not a gzip file ({error})") from None


def _commonest_width(head: list[str], separator: str) -> tuple[int, int]:
    """The commonest number of cells in a row, and how many rows have it."""
    try:
        rows = csv.reader(head, delimiter=separator, skipinitialspace=True)
        widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    except csv.Error:
        return 0, 0
    return widths.most_common(1)[0] if widths else (0, 0)
