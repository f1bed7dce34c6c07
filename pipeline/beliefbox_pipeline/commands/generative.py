"""`beliefbox impute` and `beliefbox sample`. They stream, and never import TensorFlow."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import typer

from beliefbox.core.data import chunks
from beliefbox.core.errors import BeliefboxError, in_file
from beliefbox.core.limits import MAX_ROWS, check_limit
from beliefbox.inputs.filling import filled
from beliefbox.inputs.images import is_picture, sheet_of
from beliefbox.inputs.reader import as_text
from beliefbox.inputs.schema import with_columns
from beliefbox.trained.cells import fills
from beliefbox.trained.image_model import ImageModel, can_draw
from beliefbox.trained.model import Model
from beliefbox.trained.model_file import load_model, unpack, unpacked_model
from beliefbox_pipeline.arguments import CheckInputs, ModelFile, OutputTable, Seed, TableToUse
from beliefbox_pipeline.commands.output import TableOutput, check_output, open_output
from beliefbox_pipeline.datasets.model_rows import Chunk, ModelRows
from beliefbox_pipeline.readers.files import ReadOptions
from beliefbox_pipeline.terminal import say, warn

_MOST_IMAGES = 10_000


def impute(
    path: ModelFile,
    file: TableToUse,
    output: OutputTable,
    options: ReadOptions,
    draws: Annotated[
        int | None,
        typer.Option(min=1, max=10_000, help="Write this many copies, each filled at random."),
    ] = None,
    seed: Seed = 0,
    check_inputs: CheckInputs = True,
) -> None:
    """Write a table with its missing cells filled."""
    model = load_model(path)
    with in_file(path):
        model.check_cells()
    writer = TableOutput(output, path, file)
    random = np.random.default_rng(seed) if draws else None
    counts: list[int] = []

    def open_rows() -> ModelRows:
        return ModelRows(
            model,
            file,
            options,
            check_inputs=check_inputs,
            may_be_empty=True,
            stored=writer.is_parquet,
        )

    def pieces() -> Iterator[pd.DataFrame]:
        for draw in range(1, (draws or 1) + 1):
            rows = source if draw == 1 else open_rows()
            for chunk in rows:
                cells = _typed(model, chunk) if writer.is_parquet else chunk.raw.apply(as_text)
                with in_file(file):
                    values = fills(model.cells, chunk.inputs, random)
                    table = filled(cells, values, model.preprocessing, rows.reading)
                counts.append(sum(len(places) for places, _ in values.values()))
                table = table.rename(columns=rows.headers)
                if draws:
                    table.insert(0, "draw (number)" if "draw" in table else "draw", draw)
                yield table

    source = open_rows()
    numbers = [source.headers.get(name, name) for name in _read_as_numbers(model)]
    writer.write(pieces(), numbers)
    for notice in source.notices():
        warn(notice)
    per_draw = f" in each of {draws} draws" if draws else ""
    writer.report(f", with {sum(counts) // (draws or 1):,} cells filled{per_draw}")


def _read_as_numbers(model: Model) -> list[str]:
    """A column that was constant in training may hold anything."""
    return [name for name in model.schema.kinds if name not in model.schema.constants]


def _typed(model: Model, chunk: Chunk) -> pd.DataFrame:
    """A Parquet file's columns as they are, and another file's numbers and dates as such."""
    if chunk.stored is not None:
        return chunk.stored
    return with_columns(chunk.raw, {name: chunk.inputs[name] for name in _read_as_numbers(model)})


def sample(
    path: ModelFile,
    rows: Annotated[int, typer.Option(min=1, max=MAX_ROWS, help="How many to draw.")] = 100,
    given: Annotated[
        list[str] | None, typer.Option(help="COLUMN=VALUE, which every drawn row then has.")
    ] = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A .csv or .parquet file, or .png for images.")
    ] = Path("-"),
    seed: Seed = 0,
) -> None:
    """Draw new rows that are like the training rows, or a PNG sheet of new images."""
    random = np.random.default_rng(seed)
    tensors, header = unpack(path)
    if can_draw(tensors, header):
        values = dict(_column_and_value(pair, []) for pair in given or ())
        _draw_sheet(ImageModel.unpacked(tensors, header, path), path, rows, values, output, random)
        return
    model = unpacked_model(tensors, header, path)
    names = model.preprocessing.names
    values = dict(_column_and_value(pair, names) for pair in given or ())
    writer = TableOutput(output, path)

    def pieces() -> Iterator[pd.DataFrame]:
        for chunk in chunks(rows, model.preprocessing.width):
            with in_file(path):
                table = model.sample(chunk.stop - chunk.start, random, values)
            yield table

    writer.write(pieces())
    writer.report()


def _column_and_value(given: str, names: list[str]) -> tuple[str, str]:
    """A name or a value may hold = too."""
    if "=" not in given:
        raise BeliefboxError(f"--given {given!r}: should be COLUMN=VALUE")
    starts = [name for name in names if given.startswith(f"{name}=")]
    name = max(starts, key=len, default=given.partition("=")[0])
    return name.strip(), given[len(name) + 1 :]


def _draw_sheet(
    model: ImageModel,
    path: Path,
    count: int,
    given: dict[str, str],
    output: Path,
    random: np.random.Generator,
) -> None:
    """A PNG sheet of the images that a generator draws."""
    from PIL import Image

    shape = model.header.image_shape
    check_limit("--rows", count, "images on a sheet", _MOST_IMAGES)
    check_output(output, path)
    if output.suffix.lower() != ".png":
        raise BeliefboxError(f"{path}: draws images, so give an --output that ends in .png")
    if set(given) - {"label"}:
        raise BeliefboxError(f"{path}: draws images, so --given takes only label=CLASS")
    if not is_picture(shape):
        raise BeliefboxError(
            f"{path}: its images have shape {shape}, which is no picture. Fit the generator on an "
            "array of (images, height, width), with a last axis of 3 for colour"
        )
    with in_file(path):
        images = model.sample(count, given.get("label"), random).reshape(count, *shape)
    with open_output(output) as stream:
        Image.fromarray(sheet_of(images, math.ceil(math.sqrt(count)))).save(stream, "PNG")
    say(f"Wrote {count:,} images to {output}")
