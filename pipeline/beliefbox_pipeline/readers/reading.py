"""One way in for every kind of table file."""

from collections import deque
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import partial
from itertools import chain, islice
from pathlib import Path

import pandas as pd

from beliefbox.core.errors import BeliefboxError
from beliefbox.inputs.preprocessing import TableReading
from beliefbox.inputs.reader import CellReader, Remedies
from beliefbox.inputs.spelling import match_names, match_spellings
from beliefbox_pipeline.readers import images, typed, workbook
from beliefbox_pipeline.readers.files import ReadOptions, table_suffix, text_lines, unfenced
from beliefbox_pipeline.readers.layout import SKIP_ADVICE, HeaderRule, Layout
from beliefbox_pipeline.readers.records import Record, text_records, unguarded

_UNSUPPORTED = (".ods", ".numbers", ".zip", ".tar", ".npy", ".pkl", ".pickle")
_PLAINLY = ReadOptions()
_GIVE_THE_MARK = "Say which mark is decimal, with --decimal , or --decimal ."
_GIVE_THE_ORDER = ", or pass --day-first or --month-first (`day_first:` in params.yaml)"


@dataclass(frozen=True)
class TableFile:
    path: Path
    names: list[str]
    #: Frames indexed by row number. A column is numeric, or text with "" for an empty cell.
    chunks: Iterator[pd.DataFrame]
    #: For a `Schema` to read the cells with. It knows what the file's format says of numbers.
    reader: CellReader
    #: How a text file or spreadsheet was laid out.
    layout: Layout | None = None
    #: The columns that the file itself declares to be categories.
    categories: Sequence[str] = ()
    #: The sheet that was read, if it was named or the workbook has other sheets of data.
    sheet: str | None = None
    #: A Parquet file's chunks again, with each column in its own type.
    stored: Iterator[pd.DataFrame] | None = None

    def read_all(self) -> pd.DataFrame:
        pieces, rows = [], 0
        for piece in self.chunks:
            pieces.append(piece)
            rows += len(piece)
            typed.check_size(self.path, rows, len(self.names))
        if not rows:
            raise BeliefboxError(f"{self.path}: has no rows")
        return pd.concat(pieces)

    def with_names(self, wanted: Sequence[str]) -> "TableFile":
        """With the names that differ only in case or padding spelt as they are wanted."""
        # Before format version 4, a name was stored with the apostrophe that guarded it.
        guarded = {unguarded(name): name for name in wanted}
        guarded |= {name: name for name in wanted}
        names = match_names([guarded.get(name, name) for name in self.names], wanted)
        chunks = (chunk.set_axis(names, axis=1) for chunk in self.chunks)
        return replace(self, names=names, chunks=chunks)

    def notices(self) -> list[str]:
        """What was noticed in the rows that have been read."""
        return [*(self.layout.notices if self.layout else []), *self.reader.notices()]

    def require_saved_values(self, table: pd.DataFrame, names: Sequence[str]) -> None:
        for name in names if table_suffix(self.path) in workbook.SUFFIXES else ():
            unsaved = table[name] == workbook.UNSAVED_FORMULA
            if unsaved.any():
                raise BeliefboxError(
                    f"{self.path}, row {unsaved.idxmax()}, column {name!r}: holds a formula with "
                    f"no saved value. Open the workbook in a spreadsheet, and save it{SKIP_ADVICE}"
                )


