"""A user's own images, read as their experiment's data settings say."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from beliefbox.core import limits
from beliefbox.core.data import Array
from beliefbox.core.errors import BeliefboxError
from beliefbox.core.runtime import check_memory
from beliefbox.inputs.images import LABEL, WHITE_BYTE, ImageFormat
from beliefbox.inputs.preprocessing import TableReading
from beliefbox.study.rows import Dataset, Rows
from beliefbox_pipeline.datasets.labels import labels_to_score, training_labels
from beliefbox_pipeline.readers.files import is_litter
from beliefbox_pipeline.readers.images import (
    FILE,
    ImageArrays,
    ImageFiles,
    Images,
    later_images,
    require_labels,
)
from beliefbox_pipeline.workspace.data_settings import DataSettings

# Images of one size keep it up to this many pixels. Others shrink to at most the usual number.
_MOST_PIXELS_KEPT, _USUAL_PIXELS = 64 * 64, 32 * 32
# JPEG keeps a grey image's channels about this close.
_GREY_SPREAD = 4 / WHITE_BYTE
# Three channels, as they are read and as they are scaled.
_BYTES_A_PIXEL = 48
_PARTS = {"train", "training", "val", "valid", "validation", "test", "testing"}


def read_image_dataset(root: Path, settings: DataSettings) -> Dataset:
    path = root / str(settings.file)
    images, notices = _training_images(root, settings)
    size, notes = settings.height_and_width or _usual_size(images.sizes()), images.notes
    limits.check_limit("--size", math.prod(size), "pixels", limits.MAX_COLUMNS)
    check_memory(path, len(notes) * math.prod(size) * _BYTES_A_PIXEL, "give a smaller --size")
    pixels = images.pixels((*size, 3) if images.may_have_colour else size)
    if images.may_have_colour and not (np.ptp(pixels, axis=3) > _GREY_SPREAD).any():
        pixels = pixels.mean(axis=3)
    limits.check_limit("--size", pixels[0].size, "values with colour", limits.MAX_COLUMNS)
    usual = ImageFormat(image_shape=pixels.shape[1:], white=images.white)
    labels, _ = training_labels(path, notes[LABEL], unlabelled=(), as_written=True)
    rows = _rows(usual.table(pixels), labels, notes)
    rows = replace(rows, reading=TableReading(label=LABEL, images=usual))
    if settings.test_file is None:
        return Dataset(rows, None, notices)

    path = root / settings.test_file
    images = later_images(path, usual)
    notes = images.notes
    require_labels(path, notes.columns)
    is_labelled, labels = labels_to_score(path, notes[LABEL], rows)
    table = usual.table(images.pixels(usual.image_shape)[is_labelled])
    return Dataset(rows, _rows(table, labels, notes[is_labelled]), notices)


def _training_images(root: Path, settings: DataSettings) -> tuple[Images, tuple[str, ...]]:
    path = root / str(settings.file)
    if not path.is_dir():
        labels = root / settings.labels_file if settings.labels_file else None
        arrays = ImageArrays.at(path, None, settings.height_and_width, labels)
        if LABEL not in arrays.notes:
            raise BeliefboxError(f"{path}: has no labels. Name their .npy file with --labels")
        return arrays, ()
    files = ImageFiles.at(path).files
    in_classes = [file for file in files if file.parent.name]
    if not in_classes:
        raise BeliefboxError(f"{path}: has no subfolders. Put each class's images into one")
    parts = sorted({file.parts[0] for file in in_classes if len(file.parts) > 2})
    if parts and _PARTS.issuperset(map(str.lower, parts)):
        raise BeliefboxError(
            f"{path}: its subfolder {parts[0]!r} is a part of the data, and no class. Add the "
            "folder of training images, and name that of test images with --test"
        )
    loose = [file for file in files if not file.parent.name]
    notices = [f"{path / file}: lies in no class's folder, and is left out" for file in loose]
    empty = {child.name for child in path.iterdir() if child.is_dir() and not is_litter(child.name)}
    empty -= {file.parts[0] for file in in_classes}
    notices += [f"{path / name}: holds no images, and is no class" for name in sorted(empty)]
    return ImageFiles(path, in_classes), tuple(notices[:5])


def _usual_size(sizes: Array) -> tuple[int, int]:
    size = np.median(sizes, axis=0)
    if (sizes != size).any() or size.prod() > _MOST_PIXELS_KEPT:
        size *= min(1, math.sqrt(_USUAL_PIXELS / size.prod()))
    height, width = np.maximum(size.round(), 1).astype(int).tolist()
    return height, width


def _rows(table: pd.DataFrame, labels: "pd.Categorical[str]", notes: pd.DataFrame) -> Rows:
    ids = pd.DataFrame({"row": notes.index + 1})
    if FILE in notes:
        ids["id"] = notes[FILE].array
    return Rows(table, labels, ids=ids)
