"""The training record that lies beside each stored model."""

import json
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, ValidationError

from beliefbox.core.files import file_digest, write_whole
from beliefbox.core.settings import Settings
from beliefbox_pipeline.workspace.series import HANDOVER

#: The rows that a score is of.
Side = Literal["test", "validation", "training"]


def validation_side(trained_on: bool) -> Side:
    """What scores of the validation rows are called, so that a refit's cannot pass as held out."""
    return "training" if trained_on else "validation"


class TrainingRecord(Settings):
    """How a model came about: enough to make its MLflow run again. It holds no time or run id."""

    #: A digest of the settings, inputs and code.
    key: str
    experiment: str
    method: str
    #: Its name in the experiment, which may not be its method's.
    entry: str | None = None
    seed: int
    fold: int | None = None
    settings: dict[str, Any] = Field(default_factory=dict)
    input_sha256: str = ""
    start_sha256: str | None = None
    artifact_sha256: str | None = None
    #: Each epoch's metrics, by a prefix for their names: "" for a method, `rbm.<i>/` for a layer.
    history: dict[str, list[dict[str, float]]] = Field(default_factory=dict)
    best_epoch: int | None = None
    warnings: list[str] = Field(default_factory=list)
    refit: bool = False

    @property
    def holds_out_rows(self) -> bool:
        """Whether its epochs are scored on rows that it did not train on."""
        is_final = self.experiment.endswith(f".{HANDOVER}")
        return bool(self.fold) if is_final else not self.refit


def record_path(artifact: Path) -> Path:
    return artifact.with_suffix(".json")


def write_artifact(path: Path, model: bytes, record: TrainingRecord) -> None:
    write_whole(path, model)
    # Sorted, because metrics that went through a checkpoint come back in another order.
    write_whole(record_path(path), json.dumps(record.as_json(), sort_keys=True))


def read_record(artifact: Path) -> TrainingRecord | None:
    """None unless the record is whole and speaks of this very file."""
    try:
        record = TrainingRecord.model_validate_json(record_path(artifact).read_bytes())
        return record if record.artifact_sha256 == file_digest(artifact) else None
    except (FileNotFoundError, ValidationError):
        return None
