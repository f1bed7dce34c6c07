"""What a user asks of `beliefbox add`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer

from beliefbox.core.errors import BeliefboxError
from beliefbox.study.rows import Dataset
from beliefbox.study.splits import FittedSplit
from beliefbox.training.recipes import Task
from beliefbox_pipeline.readers.files import ReadOptions
from beliefbox_pipeline.readers.typed import array_names
from beliefbox_pipeline.workspace.paths import Workspace


@dataclass(frozen=True, kw_only=True)
class Request:
    """The command's arguments."""

    file: Annotated[
        Path,
        typer.Argument(
            help="A table: CSV or text, Excel, Parquet, JSON, ARFF, libsvm, .mat or .npz. Or "
            "images: a folder with a subfolder for each class, .npy, or Keras's .npz."
        ),
    ]
    label: Annotated[
        str | None,
        typer.Option(
            help="The class column: its name, or its position from 1 (-1 is last). Without it or "
            "a --target, the model only fills cells, finds wrong ones and draws rows."
        ),
    ] = None
    target: Annotated[
        str | None, typer.Option(help="In place of --label, a column of numbers to predict.")
    ] = None
    labels: Annotated[Path | None, typer.Option(help="For a .npy of images: their classes.")] = None
    size: Annotated[
        str | None, typer.Option(help="Resize images to this width and height: 32, or 32x24.")
    ] = None
    methods: Annotated[
        str | None, typer.Option(help="The methods to train: `all`, or some such as dbn-ffn,ffn.")
    ] = None
    metric: Annotated[
        str | None,
        typer.Option(help="What selects and compares: error, balanced_error, log_loss or roc_auc."),
    ] = None
    name: Annotated[str | None, typer.Option(help="The experiment's name, if not the file's.")] = (
        None
    )
    test: Annotated[
        Path | None, typer.Option(help="A separate file of test rows, or folder of images.")
    ] = None
    drop: Annotated[list[str] | None, typer.Option(help="A column to leave out.")] = None
    text: Annotated[list[str] | None, typer.Option(help="A column to read as categories.")] = None
    id: Annotated[
        str | None, typer.Option(help="Name the rows by this column in the report, not by number.")
    ] = None
    group: Annotated[
        str | None, typer.Option(help="Keep rows that share this column's value on one side.")
    ] = None
    time: Annotated[str | None, typer.Option(help="Hold out the latest rows by this column.")] = (
        None
    )
    header: Annotated[
        bool | None, typer.Option("--header/--no-header", help="Whether the columns have names.")
    ] = None
    options: ReadOptions
    repeats_apart: Annotated[
        bool, typer.Option("--repeats-apart", help="Identical rows are separate observations.")
    ] = False
    independent: Annotated[
        bool,
        typer.Option(
            "--independent",
            help="Split at random, though rows come in groups or periods or overlap the test file.",
        ),
    ] = False
    replace: Annotated[
        bool, typer.Option("--replace", help="Overwrite an experiment of the same name.")
    ] = False

    @property
    def predicted(self) -> str | None:
        return self.label or self.target

    @cached_property
    def of_images(self) -> bool:
        """An .npz file holds a table, unless it has Keras's names and no column is asked for."""
        if self.file.is_dir() or self.file.suffix.lower() == ".npy":
            return True
        return not self.predicted and bool(
            "x_train" in self.arrays or (self.arrays and self.labels)
        )

    @cached_property
    def arrays(self) -> list[str]:
        """The names in an .npz file."""
        is_npz = self.file.suffix.lower() == ".npz" and self.file.is_file()
        return list(map(str.lower, array_names(self.file))) if is_npz else []

    @property
    def task(self) -> Task:
        if self.of_images:
            return "images"
        return "number" if self.target else "classes" if self.label else "columns"


class Reading(NamedTuple):
    dataset: Dataset
    #: The settings that read it.
    data: dict[str, Any]
    #: Says what was read, given a split of it.
    describe: Callable[[FittedSplit], None]


def stored_path(workspace: Workspace, path: Path) -> str:
    """Relative inside the workspace, so that it can move."""
    if not path.exists():
        raise BeliefboxError(f"{path}: no such file")
    whole, root = path.parent.resolve() / path.name, workspace.root.resolve()
    if root.is_relative_to(whole.resolve()):
        raise BeliefboxError(
            f"{path}: holds the workspace. Keep the images in a folder of their own"
        )
    return (whole.relative_to(root) if whole.is_relative_to(root) else whole).as_posix()
