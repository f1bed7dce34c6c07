"""Splitting rows into training, validation and test, and preprocessing the first two."""

from importlib import import_module
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from beliefbox.core import limits
from beliefbox.core.data import Array, balanced_weights
from beliefbox.core.errors import BeliefboxError
from beliefbox.core.memory import check_memory
from beliefbox.inputs.column_fitting import fit_preprocessing
from beliefbox.inputs.preprocessing import Preprocessing
from beliefbox.inputs.splitting import with_stand_ins
from beliefbox.trained.novelty import fit_profile
from beliefbox.trained.usual_class import UsualClass
from beliefbox_pipeline.datasets.dataset import Dataset
from beliefbox_pipeline.datasets.dependent_rows import check_split
from beliefbox_pipeline.datasets.own_table import read_table_dataset
from beliefbox_pipeline.datasets.splitter import Splitter
from beliefbox_pipeline.stored import split_files
from beliefbox_pipeline.study.data_settings import DataSettings, UsualClassSettings
from beliefbox_pipeline.study.params import Experiment
from beliefbox_pipeline.study.params_file import read_experiment
from beliefbox_pipeline.study.sources import SOURCES
from beliefbox_pipeline.study.workspace import Workspace
from beliefbox_pipeline.terminal import say, warn

_FEWEST_USUAL_ROWS = 100


def stratify(workspace: Workspace, name: str) -> None:
    experiment = read_experiment(workspace.params, name)
    dataset = _read(workspace, experiment.data)
    check_split(dataset, experiment.data, f"experiments.{name}.data")
    write_splits(workspace, name, experiment, dataset)


def write_splits(workspace: Workspace, name: str, experiment: Experiment, dataset: Dataset) -> None:
    settings = experiment.data
    splitter = Splitter(dataset, settings, experiment.seeds[0])
    folders = {
        split_files.split_folder(workspace, name, experiment, d): d for d in experiment.draws
    }
    with workspace.only_one(f"stratify.{name}"):
        split_files.clear_splits(workspace, name)
        split_files.write_test_rows(workspace, name, splitter.test)
        try:
            for folder, draw in folders.items():
                training, validation, unlabelled = splitter.sides(*draw)
                fitted = _write(folder, splitter, training, validation, unlabelled)
            if experiment.handover:
                _write_whole(split_files.whole_folder(workspace, name), splitter)
        except BeliefboxError as error:
            raise BeliefboxError(f"{splitter.origin}: {error}") from None
    tested = len(splitter.test.table)
    say(
        f"{name}: {len(training):,} training, {len(validation):,} validation and "
        + (
            f"about {tested // n:,} test rows in each of {n} folds"
            if (n := settings.folds)
            else f"{tested:,} test rows"
        )
        + (f", and {len(unlabelled):,} unlabelled" if len(unlabelled) else "")
    )
    for notice in splitter.notices(training, validation, fitted):
        warn(notice)


def _read(workspace: Workspace, settings: DataSettings) -> Dataset:
    if settings.source == "table":
        return read_table_dataset(workspace.root, settings)
    folder = workspace.raw(settings.source)
    reader = import_module(f"beliefbox_pipeline.datasets.{SOURCES[settings.source].module}")
    try:
        dataset: Dataset = reader.read(folder, settings.source)
    except FileNotFoundError as error:
        raise BeliefboxError(
            f"{error.filename} is missing. Run `beliefbox download {settings.source}`"
        ) from None
    limits.check_limit(folder, len(dataset.rows.table), "rows", limits.MAX_ROWS)
    return dataset


def _write_whole(folder: Path, splitter: Splitter) -> None:
    labelled, unlabelled = splitter.whole
    fitted = _write(folder, splitter, labelled, labelled[:0], unlabelled)
    table = splitter.rows.table.iloc[np.concatenate(splitter.whole)]
    with threadpool_limits(1):  # the same bytes on any number of cores
        split_files.write_profile(folder, fit_profile(table, fitted))


def _write(
    folder: Path, splitter: Splitter, training: Array, validation: Array, unlabelled: Array
) -> Preprocessing:
    table, labels, settings = splitter.rows.table, splitter.labels, splitter.settings
    if settings.refit:
        training = np.sort(np.concatenate([training, validation]))
    seen = np.concatenate([training, unlabelled])
    if len(validation):
        validation = with_stand_ins(labels, training, validation)
    preprocessing = fit_preprocessing(table, settings, seen)
    preprocessing = preprocessing.model_copy(update={"reading": splitter.reading})
    remedy = "drop text columns with many values, or set `categories: ordinal`"
    check_memory("the encoded table", 4 * len(seen) * preprocessing.width, remedy)
    split_files.write_inputs(folder / "inputs.npy", table, seen, preprocessing)
    split_files.write_inputs(folder / "validation_inputs.npy", table, validation, preprocessing)
    split_files.write_array(folder / "labels.npy", labels[training])
    split_files.write_array(folder / "validation_labels.npy", labels[validation])
    split_files.write_array(folder / "validation_groups.npy", splitter.groups[validation])
    if settings.class_weights == "balanced" or settings.class_factors:
        weights = _row_weights(labels[training], splitter.classes, settings)
        split_files.write_array(folder / "row_weights.npy", weights)
    if settings.usual_class:
        _write_usual_class(folder, splitter.classes, settings.usual_class)
    split_files.describe_split(folder, splitter.classes, preprocessing)
    split_files.note_settings(folder, settings)
    return preprocessing


def _write_usual_class(folder: Path, classes: list[str], usual: UsualClassSettings) -> None:
    if usual.name not in classes:
        raise BeliefboxError(f"usual_class: {usual.name!r} is not one of {classes[:30]}")
    data, label = split_files.read_data(folder), classes.index(usual.name)
    if (rows := (data.labels == label).sum()) < _FEWEST_USUAL_ROWS:
        raise BeliefboxError(
            f"usual_class: {usual.name!r} has {rows} training rows, and needs {_FEWEST_USUAL_ROWS}"
        )
    with threadpool_limits(1):
        fitted = UsualClass.fit(data, label, len(classes), usual.share)
    split_files.write_usual_class(folder, fitted.tensors)


def _row_weights(labels: Array, classes: list[str], settings: DataSettings) -> Array:
    if unknown := [name for name in settings.class_factors if name not in classes]:
        raise BeliefboxError(f"class_factors: {unknown[0]!r} is not one of {classes[:30]}")
    weights = np.array([settings.class_factors.get(name, 1.0) for name in classes])[labels]
    if settings.class_weights == "balanced":
        weights *= balanced_weights(labels)
    return np.asarray(weights / weights.mean(), np.float32)
