"""`beliefbox predict`. It streams, and never imports TensorFlow."""

import csv
from collections import Counter
from pathlib import Path

import pandas as pd

from beliefbox.core.errors import BeliefboxError
from beliefbox.core.files import whole_file
from beliefbox.inputs.preprocessing import CategoryColumn
from beliefbox.trained.model import Model
from beliefbox.trained.model_file import load_model
from beliefbox.trained.serving import prediction_table
from beliefbox_pipeline.tables import spreadsheet
from beliefbox_pipeline.tables.layout import is_numbered, position_name
from beliefbox_pipeline.tables.reading import TableFile, as_text, open_table
from beliefbox_pipeline.terminal import say, warn

_OUTPUT_CELLS = 2**20


def predict(
    path: Path, file: Path, output: Path, features: bool, sheet: str | None, decimal: str
) -> None:
    model = load_model(path)
    if not (model.has_head or features):
        raise BeliefboxError(f"{path}: is a pretrained stack, which gives only --features")
    if output.is_dir() or (
        output.exists() and any(map(output.samefile, filter(Path.exists, (path, file))))
    ):
        raise BeliefboxError(f"{output} is a folder or an input. Choose another --output")
    if output.suffix.lower() in (".xlsx", ".parquet", ".npz", ".gz", ".tsv"):
        raise BeliefboxError(f"{output}: the output is CSV, so give it a name that ends in .csv")
    table, renamed = _open(model, file, sheet, decimal)
    columns = model.preprocessing.columns
    numeric = [column.name for column in columns if column.kind == "number"]
    categories = [column for column in columns if isinstance(column, CategoryColumn)]
    unseen, rows = Counter[str](), 0
    step = max(1, _OUTPUT_CELLS // (len(model.classes) + features * model.layers[-1]))

    with whole_file(output) as partial, partial.open("w", encoding="utf-8", newline="") as stream:
        for chunk in table.chunks:
            chunk = chunk.rename(columns=renamed)
            text = {column.name: as_text(chunk[column.name]) for column in categories}
            for column in categories:
                unseen[column.name] += int((~text[column.name].isin(column.categories)).sum())
            inputs = pd.DataFrame({**table.numbers.read(chunk, numeric), **text}, chunk.index)
            for start in range(0, len(inputs), step):
                try:
                    answers = _answers(model, inputs.iloc[start : start + step], features)
                except BeliefboxError as error:
                    raise BeliefboxError(f"{file}: {error}") from None
                # Quoted, so that no spreadsheet splits a class's name at a separator of its own.
                answers.to_csv(stream, header=not rows, index=False, quoting=csv.QUOTE_NONNUMERIC)
                rows += len(answers)
        if not rows:
            raise BeliefboxError(f"{file}: has no rows")

    for name, count in (+unseen).items():
        warn(f"column {name!r}: {count:,} rows hold a category that training never saw")
    say(f"Wrote {rows:,} rows to {output}")


def _open(
    model: Model, path: Path, sheet: str | None, decimal: str
) -> tuple[TableFile, dict[str, str]]:
    """The table, and new names for its columns if the model knows them by position."""
    needed = model.preprocessing.names
    by_position = all(name.startswith(position_name(0)[:-1]) for name in needed)

    def has_header(first: list[str], _: object) -> bool:
        return not by_position or is_numbered(first) or bool({*first} & {*needed})

    table, renamed = open_table(path, has_header, sheet, decimal, keep_empty=True), {}
    if (
        by_position
        and table.layout
        and not (table.layout.has_header and {*table.names} & {*needed})
    ):
        places = [position_name(place) for place in range(1, len(table.names) + 1)]
        renamed = dict(
            zip(table.names, needed if len(places) == len(needed) else places, strict=True)
        )
        if len(places) > len(needed) and places[: len(needed)] != needed:
            warn(
                f"{path} has no header, so its columns are taken to lie as they did in "
                "training, the label's too"
            )
    try:
        model.preprocessing.check_columns({renamed.get(name, name) for name in table.names})
    except BeliefboxError as error:
        raise BeliefboxError(f"{path}: {error}") from None
    return table, renamed


def _answers(model: Model, inputs: pd.DataFrame, features: bool) -> pd.DataFrame:
    parts = []
    if model.has_head:
        answers = prediction_table(model, inputs).round(8)
        safe = {str(name): spreadsheet.as_text(name) for name in model.classes}
        parts.append(answers.assign(prediction=answers["prediction"].map(safe)))
    if features:
        names = [f"feature_{unit}" for unit in range(1, model.layers[-1] + 1)]
        parts.append(pd.DataFrame(model.features(inputs), columns=names).astype(float).round(8))
    return pd.concat(parts, axis=1)
