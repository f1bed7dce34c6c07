"""What an MLflow run should show. Delivering a record twice changes nothing."""

from contextlib import suppress
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import AliasChoices, ConfigDict, Field

from beliefbox.core.settings import Settings
from beliefbox_pipeline.stored.training_records import TrainingRecord, read_record
from beliefbox_pipeline.study.workspace import Workspace


class Timeline(Settings):
    """When a run began and how long its epochs took, without time spent waiting for a worker."""

    #: In seconds since 1970.
    began: float
    #: Pairs of epochs trained, over all phases, and seconds taken. Times between are interpolated.
    marks: tuple[tuple[int, float], ...] = ((0, 0.0),)

    @classmethod
    def of_stored(cls, workspace: Workspace, record: TrainingRecord) -> "Timeline | None":
        """None for a model that was trained in another workspace."""
        path = workspace.timing(record.key)
        with suppress(FileNotFoundError, ValueError):
            seconds = float(path.read_text())
            return cls(began=path.stat().st_mtime - seconds).extended(record, seconds)
        return None

    @property
    def seconds(self) -> float:
        return self.marks[-1][1]

    def extended(self, record: TrainingRecord, seconds: float) -> "Timeline":
        """A copy with one more pair, if the record has more epochs than the last one."""
        epochs = sum(int(rows[-1]["epoch"]) for rows in record.history.values() if rows)
        if epochs <= self.marks[-1][0]:
            return self
        return self.model_copy(update={"marks": (*self.marks, (epochs, seconds))})

    def seconds_at(self, epochs: list[int]) -> list[float]:
        found: list[float] = np.interp(epochs, *np.transpose(self.marks)).tolist()
        return found


class Record(Settings):
    # An earlier release may have left records in the outbox, with other fields and names.
    model_config = ConfigDict(extra="ignore")

    training_record: TrainingRecord = Field(
        validation_alias=AliasChoices("training_record", "account")
    )
    status: Literal["RUNNING", "FINISHED", "FAILED", "KILLED"]
    tags: dict[str, str] = Field(default_factory=dict)
    #: Metrics with one value, such as the test error.
    summary: dict[str, float] = Field(default_factory=dict)
    #: The stored model, for a run that was trained earlier and may have to be made again.
    artifact: str | None = None
    #: The keys of the runs that its description links to, under a heading each.
    links: dict[str, list[str]] = Field(default_factory=dict)
    git_commit: str | None = None
    #: Without one, the run's duration is zero.
    timeline: Timeline | None = None

    @classmethod
    def of_stored(cls, artifact: Path) -> "Record | None":
        """The record of a stored model, or None if it has no valid training record."""
        if not (training := read_record(artifact)):
            return None
        return cls(training_record=training, status="FINISHED", artifact=str(artifact.resolve()))

    @property
    def key(self) -> str:
        return self.training_record.key
