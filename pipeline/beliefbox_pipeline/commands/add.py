"""`beliefbox add`: from a user's table or images to an experiment in params.yaml."""

import os
import re
from contextlib import suppress
from dataclasses import fields, replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from beliefbox.core.errors import BeliefboxError
from beliefbox.core.files import write_whole
from beliefbox.methods import METHODS, PRETRAINED, REFERENCE, lineage
from beliefbox.study.rows import Dataset
from beliefbox.study.settings import check_name
from beliefbox.study.splits import FittedSplit, Sides, Splitter
from beliefbox.training.recipes import default_recipe
from beliefbox_pipeline.commands.add_request import Reading, Request, stored_path
from beliefbox_pipeline.commands.add_table import read_table
from beliefbox_pipeline.commands.new_experiment import experiment_for, own_comments, split_settings
from beliefbox_pipeline.commands.select import save_selection
from beliefbox_pipeline.commands.table_summary import describe_classes, describe_images
from beliefbox_pipeline.datasets.own_images import read_image_dataset
from beliefbox_pipeline.datasets.split_checks import split_notices, with_origin
from beliefbox_pipeline.readers.files import ReadOptions
from beliefbox_pipeline.terminal import say, warn
from beliefbox_pipeline.workspace.data_settings import SIZE, DataSettings, take_schema
from beliefbox_pipeline.workspace.own_files import files_under
from beliefbox_pipeline.workspace.params import Params
from beliefbox_pipeline.workspace.params_file import EXAMPLE, built_in, read_params, read_yaml
from beliefbox_pipeline.workspace.paths import Workspace

# A wider table's columns go into a file of their own, so that params.yaml stays short.
_MOST_COLUMNS_LISTED = 50
_METRICS_OF_CLASSES = ("error", "balanced_error", "log_loss", "roc_auc")
_FOR_IMAGES = ("file", "labels", "size", "methods", "metric", "name", "test", "replace")


def add(workspace: Workspace, request: Request) -> None:
    """Register and select an experiment on your own table or images."""
    with workspace.editing_params():
        _add(workspace, request)


def _add(workspace: Workspace, request: Request) -> None:
    params, name = read_params(workspace.params), _experiment_name(request)
    if name in params.experiments and not request.replace:
        raise BeliefboxError(
            f"{workspace.params} already has an experiment {name!r}. "
            "Choose another --name, or pass --replace"
        )
    methods = _methods(request)
    _check_metric(request)
    read = _read_images if request.of_images else read_table
    dataset, data, describe = read(workspace, request)
    labels = dataset.rows.codes[dataset.rows.codes >= 0]
    if methods:
        data |= split_settings(labels, "test_file" in data, request.metric)
    if request.target:
        del data["class_weights"]
    unlabelled, width = len(dataset.rows.table) - len(labels), dataset.rows.table.shape[1]
    is_weighted = data.get("class_weights") == "balanced"
    recipe = default_recipe(request.task, len(labels), width, unlabelled, is_weighted)
    data |= dict(recipe.encoding)
    settings = DataSettings.model_validate(data)
    try:
        splitter, sides = _split(dataset, data)
        split = replace(FittedSplit.fit(splitter.rows, sides, splitter.settings), sides=sides)
        split.preprocessing.check_usable()
    except BeliefboxError as error:
        raise with_origin(error, dataset.rows, settings) from None

    saved, schema = dict(data), None
    if len(data.get("columns", ())) > _MOST_COLUMNS_LISTED:
        schema, saved["schema_file"] = take_schema(saved), _schema_path(workspace, params, name)
    document = read_yaml(workspace.params, keep_comments=True)
    document.setdefault("experiments", {})[name] = experiment_for(
        saved, recipe, methods, request.metric
    )
    is_untouched = params.experiments.get(EXAMPLE) == built_in().experiments[EXAMPLE]
    if is_untouched and name != EXAMPLE and not files_under(workspace.splits(EXAMPLE)):
        del document["experiments"][EXAMPLE]  # `beliefbox select` brings it back
    of_tables = [key for key, other in params.selected_experiments.items() if other.data.file]
    save_selection(workspace, document, [*of_tables, name], own_comments())
    if schema:
        write_whole(workspace.root / saved["schema_file"], schema)
        say(f"The columns' kinds are in {saved['schema_file']}. Keep it with params.yaml.")

    describe(split)
    if request.task in ("classes", "images"):
        describe_classes(splitter, sides, request.metric)
    for notice in split_notices(dataset, settings, split, splitter.test):
        warn(notice)
    if methods and request.methods is None:
        say("The study has DBN-FFN and the baselines. `--methods all` compares all nine methods.")
    say(f"Wrote experiment {name} into {workspace.params}, and selected it. Run `dvc repro`.")


def _read_images(workspace: Workspace, request: Request) -> Reading:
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
    data |= {key: stored_path(workspace, path) for key, path in paths.items() if path}
    if size := request.size:
        data["size"] = size.lower() if "x" in size.lower() else f"{size}x{size}"
        if not re.fullmatch(SIZE, data["size"]):
            raise BeliefboxError(
                f"--size {size}: should be a width and a height, as in 32 or 32x24"
            )
    dataset = read_image_dataset(workspace.root, DataSettings.model_validate(data))
    assert dataset.rows.reading and dataset.rows.reading.images
    height, width, *_ = dataset.rows.reading.images.image_shape
    data["size"] = f"{width}x{height}"
    return Reading(dataset, data, partial(describe_images, request.file))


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


def _split(dataset: Dataset, data: dict[str, Any]) -> tuple[Splitter, Sides]:
    """The sides of the last fold. Too few groups or moments for folds get one split, in `data`."""
    if folds := data.get("folds"):
        with suppress(BeliefboxError):
            splitter = Splitter(dataset, DataSettings.model_validate(data))
            return splitter, [splitter.sides(0, fold) for fold in range(1, folds + 1)][-1]
        del data["folds"]
        data |= {"validation_fraction": 0.2, "validation_per_seed": True}
    splitter = Splitter(dataset, DataSettings.model_validate(data))
    return splitter, splitter.sides(0)


def _experiment_name(request: Request) -> str:
    whole_name = Path(os.path.abspath(request.file)).name  # noqa: PTH100
    stem = re.sub(r"[^A-Za-z0-9_-]+", "-", whole_name.partition(".")[0]).strip("-_")
    try:
        return check_name(stem[:64] or "table" if request.name is None else request.name)
    except ValueError as error:
        raise BeliefboxError(f"--name: {error}") from None


def _schema_path(workspace: Workspace, params: Params, name: str) -> str:
    """The file of the experiment that is replaced, unless another uses it too, or a new one."""
    paths = {key: experiment.data.schema_file for key, experiment in params.experiments.items()}
    replaced = paths.pop(name, None)
    if replaced and replaced not in paths.values():
        return replaced
    choices = (f"schemas/{name}{f'-{n}' if n > 1 else ''}.json" for n in count(1))
    return next(path for path in choices if not (workspace.root / path).exists())
