"""The files that stratify writes.

`training/<name>/` holds preprocessed arrays, where the name is `shared` or `seed-<n>`.
`test/` holds raw rows, so that evaluate goes through each model's own preprocessing.
"""

import shutil
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import ValidationError

from beliefbox.core.data import Array, Data, chunks
from beliefbox.core.errors import BeliefboxError
from beliefbox.core.files import whole_file, write_whole
from beliefbox.core.settings import Settings
from beliefbox.core.units import StackUnits
from beliefbox.inputs.preprocessing import Preprocessing
from beliefbox.training.phases import Setup
from beliefbox_pipeline.datasets.dataset import Rows
from beliefbox_pipeline.study.code import file_digest
from beliefbox_pipeline.study.data_settings import DataSettings
from beliefbox_pipeline.study.params import Experiment
from beliefbox_pipeline.study.workspace import Workspace

_DESCRIPTION = "split.json"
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

    def data(self) -> Data:
        return read_data(self.folder)

    def setup(self, experiment: Experiment, seed: int) -> Setup:
        costs = experiment.cost_matrix
        if costs and len(costs) != len(self.classes):
            raise BeliefboxError(
                f"params.yaml: costs: has {len(costs)} rows, but the classes are {self.classes}"
            )
        units = StackUnits(self.preprocessing.units)
        layers, classes = tuple(experiment.layers), len(self.classes)
        choices = (experiment.metric, costs, experiment.xla, experiment.data.refit)
        return Setup(layers, classes, units, seed, *choices)


def read_data(folder: Path) -> Data:
    """The inputs are mapped, not read, so a look at their shape costs nothing.

    The map is copy-on-write because TensorFlow borrows only writable memory.
    """
    paths = {each.name: folder / f"{each.name}.npy" for each in fields(Data)}
    try:
        arrays = {
            name: np.asarray(np.load(path, "c" if name.endswith("inputs") else None))
            for name, path in paths.items()
            if name != "row_weights" or path.exists()
        }
    except (ValueError, EOFError):
        raise BeliefboxError(f"{folder}: an array is damaged. Run stratify again") from None
    return Data(**arrays)


def split_folder(workspace: Workspace, name: str, experiment: Experiment, seed: int) -> Path:
    own = f"seed-{seed}" if experiment.data.validation_per_seed else "shared"
    return workspace.splits(name) / "training" / own


def read_splits(workspace: Workspace, name: str, experiment: Experiment) -> dict[int, Split]:
    """Each seed's split."""
    folders = {seed: split_folder(workspace, name, experiment, seed) for seed in experiment.seeds}
    splits = {}
    for folder in set(folders.values()):
        path = folder / _DESCRIPTION
        try:
            found = _Description.model_validate_json(path.read_bytes())
        except (FileNotFoundError, ValidationError):
            raise BeliefboxError(
                f"{path} is missing or damaged. Run `beliefbox stratify {name}`"
            ) from None
        splits[folder] = Split(folder, found.classes, found.preprocessing, file_digest(path))
    return {seed: splits[folder] for seed, folder in folders.items()}


def clear_splits(workspace: Workspace, name: str) -> None:
    # Descriptions first: without one, what is left of a split is never read.
    for description in workspace.splits(name).glob(f"training/*/{_DESCRIPTION}"):
        description.unlink()
    shutil.rmtree(workspace.splits(name), ignore_errors=True)


def write_inputs(
    path: Path, table: pd.DataFrame, rows: Array, preprocessing: Preprocessing
) -> None:
    """Preprocess `rows` of the table into a .npy file, a chunk at a time."""
    header = {"descr": "<f4", "fortran_order": False, "shape": (len(rows), preprocessing.width)}
    with whole_file(path) as partial, partial.open("wb") as stream:
        np.lib.format.write_array_header_1_0(stream, header)
        for chunk in chunks(len(rows), preprocessing.width):
            stream.write(preprocessing.transform(table.iloc[rows[chunk]]).astype("<f4").tobytes())


def write_array(path: Path, values: Array) -> None:
    with whole_file(path) as partial, partial.open("wb") as stream:
        np.save(stream, values)


def describe_split(folder: Path, classes: list[str], preprocessing: Preprocessing) -> None:
    checksums = {path.name: file_digest(path) for path in sorted(folder.glob("*.npy"))}
    description = _Description(classes=classes, preprocessing=preprocessing, checksums=checksums)
    write_whole(folder / _DESCRIPTION, description.model_dump_json())


def note_settings(folder: Path, settings: DataSettings) -> None:
    write_whole(folder / _SETTINGS, settings.model_dump_json())


def is_current(split: Split, settings: DataSettings) -> bool:
    path = split.folder / _SETTINGS
    return path.is_file() and path.read_bytes() == settings.model_dump_json().encode()


def write_test_rows(workspace: Workspace, name: str, rows: Rows) -> None:
    notes = pd.DataFrame({"label": rows.labels, "group": rows.groups})
    if rows.unseen is not None:
        notes["unseen"] = rows.unseen
    for stem, table in (("rows", rows.table), ("labels", notes)):
        with whole_file(workspace.splits(name) / "test" / f"{stem}.parquet") as partial:
            table.to_parquet(partial, index=False)


def read_test_rows(workspace: Workspace, name: str) -> Rows:
    folder = workspace.splits(name) / "test"
    if not (folder / "labels.parquet").is_file():
        raise BeliefboxError(f"{folder} is missing. Run `beliefbox stratify {name}`")
    notes, table = (pd.read_parquet(folder / f"{stem}.parquet") for stem in ("labels", "rows"))
    unseen = notes["unseen"].to_numpy() if "unseen" in notes else None
    return Rows(table, pd.Categorical(notes["label"]), notes["group"].to_numpy(), unseen=unseen)
