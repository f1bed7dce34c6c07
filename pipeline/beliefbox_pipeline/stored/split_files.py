"""The files that stratify writes.

`training/<name>/` holds preprocessed arrays, where the name is `shared` or `seed-<n>`, with
`-fold-<k>` under cross-validation, or `whole` with `network-<k>` or `calibration` for the final
model.
`test/` holds raw rows, so that evaluate goes through each model's own preprocessing.
"""

import json
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import ValidationError

from beliefbox.core.data import Array, Data, Parameters, chunks
from beliefbox.core.errors import BeliefboxError
from beliefbox.core.files import file_digest, whole_file, write_whole
from beliefbox.core.settings import Settings
from beliefbox.inputs.preprocessing import Preprocessing
from beliefbox.study.entries import Repeat
from beliefbox.study.rows import Rows
from beliefbox.study.splits import FittedSplit
from beliefbox.trained.model_file import pack, unpack
from beliefbox_pipeline.workspace.data_settings import DataSettings
from beliefbox_pipeline.workspace.own_files import remove_own
from beliefbox_pipeline.workspace.params import Experiment
from beliefbox_pipeline.workspace.parser_lock import parser_lock
from beliefbox_pipeline.workspace.paths import Workspace

_DESCRIPTION = "split.json"
_PROFILE = "profile.safetensors"
_USUAL_CLASS = "usual_class.safetensors"
# Apart from the description, so that a setting that changes no row retrains nothing.
_SETTINGS = "settings.json"


class _Description(Settings):
    classes: list[str]
    preprocessing: Preprocessing
    checksums: dict[str, str]


@dataclass(frozen=True)
class Split:
    folder: Path
    classes: list[str]
    preprocessing: Preprocessing
    #: Stands for the whole folder, as the description holds each array's checksum.
    sha256: str

    @property
    def data(self) -> Data:
        return read_data(self.folder, self.preprocessing)

    @property
    def class_weights(self) -> Array | None:
        data = self.data
        if data.row_weights is None:
            return None
        return data.class_weights(len(self.classes))

    @property
    def usual_class(self) -> Parameters | None:
        path = self.folder / _USUAL_CLASS
        return unpack(path)[0] if path.exists() else None

    def validation_groups(self) -> Array:
        """Equal numbers mark validation rows that count as one. Format version 1 has none."""
        path = self.folder / "validation_groups.npy"
        return read_array(path) if path.exists() else np.arange(len(self.data.validation_labels))


def read_data(folder: Path, fitted: Preprocessing | None = None) -> Data:
    """The inputs are mapped, not read, so a look at their shape costs nothing."""
    fitted = fitted or _read_split(folder, "").preprocessing
    paths = {part: folder / f"{part.name}.npy" for part in fields(Data)}
    try:
        arrays: dict[str, Any] = {
            part.name: read_array(path, mapped=part.name.endswith("inputs"))
            for part, path in paths.items()
            if part.default is not None or path.exists()
        }
    except (ValueError, EOFError):
        raise BeliefboxError(f"{folder}: an array is damaged. Run stratify again") from None
    for name in ("inputs", "validation_inputs"):
        arrays[name] = fitted.expanded(arrays[name])
    return Data(**arrays)


def split_folder(workspace: Workspace, name: str, experiment: Experiment, repeat: Repeat) -> Path:
    stem = f"seed-{repeat.seed}" if experiment.data.validation_per_seed else "shared"
    fold = f"-fold-{repeat.fold}" if repeat.fold else ""
    return workspace.splits(name) / "training" / f"{stem}{fold}"


def final_folders(workspace: Workspace, name: str, experiment: Experiment) -> list[Path]:
    """That of the whole table, then those of `FittedSplit.for_final_fit`."""
    held = [f"network-{number + 1}" for number in range(experiment.networks or 0)]
    stems = ["whole", *(held or ["calibration"])]
    return [workspace.splits(name) / "training" / stem for stem in stems]


def read_splits(workspace: Workspace, name: str, experiment: Experiment) -> dict[Repeat, Split]:
    folders = {
        repeat: split_folder(workspace, name, experiment, repeat) for repeat in experiment.repeats
    }
    splits = {folder: _read_split(folder, name) for folder in set(folders.values())}
    return {repeat: splits[folder] for repeat, folder in folders.items()}


def read_final_splits(
    workspace: Workspace, name: str, experiment: Experiment
) -> tuple[Split, list[Split]]:
    """Every row that may be learnt from, and the same with some held out, if there are enough."""
    whole, *held = final_folders(workspace, name, experiment)
    present = [folder for folder in held if (folder / _DESCRIPTION).exists()]
    return _read_split(whole, name), [_read_split(folder, name) for folder in present]


