"""Weka's ARFF format, and KEEL's, which adds ranges and roles to it."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import arff

from beliefbox.core import limits
from beliefbox.core.errors import BeliefboxError
from beliefbox_pipeline.readers.layout import text_chunks
from beliefbox_pipeline.readers.typed import Typed

_ATTRIBUTE = re.compile(
    r"""@attribute\s+(?:(['"])(.*?)(?<!\\)\1|([^\s{]+))\s*"""
    r"(?:\{(.*)\}\s*(?:%.*)?$|numeric|real|integer|string|date(?:\s+([^%]+))?)",
    re.IGNORECASE,
)
_DATE_PARTS = {"yyyy": "%Y", "yy": "%y", "MMM": "%b", "MM": "%m", "M": "%m", "dd": "%d", "d": "%d"}
_DATE_PARTS |= {
    "HH": "%H",
    "H": "%H",
    "mm": "%M",
    "ss": "%S",
    "SSS": "%f",
    "'": "",
    '"': "",
    "\\": "",
}
_NOT_PLAIN = re.compile(r"""['"{%]""")


def read_arff(path: Path, lines: Iterable[str]) -> tuple[Typed, list[str]]:
    """The table, and its nominal attributes."""
    decoder = _Decoder()
    with _naming_the_line(path, decoder):
        relation = decoder.decode(map(_standard, lines), return_type=arff.DENSE_GEN)
    names = [name for name, _ in relation["attributes"]]
    limits.check_limit(path, len(names), "columns", limits.MAX_COLUMNS)

    def rows() -> Iterator[tuple[int, list[str]]]:
        with _naming_the_line(path, decoder):
            for row in relation["data"]:
                cells = ["" if cell in (None, "?") else cell.strip() for cell in row]
                for place, form in decoder.dates.items():
                    with suppress(ValueError, re.error):  # it is then read as any file's date is
                        moment = datetime.strptime(cells[place], form)
                        cells[place] = str(moment if "%H" in form else moment.date())
                yield decoder._current_line, cells

    nominal = [name for name, kind in relation["attributes"] if isinstance(kind, list)]
    return (names, text_chunks(names, rows())), nominal


class _Decoder(arff.ArffDecoder):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        #: The declared formats of dates, as `strptime` writes them, by column.
        self.dates: dict[int, str] = {}

    def _decode_relation(self, line: str) -> str:
        return line  # the table's title, which is not used

    def _decode_attribute(self, line: str) -> tuple[str, Any]:
        """Values stay text, since the library refuses dates and rounds long integers."""
        match = _ATTRIBUTE.match(line)
        if not match:
            raise arff.BadAttributeType
        _, quoted, bare, values, form = match.groups()
        if form:
            form = re.sub(r"(.)\1*", lambda part: _DATE_PARTS.get(part[0], part[0]), form.strip())
            self.dates[len(self._conversors)] = form
        kind = "STRING" if values is None else arff._parse_values(_standard(values))
        return (bare or quoted).strip(), kind or [""]


def _standard(line: str) -> str:
    """Files part their values with tabs too, and leave values with spaces unquoted."""
    line = line.strip()
    if line.startswith("@"):
        return line
    line = line if "," in line else line.replace("\t", ",")
    if " " not in line or _NOT_PLAIN.search(line):
        return line
    return ",".join(arff.encode_string(cell.strip()) for cell in line.split(","))


@contextmanager
def _naming_the_line(path: Path, decoder: _Decoder) -> Iterator[None]:
    try:
        yield
    except BeliefboxError:
        raise
    except (arff.ArffException, ValueError, csv.Error) as error:
        if isinstance(error, arff.BadLayout) and not decoder._conversors:
            raise BeliefboxError(
                f"{path}: does not start with ARFF's @relation and @attribute lines"
            ) from None
        # The library's `str` fails on a value with a percent sign.
        template = getattr(error, "message", None) or str(error)
        cause = re.sub(r",? (at|in) line %d", "", template).strip(".")[:200]
        place = f"{path}, row {decoder._current_line}"
        raise BeliefboxError(f"{place}: cannot be read as ARFF ({cause})") from None
