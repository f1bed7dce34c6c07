"""What commands write: their `--output`, and the summaries of classes and of drift."""

import csv
import sys
from collections.abc import Collection, Iterable, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from pathlib import Path
from typing import IO, Any

import pandas as pd

from beliefbox.core.data import Array
from beliefbox.core.errors import BeliefboxError
from beliefbox.core.files import output_stream
from beliefbox.trained.drift import Drift
from beliefbox_pipeline.readers.records import guarded
from beliefbox_pipeline.terminal import say, show_class_table, warn

_OTHER_FORMATS = (".xlsx", ".xls", ".jsonl", ".npz", ".gz", ".tsv")
_COLUMNS_SHOWN = 5


def check_output(output: Path, *inputs: Path) -> None:
    """Refuse a folder, one of the command's own `inputs`, or a file that a workspace needs."""
    if output == Path("-") or not (output.is_file() or output.is_dir()):
        return
    from beliefbox_pipeline.workspace.own_files import workspace_file

    if output.is_dir():
        role: str | None = "a folder"
    elif any(path.exists() and output.samefile(path) for path in inputs):
        role = "an input of this command"
    else:
        role = workspace_file(output, list(inputs))
    if role:
        raise BeliefboxError(f"{output} is {role}. Choose another --output")


def open_output(output: Path) -> AbstractContextManager[IO[bytes]]:
    return nullcontext(sys.stdout.buffer) if output == Path("-") else output_stream(output)


def is_plain_file(output: Path) -> bool:
    """Any other may be standard output, as /dev/stdout is, and then nothing else may go there."""
    return output != Path("-") and output.is_file() and not output.is_relative_to("/dev")


class TableOutput:
    """A table that is written a piece at a time. The file's name gives its format."""

    def __init__(self, path: Path, *inputs: Path) -> None:
        """`-` is standard output. It refuses to overwrite one of the `inputs`."""
        check_output(path, *inputs)
        if path.suffix.lower() in _OTHER_FORMATS:
            raise BeliefboxError(f"{path}: give the output a name that ends in .csv or .parquet")
        self._path, self._rows, self._guarded = path, 0, 0
        self.is_parquet = path.suffix.lower() in (".parquet", ".pq")

    def write(self, pieces: Iterable[pd.DataFrame], numbers: Collection[str] = ()) -> None:
        """`numbers` are columns of text that has been read as numbers, so none is a formula."""
        with open_output(self._path) as stream:
            if self.is_parquet:
                self._write_parquet(stream, pieces)
            else:
                self._write_csv(stream, pieces, numbers)
            stream.flush()

    def report(self, more: str = "") -> None:
        if is_plain_file(self._path):
            say(f"Wrote {self._rows:,} rows to {self._path}{more}")
        if self._guarded:
            cells = "1 cell" if self._guarded == 1 else f"{self._guarded:,} cells"
            warn(
                f"{cells} got a leading apostrophe, so that no spreadsheet runs text as a formula. "
                "Beliefbox reads past it. An --output that ends in .parquet has none",
                "note",
            )

    def _write_csv(
        self, stream: IO[bytes], pieces: Iterable[pd.DataFrame], numbers: Collection[str]
    ) -> None:
        for piece in pieces:
            piece = piece.copy(deep=False)
            for name in piece.select_dtypes(["str", "object"]).columns.difference([*numbers]):
                piece[name] = self._guard(piece[name])
            header = False if self._rows else list(self._guard(pd.Series(piece.columns)))
            # Quoted, so that no spreadsheet splits a cell at a separator of its own.
            text = piece.to_csv(header=header, index=False, quoting=csv.QUOTE_NONNUMERIC)
            stream.write(text.encode())
            self._rows += len(piece)

    def _guard(self, cells: "pd.Series[Any]") -> "pd.Series[str]":
        cells = cells.astype("str").fillna("")
        safe = cells.map({text: guarded(text) for text in cells.unique()})
        self._guarded += int((safe != cells).sum())
        return safe

    def _write_parquet(self, stream: IO[bytes], pieces: Iterable[pd.DataFrame]) -> None:
        import pyarrow as pa
        import pyarrow.parquet as pq

        def as_arrow(cells: "pd.Series[Any]") -> Any:
            is_text = cells.dtype in ("str", object)
            return pa.array(cells.mask(cells == ""), pa.string()) if is_text else pa.array(cells)

        with ExitStack() as stack:
            writer = None
            for piece in pieces:
                table = pa.table({name: as_arrow(piece[name]) for name in piece.columns})
                writer = writer or stack.enter_context(pq.ParquetWriter(stream, table.schema))
                writer.write_table(table.cast(writer.schema))
                self._rows += len(piece)


def show_classes(classes: Sequence[object], confusion: Array) -> None:
    def share(part: int, whole: int) -> str:
        return f"{part / whole:.1%}" if whole else "–"

    counts = zip(classes, confusion.diagonal(), confusion.sum(1), confusion.sum(0), strict=True)
    lines = [
        (name, f"{rows:,}", share(hits, rows), share(hits, predicted))
        for name, hits, rows, predicted in counts
    ]
    show_class_table(("Class", "Rows", "Recall", "Precision"), lines)


def show_drift(drift: Drift) -> None:
    """The last lines of `predict` and `score`. They go to standard error, apart from any CSV."""
    shifts = drift.shifts()
    if not shifts:
        return
    count = f"{len(shifts):,} columns have" if len(shifts) > 1 else "1 column has"
    lines = [
        f"  {shift.column!r} is {shift.event} in {shift.share:.0%} of the rows, against "
        f"{'' if drift.has_shares else 'at most '}{shift.training_share:.0%} in training"
        for shift in shifts[:_COLUMNS_SHOWN]
    ]
    if rest := shifts[_COLUMNS_SHOWN:]:
        lines.append(f"  and {len(rest):,} more, which moved less")
    warn("\n".join([f"{count} moved since training", *lines]), "drift")
