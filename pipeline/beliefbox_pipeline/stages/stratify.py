"""Splitting rows into training, validation and test, and preprocessing the first two."""

from dataclasses import replace

from beliefbox.core import limits
from beliefbox.core.errors import BeliefboxError
from beliefbox.study.rows import Dataset
from beliefbox.study.splits import FittedSplit, Splitter, all_rows
from beliefbox_pipeline.arguments import ExperimentName
from beliefbox_pipeline.datasets.own_images import read_image_dataset
from beliefbox_pipeline.datasets.own_table import read_table_dataset
from beliefbox_pipeline.datasets.public import read_public
from beliefbox_pipeline.datasets.split_checks import check_split, split_notices, with_origin
from beliefbox_pipeline.stored import split_files
from beliefbox_pipeline.terminal import say, warn
from beliefbox_pipeline.workspace.data_settings import DataSettings
from beliefbox_pipeline.workspace.params import Experiment
from beliefbox_pipeline.workspace.params_file import read_experiment
from beliefbox_pipeline.workspace.paths import Workspace


def stratify(workspace: Workspace, name: ExperimentName) -> None:
    """Split the data into training, validation and test rows."""
    experiment = read_experiment(workspace.params, name)
    dataset = _read(workspace, experiment.data)
    check_split(dataset, experiment.data, f"experiments.{name}.data")
    write_splits(workspace, name, experiment, dataset)


def write_splits(workspace: Workspace, name: str, experiment: Experiment, dataset: Dataset) -> None:
    settings = experiment.data
    folders = {
        split_files.split_folder(workspace, name, experiment, d): d for d in experiment.repeats
    }
    try:
        splitter = Splitter(dataset, settings, experiment.seeds[0])
        with workspace.only_one(f"stratify.{name}"):
            split_files.clear_splits(workspace, name)
            split_files.write_test_rows(workspace, name, splitter.test_to_store())
            for folder, repeat in folders.items():
                training, validation, unlabelled = sides = splitter.sides(*repeat)
                split = FittedSplit.fit(splitter.rows, sides, settings)
                split_files.write_split(folder, split, splitter.groups)
            split.preprocessing.check_usable()
            if experiment.handover:
                _write_final_splits(workspace, name, experiment, splitter)
    except BeliefboxError as error:
        raise with_origin(error, dataset.rows, settings) from None
    tested = len(splitter.test.table)
    counts = f"{len(training):,} training, {len(validation):,} validation and "
    if settings.folds:
        counts += f"about {tested // settings.folds:,} test rows in each of {settings.folds} folds"
    else:
        counts += f"{tested:,} test rows"
    if len(unlabelled):
        counts += f", and {len(unlabelled):,} unlabelled"
    say(f"{name}: {counts}")
    for notice in split_notices(dataset, settings, replace(split, sides=sides), splitter.test):
        warn(notice)


def _read(workspace: Workspace, settings: DataSettings) -> Dataset:
    if settings.source == "table":
        return read_table_dataset(workspace.root, settings)
    if settings.source == "images":
        return read_image_dataset(workspace.root, settings)
    folder = workspace.raw(settings.source)
    try:
        dataset = read_public(folder, settings.source)
    except FileNotFoundError as error:
        raise BeliefboxError(
            f"{error.filename} is missing. Run `beliefbox download {settings.source}`"
        ) from None
    limits.check_limit(folder, len(dataset.rows.table), "rows", limits.MAX_ROWS)
    return dataset


def _write_final_splits(
    workspace: Workspace, name: str, experiment: Experiment, splitter: Splitter
) -> None:
    whole = FittedSplit.fit(splitter.rows, all_rows(splitter.rows), splitter.settings)
    splits = [whole, *whole.for_final_fit(experiment.networks, experiment.seeds[0])]
    folders = split_files.final_folders(workspace, name, experiment)
    for folder, split in zip(folders, splits, strict=False):
        split_files.write_split(folder, split, splitter.groups)
    split_files.write_profile(folders[0], whole.profile())
