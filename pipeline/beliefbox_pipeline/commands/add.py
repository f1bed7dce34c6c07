"""`beliefbox add`: from a user's table or images to an experiment in params.yaml."""

import os
import re
from contextlib import suppress
from dataclasses import asdict, dataclass, fields
from functools import cached_property, partial
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import pandas as pd
from typer import Argument, Option

from beliefbox.core.errors import BeliefboxError
from beliefbox.inputs.schema import Schema
from beliefbox.inputs.spelling import match_names
from beliefbox.inputs.splitting import has_few_patterns
from beliefbox.methods import METHODS, PRETRAINED, REFERENCE, lineage
from beliefbox.study.rows import Dataset
from beliefbox.study.settings import check_name
from beliefbox.training.recipes import Task
from beliefbox_pipeline.commands.new_experiment import choose_recipe, save_experiment, try_split
from beliefbox_pipeline.commands.table_summary import (
    describe_classes,
    describe_columns,
    file_summary,
)
from beliefbox_pipeline.datasets.own_images import read_image_dataset
from beliefbox_pipeline.datasets.own_table import guess_lists, table_dataset
from beliefbox_pipeline.datasets.split_checks import (
    check_split,
    dependence_within,
    split_notices,
)
from beliefbox_pipeline.readers.files import ReadOptions
from beliefbox_pipeline.readers.layout import is_numbered, names_number_columns
from beliefbox_pipeline.readers.reading import TableFile, open_table, require_columns
from beliefbox_pipeline.readers.typed import array_names
from beliefbox_pipeline.readers.workbook import naming_other_sheets
from beliefbox_pipeline.terminal import say, warn
from beliefbox_pipeline.workspace.data_settings import SIZE, DataSettings
from beliefbox_pipeline.workspace.params_file import read_params
from beliefbox_pipeline.workspace.paths import Workspace

_METRICS_OF_CLASSES = ("error", "balanced_error", "log_loss", "roc_auc")
_FOR_IMAGES = ("file", "labels", "size", "methods", "metric", "name", "test", "replace")
_POSITION = re.compile(r"-?[0-9]{1,9}")