def _read_split(folder: Path, name: str) -> Split:
    path = folder / _DESCRIPTION
    try:
        description = _Description.model_validate_json(path.read_bytes())
    except (FileNotFoundError, ValidationError):
        raise BeliefboxError(
            f"{path} is missing or damaged. Run `beliefbox stratify {name}`"
        ) from None
    return Split(folder, description.classes, description.preprocessing, file_digest(path))


def write_profile(folder: Path, profile: Parameters) -> None:
    write_whole(folder / _PROFILE, pack(profile, {}))


def read_profile(split: Split) -> Parameters:
    return unpack(split.folder / _PROFILE)[0]


def clear_splits(workspace: Workspace, name: str) -> None:
    # Descriptions first: without one, what is left of a split is never read.
    for description in workspace.splits(name).glob(f"training/*/{_DESCRIPTION}"):
        description.unlink()
    remove_own(workspace, workspace.splits(name))


def write_split(folder: Path, split: FittedSplit, groups: Array) -> None:
    """`groups` has a number for each of the split's rows."""
    table, held, fitted = split.rows.table, split.sides.validation, split.preprocessing
    _write_inputs(folder / "inputs.npy", table, split.seen, fitted)
    _write_inputs(folder / "validation_inputs.npy", table, held, fitted)
    arrays = split.arrays() | {"validation_groups": groups[held]}
    for stem, values in arrays.items():
        write_array(folder / f"{stem}.npy", values)
    names = [f"{stem}.npy" for stem in ("inputs", "validation_inputs", *arrays)]
    if usual := split.usual_class:
        write_whole(folder / _USUAL_CLASS, pack(usual, {}))
        names.append(_USUAL_CLASS)
    checksums = {name: file_digest(folder / name) for name in sorted(names)}
    classes = list(map(str, split.classes))
    description = _Description(classes=classes, preprocessing=fitted, checksums=checksums)
    write_whole(folder / _DESCRIPTION, description.model_dump_json())
    write_whole(folder / _SETTINGS, split.settings.model_dump_json())


def _write_inputs(
    path: Path, table: pd.DataFrame, rows: Array, preprocessing: Preprocessing
) -> None:
    """Preprocess `rows` of the table into a .npy file, a chunk at a time."""
    shape = len(rows), preprocessing.compact(table[:1]).shape[1]
    header = {"descr": "<f4", "fortran_order": False, "shape": shape}
    with whole_file(path) as partial, partial.open("wb") as stream:
        np.lib.format.write_array_header_1_0(stream, header)
        for chunk in chunks(len(rows), preprocessing.width):
            stream.write(preprocessing.compact(table.iloc[rows[chunk]]).astype("<f4").tobytes())


def read_array(path: Path, mapped: bool = False) -> Array:
    """A map is copy-on-write because TensorFlow borrows only writable memory."""
    with parser_lock():
        return np.asarray(np.load(path, "c" if mapped else None))


def write_array(path: Path, values: Array) -> None:
    with whole_file(path) as partial, partial.open("wb") as stream:
        np.save(stream, values)


def is_current(split: Split, settings: DataSettings) -> bool:
    path = split.folder / _SETTINGS
    # A setting that is newer than the split had its default then.
    usual = DataSettings.model_construct(source="").as_json()
    # This one changes only the test rows.
    same = {"tuned": settings.tuned}
    return path.is_file() and usual | json.loads(path.read_bytes()) | same == settings.as_json()


def write_test_rows(workspace: Workspace, name: str, rows: Rows) -> None:
    notes = pd.DataFrame({"label": rows.labels, "group": rows.groups})
    further = {"unseen": rows.unseen, "fold": rows.folds, "target": rows.targets}
    further |= {} if rows.ids is None else {str(k): v.to_numpy() for k, v in rows.ids.items()}
    notes = notes.assign(**{key: values for key, values in further.items() if values is not None})
    for stem, table in (("rows", rows.table), ("labels", notes)):
        with whole_file(workspace.splits(name) / "test" / f"{stem}.parquet") as partial:
            table.to_parquet(partial, index=False)


def read_test_rows(workspace: Workspace, name: str) -> Rows:
    folder = workspace.splits(name) / "test"
    if not (folder / "labels.parquet").is_file():
        raise BeliefboxError(f"{folder} is missing. Run `beliefbox stratify {name}`")
    notes, table = (pd.read_parquet(folder / f"{stem}.parquet") for stem in ("labels", "rows"))
    keys = ("unseen", "fold", "target")
    unseen, folds, targets = (notes[key].to_numpy() if key in notes else None for key in keys)
    labels, ids = pd.Categorical(notes["label"]), notes.filter(["row", "id"])
    return Rows(
        table,
        labels,
        notes["group"].to_numpy(),
        unseen=unseen,
        ids=ids,
        folds=folds,
        targets=targets,
    )
