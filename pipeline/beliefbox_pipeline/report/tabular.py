"""A table: text for people to read, and the same facts as numbers for their programs."""

import csv
import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from beliefbox_pipeline.tables.spreadsheet import as_text

Record = dict[str, str | float | None]


@dataclass(frozen=True)
class Row:
    #: By heading.
    cells: dict[str, str]
    record: Record = field(default_factory=dict)
    colour: str | None = None

    def add(self, heading: str, text: str, /, **record: str | float | None) -> None:
        """Add a cell, and the values that stand for it in the CSV file."""
        self.cells[heading] = text
        self.record.update(record)


@dataclass(frozen=True)
class Table:
    headings: list[str]
    rows: list[list[str]]
    #: The lines of its CSV file.
    records: Sequence[Record] = ()
    #: The colour of each row's method.
    colours: Sequence[str | None] = ()
    #: The headings of the columns that hold text. The first column always does.
    worded: Sequence[str] = ()
    #: What its marks mean.
    footnotes: Sequence[str] = ()

    @classmethod
    def of_columns(cls, columns: dict[str, list[str]]) -> "Table":
        return cls(list(columns), [list(row) for row in zip(*columns.values(), strict=True)])

    @classmethod
    def of_rows(
        cls,
        rows: list[Row],
        worded: Sequence[str] = (),
        footnotes: Sequence[str] = (),
        records: Sequence[Record] = (),
    ) -> "Table":
        headings = _keys(row.cells for row in rows)
        cells = [[row.cells.get(heading, "") for heading in headings] for row in rows]
        records = records or [row.record for row in rows]
        return cls(headings, cells, records, [row.colour for row in rows], worded, footnotes)

    def is_worded(self, column: int) -> bool:
        return column == 0 or self.headings[column] in self.worded

    def as_csv(self) -> str:
        names, text = _keys(self.records), io.StringIO()
        writer = csv.writer(text)
        writer.writerow(map(as_text, names))
        writer.writerows([_csv_cell(each.get(name)) for name in names] for each in self.records)
        # Without the mark, Excel misreads θ and δ.
        return "\ufeff" + text.getvalue()

    def as_markdown(self) -> str:
        """For the project's own text: only the star of θ* is escaped."""
        lines = [self.headings, ["---"] * len(self.headings), *self.rows]
        table = "\n".join("| " + " | ".join(line).replace("*", r"\*") + " |" for line in lines)
        return "\n\n".join([table, *self.footnotes])


def _keys(mappings: Iterable[Iterable[str]]) -> list[str]:
    return list(dict.fromkeys(key for each in mappings for key in each))


def _csv_cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:z.8g}"
    return "" if value is None else as_text(value)
