"""`beliefbox predict`. It streams, and never imports TensorFlow."""

import csv
import sys
from contextlib import nullcontext
from pathlib import Path

import pandas as pd

from beliefbox.core.errors import BeliefboxError
from beliefbox.core.files import output_stream
from beliefbox.trained.model import Model
from beliefbox.trained.model_file import load_model
from beliefbox.trained.serving import prediction_table
from beliefbox_pipeline.commands.output_path import check_output
from beliefbox_pipeline.datasets.model_rows import ModelRows
from beliefbox_pipeline.tables import spreadsheet
from beliefbox_pipeline.tables.typed import as_text
from beliefbox_pipeline.terminal import say, warn

_OUTPUT_CELLS = 2**20


def predict(
    path: Path,
    file: Path,
    output: Path,
    features: bool,
    sheet: str | None,
    decimal: str,
    encoding: str | None,
    keep: list[str],
    novelty: bool,
    check_inputs: bool,
) -> None:
    model = load_model(path)
    if not (model.has_head or features):
        raise BeliefboxError(f"{path}: is a pretrained stack, which gives only --features")
    if novelty:
        try:
            model.check_profile()
        except BeliefboxError as error:
            raise BeliefboxError(f"{path}: {error}") from None
    piped = output == Path("-")
    check_output(output, path, file)
    if output.suffix.lower() in (".xlsx", ".parquet", ".npz", ".gz", ".tsv"):
        raise BeliefboxError(f"{output}: the output is CSV, so give it a name that ends in .csv")
    source = ModelRows(model, file, sheet, decimal, encoding, None, keep, check_inputs)
    rows, unusual = 0, 0
    step = max(1, _OUTPUT_CELLS // (len(model.classes) + features * model.layers[-1]))

    with nullcontext(sys.stdout.buffer) if piped else output_stream(output) as stream:
        for chunk in source:
            for start in range(0, len(chunk.inputs), step):
                try:
                    predictions = _answers(
                        model, chunk.inputs.iloc[start : start + step], features, novelty
                    )
                except BeliefboxError as error:
                    raise BeliefboxError(f"{file}: {error}") from None
                unusual += int(predictions["unusual"].sum())
                _prepend(predictions, chunk.raw.iloc[start : start + step], keep)
                # Quoted, so that no spreadsheet splits a class's name at a separator of its own.
                text = predictions.to_csv(
                    header=not rows, index=False, quoting=csv.QUOTE_NONNUMERIC
                )
                stream.write(text.encode())
                rows += len(predictions)
        stream.flush()

    for notice in source.notices():
        warn(notice)
    # Standard output may be the output itself, under a name such as /dev/stdout.
    if not piped and output.is_file() and not output.is_relative_to("/dev"):
        marked = f". {unusual:,} are marked `unusual`: they are unlike the training rows"
        say(f"Wrote {rows:,} rows to {output}" + marked * bool(unusual))


def _answers(model: Model, inputs: pd.DataFrame, features: bool, novelty: bool) -> pd.DataFrame:
    parts = []
    if model.has_head:
        predictions = prediction_table(model, inputs).round(8)
        safe = {str(name): spreadsheet.as_text(name) for name in model.classes}
        parts.append(predictions.assign(prediction=predictions["prediction"].map(safe)))
    if novelty:
        parts.append(pd.DataFrame({"novelty": model.novelty(inputs).round(3)}))
    if features:
        names = [f"feature_{unit}" for unit in range(1, model.layers[-1] + 1)]
        values = model.features(inputs, check_inputs=False)
        parts.append(pd.DataFrame(values, columns=names).astype(float).round(8))
    predictions = pd.concat(parts, axis=1)
    # Last, so that the other columns keep their places whatever is asked for.
    marks = predictions.pop("unusual") if model.has_head else model.unusual(inputs)
    return predictions.assign(unusual=marks)


def _prepend(predictions: pd.DataFrame, raw: pd.DataFrame, keep: list[str]) -> None:
    """As text, so that an id such as 007 stays as it is."""
    for place, name in enumerate(dict.fromkeys(keep)):
        heading = spreadsheet.as_text(f"{name} (input)" if name in predictions else name)
        predictions.insert(place, heading, as_text(raw[name]).map(spreadsheet.as_text).to_numpy())
