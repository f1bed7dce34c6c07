"""The CSV file that a command writes, a piece at a time."""

import csv
import sys
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path

import pandas as pd

from beliefbox.core.errors import BeliefboxError
from beliefbox.core.files import output_stream
from beliefbox_pipeline.commands.output_path import check_output
from beliefbox_pipeline.terminal import say


def check_csv_output(output: Path, *inputs: Path) -> None:
    check_output(output, *inputs)
    if output.suffix.lower() in (".xlsx", ".xls", ".jsonl", ".parquet", ".npz", ".gz", ".tsv"):
        raise BeliefboxError(f"{output}: the output is CSV, so give it a name that ends in .csv")


def write_csv(output: Path, pieces: Iterable[pd.DataFrame]) -> int:
    """Returns the number of rows. `-` is standard output."""
    rows = 0
    with nullcontext(sys.stdout.buffer) if output == Path("-") else output_stream(output) as stream:
        for piece in pieces:
            # Quoted, so that no spreadsheet splits a cell at a separator of its own.
            text = piece.to_csv(header=not rows, index=False, quoting=csv.QUOTE_NONNUMERIC)
            stream.write(text.encode())
            rows += len(piece)
        stream.flush()
    return rows


def say_written(output: Path, rows: int, more: str = "") -> None:
    """Unless standard output is the output itself, perhaps under a name such as /dev/stdout."""
    if output != Path("-") and output.is_file() and not output.is_relative_to("/dev"):
        say(f"Wrote {rows:,} rows to {output}{more}")
