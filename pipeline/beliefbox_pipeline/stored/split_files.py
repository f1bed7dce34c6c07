"""The files that stratify writes.

`training/<name>/` holds preprocessed arrays, where the name is `shared` or `seed-<n>`, with
`-fold-<k>` under cross-validation, or `whole` for the model that is handed over.
`test/` holds raw rows, so that evaluate goes through each model's own preprocessing.
"""

import json
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import ValidationError

from beliefbox.core.data import Array, Data, Parameters, chunks
from beliefbox.core.decision import undoing_weights
from beliefbox.core.errors import BeliefboxError
from beliefbox.core.files import whole_file, write_whole
from beliefbox.core.settings import Settings
from beliefbox.core.units import HIDDEN_UNITS, StackUnits
from beliefbox.inputs.preprocessing import Preprocessing
from beliefbox.trained.model_file import pack, unpack
from beliefbox.training.phases import Setup
from beliefbox_pipeline.datasets.dataset import Rows
from beliefbox_pipeline.study.code import file_digest
from beliefbox_pipeline.study.data_settings import DataSettings
from beliefbox_pipeline.study.draws import Draw
from beliefbox_pipeline.study.own_files import remove_own
from beliefbox_pipeline.study.params import Experiment
from beliefbox_pipeline.study.workspace import Workspace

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

    def data(self) -> Data:
        return read_data(self.folder)

    def setup(self, experiment: Experiment, seed: int, entry: str | None = None) -> Setup:
        costs = experiment.cost_matrix
        if costs and len(costs) != len(self.classes):
            raise BeliefboxError(
                f"params.yaml: costs: has {len(costs)} rows, but the classes are {self.classes}"
            )
        units = StackUnits(self.preprocessing.units, HIDDEN_UNITS[experiment.hidden_units])
        layers = experiment.entry(entry).layers if entry else experiment.layers
        classes, decision = len(self.classes), None
        if experiment.calibrate or experiment.deciding_costs:
            data = self.data()
            decision = undoing_weights(data.labels, data.row_weights, classes)
            decision = decision.model_copy(update={"costs": experiment.deciding_costs})
        choices = (experiment.metric, costs, experiment.xla, experiment.data.refit)
        learned = experiment.variance == "learned"
        return Setup(tuple(layers), classes, units, seed, *choices, learned, decision)

    def usual_class(self) -> Parameters | None:
        path = self.folder / _USUAL_CLASS
        return unpack(path)[0] if path.exists() else None

    def validation_groups(self) -> Array:
        """Equal numbers mark validation rows that are one draw. The first release kept none."""
        path = self.folder / "validation_groups.npy"
        groups: Array = (
            np.load(path) if path.exists() else np.arange(len(self.data().validation_labels))
        )
        return groups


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


def split_folder(workspace: Workspace, name: str, experiment: Experiment, draw: Draw) -> Path:
    own = f"seed-{draw.seed}" if experiment.data.validation_per_seed else "shared"
    return workspace.splits(name) / "training" / (f"{own}-fold-{draw.fold}" if draw.fold else own)


def whole_folder(workspace: Workspace, name: str) -> Path:
    return workspace.splits(name) / "training" / "whole"


def read_splits(workspace: Workspace, name: str, experiment: Experiment) -> dict[Draw, Split]:
    folders = {draw: split_folder(workspace, name, experiment, draw) for draw in experiment.draws}
    splits = {folder: _read_split(folder, name) for folder in set(folders.values())}
    return {draw: splits[folder] for draw, folder in folders.items()}


def read_whole_split(workspace: Workspace, name: str) -> Split:
    """Every row that may be learnt from, with none held out."""
    return _read_split(whole_folder(workspace, name), name)


def _read_split(folder: Path, name: str) -> Split:
    path = folder / _DESCRIPTION
    try:
        found = _Description.model_validate_json(path.read_bytes())
    except (FileNotFoundError, ValidationError):
        raise BeliefboxError(
            f"{path} is missing or damaged. Run `beliefbox stratify {name}`"
        ) from None
    return Split(folder, found.classes, found.preprocessing, file_digest(path))


def write_profile(folder: Path, profile: Parameters) -> None:
    write_whole(folder / _PROFILE, pack(profile, {}))


def write_usual_class(folder: Path, tensors: Parameters) -> None:
    write_whole(folder / _USUAL_CLASS, pack(tensors, {}))


def read_profile(split: Split) -> Parameters:
    return unpack(split.folder / _PROFILE)[0]


def clear_splits(workspace: Workspace, name: str) -> None:
    # Descriptions first: without one, what is left of a split is never read.
    for description in workspace.splits(name).glob(f"training/*/{_DESCRIPTION}"):
        description.unlink()
    remove_own(workspace, workspace.splits(name))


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
    arrays = [
        f"{name}.npy" for name in (*(each.name for each in fields(Data)), "validation_groups")
    ]
    paths = sorted(filter(Path.exists, (folder / name for name in (*arrays, _USUAL_CLASS))))
    checksums = {path.name: file_digest(path) for path in paths}
    description = _Description(classes=classes, preprocessing=preprocessing, checksums=checksums)
    write_whole(folder / _DESCRIPTION, description.model_dump_json())


def note_settings(folder: Path, settings: DataSettings) -> None:
    write_whole(folder / _SETTINGS, settings.model_dump_json())


def is_current(split: Split, settings: DataSettings) -> bool:
    path = split.folder / _SETTINGS
    # A setting that is newer than the split had its default then.
    usual = DataSettings.model_construct(source="").as_json()
    # This one changes only the test rows.
    same = {"tuned": settings.tuned}
    return path.is_file() and usual | json.loads(path.read_bytes()) | same == settings.as_json()


def write_test_rows(workspace: Workspace, name: str, rows: Rows) -> None:
    notes = pd.DataFrame({"label": rows.labels, "group": rows.groups})
    further = {"unseen": rows.unseen, "fold": rows.folds}
    further |= {} if rows.ids is None else {str(k): v.to_numpy() for k, v in rows.ids.items()}
    notes = notes.assign(**{key: each for key, each in further.items() if each is not None})
    for stem, table in (("rows", rows.table), ("labels", notes)):
        with whole_file(workspace.splits(name) / "test" / f"{stem}.parquet") as partial:
            table.to_parquet(partial, index=False)


def read_test_rows(workspace: Workspace, name: str) -> Rows:
    folder = workspace.splits(name) / "test"
    if not (folder / "labels.parquet").is_file():
        raise BeliefboxError(f"{folder} is missing. Run `beliefbox stratify {name}`")
    notes, table = (pd.read_parquet(folder / f"{stem}.parquet") for stem in ("labels", "rows"))
    unseen, folds = (notes[key].to_numpy() if key in notes else None for key in ("unseen", "fold"))
    labels, ids = pd.Categorical(notes["label"]), notes.filter(["row", "id"])
    return Rows(table, labels, notes["group"].to_numpy(), unseen=unseen, ids=ids, folds=folds)
