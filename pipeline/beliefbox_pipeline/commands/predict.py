"""`beliefbox predict`. It streams, and never imports TensorFlow."""

from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np
import pandas as pd
import typer

from beliefbox.core.decision import COVERAGE
from beliefbox.core.errors import BeliefboxError, in_file
from beliefbox.inputs.reader import as_text
from beliefbox.trained.model import Model
from beliefbox.trained.model_file import load_model
from beliefbox.trained.serving import novelty_table, prediction_table, reasons_table
from beliefbox_pipeline.arguments import CheckInputs, ModelFile, OutputTable, TableOrImages
from beliefbox_pipeline.commands.output import TableOutput, show_drift
from beliefbox_pipeline.datasets.model_rows import Chunk, ModelRows
from beliefbox_pipeline.readers.files import ReadOptions
from beliefbox_pipeline.readers.images import FILE
from beliefbox_pipeline.terminal import warn

_OUTPUT_CELLS = 2**20


def predict(
    path: ModelFile,
    file: TableOrImages,
    output: OutputTable,
    options: ReadOptions,
    features: Annotated[
        bool, typer.Option("--features", help="Write the top hidden layer too.")
    ] = False,
    keep: Annotated[
        list[str] | None, typer.Option(help="A column to copy to the output, such as an id.")
    ] = None,
    novelty: Annotated[
        bool,
        typer.Option(
            "--novelty", help="Add how unusual each row is, and its most surprising cell."
        ),
    ] = False,
    explain: Annotated[
        bool,
        typer.Option("--explain", help="Add each row's three strongest columns and their effects."),
    ] = False,
    interval: Annotated[
        float | None,
        typer.Option(help="For a number: the share of values between low and high, if not 0.9."),
    ] = None,
    check_inputs: CheckInputs = True,
) -> None:
    """Write every row's prediction, with each class's probability or with an interval."""
    model, keep = load_model(path), keep or []
    novelty |= not (model.has_head or features) and model.evidence is not None
    if not (model.has_head or features or novelty):
        raise BeliefboxError(f"{path}: is a pretrained stack, which gives only --features")
    if explain and not model.has_head:
        raise BeliefboxError(f"{path}: was trained without labels, so has no prediction to explain")
    if interval is not None and not (model.has_head and model.target):
        raise BeliefboxError(f"{path}: does not predict a number, so it gives no --interval")
    coverage = COVERAGE if interval is None else interval
    with in_file("--interval"):
        model.decision.interval_levels(coverage)
    if novelty:
        with in_file(path):
            model.check_profile()
    writer = TableOutput(output, path, file)
    stored = writer.is_parquet and bool(keep)
    source = ModelRows(model, file, options, None, keep, check_inputs, stored=stored)
    step = max(1, _OUTPUT_CELLS // (len(model.classes) + 1 + features * model.layers[-1]))
    marked, drift = [], model.drift_counter()
    if model.preprocessing.images and FILE in source.names:
        keep = [FILE, *keep]
    names = {heading: source.name_of(heading) for heading in keep}
    # Parquet has types, so a class such as 7 stays a number there, as in `Model.predict`.
    classes = pd.Series(np.asarray(model.classes), np.array(model.classes, str))

    def pieces() -> Iterator[pd.DataFrame]:
        for chunk in source:
            drift.add(chunk.inputs)
            kept = _kept(chunk, names)
            for rows in (slice(at, at + step) for at in range(0, len(chunk.inputs), step)):
                inputs = chunk.inputs.iloc[rows]
                with in_file(file):
                    table = _predictions(model, inputs, features, novelty, coverage)
                    if explain:
                        reasons = reasons_table(model, inputs, chunk.raw.iloc[rows])
                        table = table.join(reasons.round(_decimals(model)))
                if writer.is_parquet and model.has_head and not model.target:
                    table["prediction"] = table["prediction"].map(classes)
                # Last, so that the other columns keep their places whatever is asked for.
                table["unusual"] = table.pop("unusual")
                marked.append(int(table["unusual"].sum()))
                for place, (heading, cells) in enumerate(kept.items()):
                    heading = f"{heading} (input)" if heading in table else heading
                    table.insert(place, heading, cells.array[rows])
                yield table

    writer.write(pieces())
    for notice in source.notices():
        warn(notice)
    more = f". {sum(marked):,} are marked `unusual`: they are unlike the training rows"
    writer.report(more if any(marked) else "")
    show_drift(drift)


def _predictions(
    model: Model, inputs: pd.DataFrame, features: bool, novelty: bool, coverage: float
) -> pd.DataFrame:
    parts = []
    if model.has_head:
        parts.append(prediction_table(model, inputs, coverage).round(_decimals(model)))
    if novelty:
        parts.append(novelty_table(model, inputs))
    if features:
        names = [f"feature_{unit}" for unit in range(1, model.layers[-1] + 1)]
        values = model.features(inputs, check_inputs=False)
        parts.append(pd.DataFrame(values, columns=names).astype(float).round(8))
    predictions = pd.concat(parts, axis=1)
    return predictions if model.has_head else predictions.assign(unusual=model.unusual(inputs))


def _decimals(model: Model) -> int:
    return model.target.decimals if model.target else 8


def _kept(chunk: Chunk, names: dict[str, str]) -> "dict[str, pd.Series[Any]]":
    """By heading. Without a stored type they are text, so that an id such as 007 stays as it is."""
    if chunk.stored is not None:
        return {heading: chunk.stored[name] for heading, name in names.items()}
    return {heading: as_text(chunk.raw[name]) for heading, name in names.items()}