def open_table(
    path: Path,
    has_header: HeaderRule,
    options: ReadOptions = _PLAINLY,
    usual: TableReading | None = None,
    needed: Sequence[str] = (),
    keep_empty: bool = False,
) -> TableFile:
    """`usual` and `needed` describe the training table, when this file is to match one."""
    if usual and usual.images and images.holds_images(path):
        table = images.as_table(images.later_images(path, usual.images), usual.images)
        return TableFile(path, *table, CellReader(path, usual))
    if not path.is_file():
        raise BeliefboxError(
            f"{path}: {'is a folder, and no table' if path.is_dir() else 'no such file'}"
        )
    suffix = table_suffix(path)
    if suffix in _UNSUPPORTED:
        raise BeliefboxError(f"{path}: cannot read {suffix} files. Save it as CSV or .xlsx")
    reader = CellReader(
        path,
        usual or TableReading(percent_points=True),
        None if options.decimal == "auto" else options.decimal,
        options.day_first,
        infinity_is_missing=True,
        remedies=Remedies(_GIVE_THE_MARK, _GIVE_THE_ORDER),
    )
    encoding = options.encoding or reader.usual.encoding
    is_workbook = suffix in workbook.SUFFIXES
    file = None if is_workbook else _declared_table(path, suffix, encoding, reader, needed)
    if file and options.skipped:
        raise BeliefboxError(f"{path}: only a text file or a workbook has rows to skip")
    if file:
        return file

    notices, sheet = [], options.sheet
    if is_workbook:
        name, others = workbook.choose_sheet(path, sheet, reader.usual.sheet, needed)
        records = partial(workbook.sheet_records, path, name, reader)
        if others:
            sheet = name
            notices.append(
                f"{path}: the sheet {name!r} is read, and not {', '.join(map(repr, others))}. "
                "To read another, name it with --sheet"
            )
    else:
        records = partial(text_records, path, encoding, options.skipped_rows, reader, needed)

    def kept_records() -> Iterator[Record]:
        if not options.skipped:
            return records()
        return _without_skipped(records(), options.skipped_rows, options.skip_footer or 0)

    if options.skipped:
        notices.append(f"{path}: is read without {options.skipped}, as asked")
    layout = Layout(path, kept_records, has_header, is_workbook, options.skip_footer is None)
    layout.notices[:0] = notices
    reader.remedies = reader.remedies._replace(stray_cell=SKIP_ADVICE)
    return TableFile(path, layout.names, layout.chunks(keep_empty), reader, layout, sheet=sheet)


def _declared_table(
    path: Path, suffix: str, encoding: str | None, reader: CellReader, needed: Sequence[str]
) -> TableFile | None:
    """The table, if its format leaves no doubt about where its header and its rows are."""
    if suffix in (".parquet", ".pq"):
        table, stored = typed.read_parquet(path)
        return TableFile(path, *table, reader, stored=stored)
    if suffix in typed.ARRAY_READERS:
        return TableFile(path, *typed.ARRAY_READERS[suffix](path, needed), reader)
    if suffix in (".json", ".jsonl", ".ndjson"):
        return TableFile(path, *typed.read_json(path, encoding, reader), reader)
    rest = text_lines(path, encoding)
    top = list(islice(rest, 1))
    # KEEL shares the suffix .dat with plain tables.
    if suffix == ".arff" or "".join(top).lower().startswith("@relation "):
        table, nominal = typed.read_arff(path, unfenced(chain(top, rest)))
        reader.decimal = "."
        return TableFile(path, *table, reader, categories=nominal)
    return None


def _without_skipped(
    records: Iterator[Record], numbers: Collection[int], footer: int
) -> Iterator[Record]:
    """Without the rows of these numbers, and the last `footer` rows that are not empty."""
    waiting, filled = deque[tuple[Record, bool]](), 0
    for record in records:
        if record[0] in numbers:
            continue
        is_filled = any(map(str.strip, record[1]))
        waiting.append((record, is_filled))
        filled += is_filled
        while waiting and (filled > footer or not footer):
            record, is_filled = waiting.popleft()
            filled -= is_filled
            yield record


def require_columns(path: Path, present: list[str], wanted: list[str]) -> None:
    known = set(present)
    if missing := next((name for name in wanted if name not in known), None):
        alike = match_spellings([missing], present)[0]
        near = [alike] if alike else get_close_matches(missing, present, n=1)
        shown = ", ".join(map(repr, present[:12])) + (", …" if len(present) > 12 else "")
        hint = f"Did you mean {near[0]!r}?" if near else f"It has: {shown}"
        raise BeliefboxError(f"{path}: has no column {missing!r}. {hint}")
