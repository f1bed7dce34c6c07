"""One way in for every kind of table file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import chain, islice
from pathlib import Path

import pandas as pd

from beliefbox.core.errors import BeliefboxError
from beliefbox.inputs.preprocessing import TableReading
from beliefbox.inputs.spelling import match_spellings
from beliefbox_pipeline.tables import typed, workbook
from beliefbox_pipeline.tables.cells import UNSAVED_FORMULA, NumberReader
from beliefbox_pipeline.tables.json_objects import read_json
from beliefbox_pipeline.tables.layout import HeaderRule, Layout
from beliefbox_pipeline.tables.packing import table_suffix, text_lines, unfenced
from beliefbox_pipeline.tables.records import text_records
from beliefbox_pipeline.tables.weka import read_arff

_UNSUPPORTED = (".ods", ".numbers", ".zip", ".tar", ".npy", ".pkl", ".pickle")


@dataclass(frozen=True)
class TableFile:
    path: Path
    names: list[str]
    #: Frames indexed by row number. A column is numeric, or text with "" for an empty cell.
    chunks: Iterator[pd.DataFrame]
    numbers: NumberReader
    #: How a text file or spreadsheet was laid out.
    layout: Layout | None = None
    #: The columns that the file itself declares to be categories.
    categories: Sequence[str] = ()

    def read_all(self) -> pd.DataFrame:
        pieces, rows = [], 0
        for piece in self.chunks:
            pieces.append(piece)
            rows += len(piece)
            typed.check_size(self.path, rows, len(self.names))
        if not rows:
            raise BeliefboxError(f"{self.path}: has no rows")
        return pd.concat(pieces)

    def notices(self) -> list[str]:
        """What was noticed in the rows that have been read."""
        return [*(self.layout.notices if self.layout else []), *self.numbers.notices()]

    def require_saved_values(self, table: pd.DataFrame, names: Sequence[str]) -> None:
        for name in names if table_suffix(self.path) in workbook.SUFFIXES else ():
            if (unsaved := table[name] == UNSAVED_FORMULA).any():
                raise BeliefboxError(
                    f"{self.path}, row {unsaved.idxmax()}, column {name!r}: holds a formula with "
                    "no saved value. Open the workbook in a spreadsheet, and save it"
                )


def open_table(
    path: Path,
    has_header: HeaderRule,
    sheet: str | None = None,
    decimal: str = "auto",
    encoding: str | None = None,
    usual: TableReading | None = None,
    needed: Sequence[str] = (),
    keep_empty: bool = False,
) -> TableFile:
    """`usual` and `needed` describe the training table, when this file is to match one."""
    if not path.is_file():
        raise BeliefboxError(f"{path}: no such file")
    suffix, usual = table_suffix(path), usual or TableReading()
    if suffix in _UNSUPPORTED:
        raise BeliefboxError(f"{path}: cannot read {suffix} files. Save it as CSV or .xlsx")
    numbers = NumberReader(path, decimal, usual=usual.decimal)
    if suffix in (".parquet", ".pq"):
        return TableFile(path, *typed.read_parquet(path), numbers)
    if suffix == ".npz":
        return TableFile(path, *typed.read_npz(path, needed), numbers)
    if suffix == ".mat":
        return TableFile(path, *typed.read_mat(path, needed), numbers)
    if suffix in (".libsvm", ".svm", ".svmlight"):
        return TableFile(path, *typed.read_libsvm(path, needed), numbers)
    if suffix in (".json", ".jsonl", ".ndjson"):
        return TableFile(path, *read_json(path, encoding or usual.encoding, numbers), numbers)
    if excel := suffix in workbook.SUFFIXES:
        if sheet is None and usual.sheet and usual.sheet in workbook.sheets(path):
            sheet = usual.sheet
        records = workbook.excel_records(path, sheet, numbers, needed)
    else:
        rest = text_lines(path, encoding or usual.encoding)
        top = list(islice(rest, 1))
        # KEEL shares the suffix .dat with plain tables.
        if suffix == ".arff" or "".join(top).lower().startswith("@relation "):
            table, nominal = read_arff(path, unfenced(chain(top, rest)))
            return TableFile(path, *table, NumberReader(path, "."), categories=nominal)
        separator, records = text_records(path, chain(top, rest), needed)
        numbers = NumberReader(path, decimal, separator, usual.decimal)
    layout = Layout(path, records, has_header, ragged=excel)
    return TableFile(path, layout.names, layout.chunks(keep_empty), numbers, layout)


def require_columns(path: Path, present: list[str], wanted: list[str]) -> None:
    known = set(present)
    if missing := next((name for name in wanted if name not in known), None):
        alike = match_spellings([missing], present)[0]
        near = [alike] if alike else get_close_matches(missing, present, n=1)
        shown = ", ".join(map(repr, present[:12])) + (", …" if len(present) > 12 else "")
        hint = f"Did you mean {near[0]!r}?" if near else f"It has: {shown}"
        raise BeliefboxError(f"{path}: has no column {missing!r}. {hint}")