@dataclass(frozen=True, kw_only=True)
class Request:
    """The command's arguments."""

    file: Annotated[
        Path,
        Argument(
            help="A table: CSV or text, Excel, Parquet, JSON, ARFF, libsvm, .mat or .npz. Or "
            "images: a folder with a subfolder for each class, .npy, or Keras's .npz."
        ),
    ]
    label: Annotated[
        str | None,
        Option(
            help="The class column: its name, or its position from 1 (-1 is last). Without it or "
            "a --target, the model only fills cells, finds wrong ones and draws rows."
        ),
    ] = None
    target: Annotated[
        str | None, Option(help="In place of --label, a column of numbers to predict.")
    ] = None
    labels: Annotated[Path | None, Option(help="For a .npy of images: their classes.")] = None
    size: Annotated[
        str | None, Option(help="Resize images to this width and height: 32, or 32x24.")
    ] = None
    methods: Annotated[
        str | None, Option(help="The methods to train: `all`, or some such as dbn-ffn,ffn.")
    ] = None
    metric: Annotated[
        str | None,
        Option(help="What selects and compares: error, balanced_error, log_loss or roc_auc."),
    ] = None
    name: Annotated[str | None, Option(help="The experiment's name, if not the file's.")] = None
    test: Annotated[
        Path | None, Option(help="A separate file of test rows, or folder of images.")
    ] = None
    drop: Annotated[list[str] | None, Option(help="A column to leave out.")] = None
    text: Annotated[list[str] | None, Option(help="A column to read as categories.")] = None
    id: Annotated[
        str | None, Option(help="Name the rows by this column in the report, not by number.")
    ] = None
    group: Annotated[
        str | None, Option(help="Keep rows that share this column's value on one side.")
    ] = None
    time: Annotated[str | None, Option(help="Hold out the latest rows by this column.")] = None
    header: Annotated[
        bool | None, Option("--header/--no-header", help="Whether the columns have names.")
    ] = None
    options: ReadOptions
    repeats_apart: Annotated[
        bool, Option("--repeats-apart", help="Identical rows are separate observations.")
    ] = False
    independent: Annotated[
        bool,
        Option(
            "--independent",
            help="Split at random, though rows come in groups or periods or overlap the test file.",
        ),
    ] = False
    replace: Annotated[
        bool, Option("--replace", help="Overwrite an experiment of the same name.")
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


class _Reading(NamedTuple):
    dataset: Dataset
    #: The settings that read it.
    data: dict[str, Any]
    #: What to say of the file.
    summary: list[str]
    #: Why each column that is no input was left out.
    left_out: dict[str, str]


def add(workspace: Workspace, request: Request) -> None:
    """Register and select an experiment on your own table or images."""
    with workspace.editing_params():
        params, name = read_params(workspace.params), _experiment_name(request)
        if name in params.experiments and not request.replace:
            raise BeliefboxError(
                f"{workspace.params} already has an experiment {name!r}. "
                "Choose another --name, or pass --replace"
            )
        methods = _methods(request)
        _check_metric(request)
        read = _read_images if request.of_images else _read_table
        dataset, data, summary, left_out = read(workspace, request)
        recipe = choose_recipe(dataset, data, request.task, request.metric)
        splitter, split = try_split(dataset, data)
        save_experiment(workspace, params, name, data, recipe, methods, request.metric)

    for line in summary:
        say(line)
    if not request.of_images:
        describe_columns(split, data["text"], left_out)
    if request.task in ("classes", "images"):
        describe_classes(splitter, split.sides, request.metric)
    for notice in split_notices(dataset, DataSettings.model_validate(data), split, splitter.test):
        warn(notice)
    if methods and request.methods is None:
        say("The study has DBN-FFN and the baselines. `--methods all` compares all nine methods.")
    say(f"Wrote experiment {name} into {workspace.params}, and selected it. Run `dvc repro`.")


def _read_images(workspace: Workspace, request: Request) -> _Reading:
    plain = Request(file=request.file, options=ReadOptions())
    for name in (field.name for field in fields(request) if field.name not in _FOR_IMAGES):
        if getattr(request, name) != getattr(plain, name):
            raise BeliefboxError(
                f"{request.file}: holds images, which take only --" + ", --".join(_FOR_IMAGES[1:])
            )
    if request.labels and request.file.is_dir():
        raise BeliefboxError(
            f"{request.file}: takes no --labels, as its subfolders are the classes"
        )
    test = request.test or (request.file if "x_test" in request.arrays else None)
    paths = {"file": request.file, "labels_file": request.labels, "test_file": test}
    data: dict[str, Any] = {"source": "images"}
    data |= {key: _stored_path(workspace, path) for key, path in paths.items() if path}
    if size := request.size:
        data["size"] = size.lower() if "x" in size.lower() else f"{size}x{size}"
        if not re.fullmatch(SIZE, data["size"]):
            raise BeliefboxError(
                f"--size {size}: should be a width and a height, as in 32 or 32x24"
            )
    dataset = read_image_dataset(workspace.root, DataSettings.model_validate(data))
    assert dataset.rows.reading and dataset.rows.reading.images
    height, width, *colours = dataset.rows.reading.images.image_shape
    data["size"] = f"{width}x{height}"
    count, kind = len(dataset.rows.table), "colour" if colours else "grey"
    summary = f"{request.file}: {count:,} images, read in {kind} at {data['size']} pixels."
    return _Reading(dataset, data, [summary], {})


def _check_metric(request: Request) -> None:
    if request.metric is None:
        return
    if request.task == "columns":
        raise BeliefboxError("--metric: needs a --label or a --target to score")
    if request.target is not None and request.metric != "rmse":
        raise BeliefboxError("--metric: should be rmse for a --target")
    if request.target is None and request.metric not in _METRICS_OF_CLASSES:
        raise BeliefboxError(
            f"--metric: should be {', '.join(_METRICS_OF_CLASSES)}. For costs, set `metric: cost` "
            "and `costs` in params.yaml afterwards"
        )


def _methods(request: Request) -> list[str]:
    """Those asked for, with the ones that they start from."""
    if request.label is not None and request.target is not None:
        raise BeliefboxError("give --label for classes or --target for a number, and not both")
    if request.task == "columns" and request.methods is not None:
        raise BeliefboxError("--methods: these need a --label or a --target to learn")
    if request.methods is None:
        return [] if request.task == "columns" else [REFERENCE]
    if request.methods == "all":
        return list(METHODS)
    asked = [name.strip() for name in request.methods.split(",")]
    if unknown := [name for name in asked if name not in METHODS]:
        raise BeliefboxError(f"--methods: {unknown[0]!r} is not one of all, {', '.join(METHODS)}")
    needed = {earlier for name in asked for earlier in lineage(name)} - {PRETRAINED}
    return [name for name in METHODS if name in needed]


def _experiment_name(request: Request) -> str:
    whole_name = Path(os.path.abspath(request.file)).name  # noqa: PTH100
    stem = re.sub(r"[^A-Za-z0-9_-]+", "-", whole_name.partition(".")[0]).strip("-_")
    try:
        return check_name(stem[:64] or "table" if request.name is None else request.name)
    except ValueError as error:
        raise BeliefboxError(f"--name: {error}") from None


def _read_table(workspace: Workspace, request: Request) -> _Reading:
    if request.labels or request.size:
        raise BeliefboxError(f"{request.file}: is a table, and --labels and --size are for images")
    if request.group and request.time:
        raise BeliefboxError("split by --group or by --time, not by both")
    with naming_other_sheets(request.file, request.options.sheet):
        file = open_table(request.file, partial(_has_header, request), request.options)
        table = file.read_all()
        data, left_out = _data_settings(workspace, request, file, table)
        dataset = table_dataset(workspace.root, file, table, DataSettings.model_validate(data))
    counts = dataset.rows.labels.value_counts()
    if request.label and len(counts) > max(2, counts.sum() / 2):
        raise BeliefboxError(
            f"{request.file}, column {data['label']!r}: has {len(counts):,} different values in "
            f"{counts.sum():,} labelled rows, so it does not hold classes. Check --label"
        )
    if not (request.group or request.time) and has_few_patterns(dataset.rows.table):
        data["identical_rows"] = "apart"
    settings = DataSettings.model_validate(data)
    check_split(dataset, settings)
    # A clean test file gives true scores, but validation rows calibrate, so they too lie apart.
    dependence = dependence_within(dataset.rows, settings) if request.test else None
    if dependence and dependence.column:
        with suppress(BeliefboxError):  # as when the test file lacks that column
            apart = data | {dependence.kind: dependence.column}
            dataset = table_dataset(workspace.root, file, table, DataSettings.model_validate(apart))
            data = apart
    return _Reading(dataset, data, file_summary(file, dataset.rows, data), left_out)


def _has_header(request: Request, first: list[str], body: list[list[str]]) -> bool:
    if request.header is not None:
        return request.header
    given = request.predicted
    if given is None:
        return is_numbered(first) or names_number_columns(first, body) is not False
    if is_numbered(first) or not _POSITION.fullmatch(given):
        return True
    named = names_number_columns(first, body)
    if named:
        return True
    # Spectra have numbers for names, so the label column decides: its name is not a class.
    label = int(given) - (int(given) > 0)
    below = {cells[label] for cells in body if -len(cells) <= label < len(cells)}
    if named is False and (
        request.target or not below or first[label % len(first)] in {*below, ""}
    ):
        return False
    raise BeliefboxError(
        f"{request.file}: cannot tell whether the first row names the columns. "
        "Pass --header or --no-header"
    )


def _data_settings(
    workspace: Workspace, request: Request, file: TableFile, table: pd.DataFrame
) -> tuple[dict[str, Any], dict[str, str]]:
    """The settings that read the file, and why each column was left out."""

    def column(given: str) -> str:
        if given not in file.names and _POSITION.fullmatch(given):
            position = int(given)
            if not 0 < abs(position) <= len(file.names):
                raise BeliefboxError(
                    f"{file.path}: has no column {given}. Positions run from 1 to {len(file.names)}"
                )
            return file.names[position - (position > 0)]
        names = match_names(file.names, [given])
        require_columns(file.path, names, [given])
        return file.names[names.index(given)]

    def columns(given: list[str] | None) -> list[str]:
        parts = ([value] if value in file.names else value.split(",") for value in given or ())
        return [column(name) for names in parts for name in names]

    given = {role: getattr(request, role) for role in ("label", "target", "group", "time")}
    roles = {role: column(name) for role, name in given.items() if name is not None}
    if len(set(roles.values())) < len(roles):
        raise BeliefboxError(f"{file.path}: the label cannot also be the --group or the --time")
    row_names = None if request.id is None else column(request.id)
    # The column that names the rows is no input either way.
    asked = {name: "as asked" for name in columns(request.drop) if name != row_names}
    data: dict[str, Any] = {
        "source": "table",
        "file": _stored_path(workspace, request.file),
        **roles,
        "test_file": request.test and _stored_path(workspace, request.test),
        **asdict(request.options),
        "sheet": file.sheet,
        "skip_rows": sorted(request.options.skipped_rows),
        "id": row_names,
        "unlabelled": [],
        "identical_rows": "apart" if request.repeats_apart else "together",
        "independent": request.independent,
        "dates": [],
        "header": file.layout.has_header if file.layout else True,
        "columns": file.names,
        "text": columns(request.text),
        "drop": list(asked),
    }
    lists, left_out = guess_lists(file, table, DataSettings.model_validate(data))
    if "time" in roles and data["time"] not in [*asked, *data["text"]]:
        lists["dates"] += Schema.infer(table[[data["time"]]]).dates
    data |= lists
    # `text` and `drop` are written even if they are empty, since users add to them.
    unset = {key for key in data if data[key] == DataSettings.model_fields[key].default}
    unset -= {"text", "drop"}
    return {key: data[key] for key in data if key not in unset}, asked | left_out


def _stored_path(workspace: Workspace, path: Path) -> str:
    """Relative inside the workspace, so that it can move."""
    if not path.exists():
        raise BeliefboxError(f"{path}: no such file")
    whole, root = path.parent.resolve() / path.name, workspace.root.resolve()
    if root.is_relative_to(whole.resolve()):
        raise BeliefboxError(
            f"{path}: holds the workspace. Keep the images in a folder of their own"
        )
    return (whole.relative_to(root) if whole.is_relative_to(root) else whole).as_posix()
