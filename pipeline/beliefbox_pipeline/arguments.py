"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

ExperimentName = Annotated[
    str, Argument(metavar="experiment", help="An experiment in params.yaml.")
]
ModelFile = Annotated[Path, Argument(metavar="model", help="A .safetensors model file.")]
TableToUse = Annotated[Path, Argument(help="A table with the model's columns.")]
TableOrImages = Annotated[Path, Argument(help="A table, or a folder or array of images.")]
OutputTable = Annotated[
    Path, Option("--output", "-o", help="A .csv or .parquet file, or - for standard output.")
]
Seed = Annotated[int, Option(min=0, help="Another seed gives other draws.")]
CheckInputs = Annotated[
    bool, Option(help="Refuse a file in which a column is lost, or has other units.")
]
