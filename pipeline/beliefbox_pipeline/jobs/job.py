"""A study's job in a workspace: where its files lie, and the key that says if they are current."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from beliefbox.core.data import Parameters
from beliefbox.core.errors import BeliefboxError
from beliefbox.core.files import digest, file_digest
from beliefbox.core.runtime import check_memory, training_bytes
from beliefbox.methods import PRETRAINED
from beliefbox.study import jobs
from beliefbox.study.entries import Entry, Repeat
from beliefbox.trained.model import Model
from beliefbox.trained.model_file import model_bytes
from beliefbox.training.health import layer_warnings, majority_warnings
from beliefbox.training.phases import Phase, Pretraining, Unconstrained
from beliefbox_pipeline.jobs.runner import Position
from beliefbox_pipeline.stored.artifacts import read_artifact
from beliefbox_pipeline.stored.split_files import Split, read_splits
from beliefbox_pipeline.stored.training_records import TrainingRecord
from beliefbox_pipeline.workspace.fingerprints import training_code
from beliefbox_pipeline.workspace.params import Experiment
from beliefbox_pipeline.workspace.paths import Workspace
from beliefbox_pipeline.workspace.series import Point


@dataclass(frozen=True, eq=False)
class Job:
    workspace: Workspace
    #: The experiment's name and settings. For a job of a series, they are its point's settings.
    name: str
    experiment: Experiment
    entry: Entry
    repeat: Repeat
    split: Split
    point: Point | None = None
    #: A suite's thousands of small jobs get no runs in MLflow, which would take as long again.
    tracked: bool = True

    @property
    def title(self) -> str:
        return f"{self._home(self.entry.name)} {self.entry.name} {self.repeat}"

    @cached_property
    def lineage(self) -> list[Path]:
        """The models that it builds on, in order, and then its own."""
        names = self.experiment.lineage(self.entry.name)
        return [self.workspace.artifact(self._home(name), name, self.repeat) for name in names]

    @property
    def artifact(self) -> Path:
        return self.lineage[-1]

    @property
    def start(self) -> Path | None:
        return self.lineage[-2] if self.entry.start else None

    @property
    def checkpoint(self) -> Path:
        folder = f"{self._home(self.entry.name).replace('/', '.')}.{self.entry.name}"
        return self.workspace.checkpoints(folder) / f"{self.repeat.stem}.checkpoint"

    @cached_property
    def training(self) -> jobs.Job:
        return jobs.Job(self.experiment, self.entry, self.repeat.seed, self.split)

    @property
    def phases(self) -> list[Phase]:
        return self.training.phases

    @cached_property
    def memory(self) -> int:
        """The bytes that it takes. A job that cannot fit is refused."""
        entry = self.entry
        needed = training_bytes(self.split.data, entry.layers, entry.settings.batch_size)
        remedy = f"lower layers, batch_size or data.fraction under experiments.{self.name}"
        check_memory(f"{entry.name} with layers {entry.layers}", needed, remedy)
        return needed

    def check(self) -> None:
        """Refuse settings that cannot train. A stage does so before it trains anything."""
        try:
            _ = self.phases
        except BeliefboxError as error:
            where = f"{self.workspace.params}: experiments.{self.name}"
            raise BeliefboxError(f"{where}.{error}") from None

    def training_record(self) -> TrainingRecord:
        """What is known before training. Its key covers the settings, inputs and code."""
        entry, start_sha256 = self.entry, file_digest(self.start) if self.start else None
        settings = [self._home(entry.name), entry.name, entry.method, self.repeat, entry.recipe]
        return TrainingRecord(
            key=digest([*settings, self.split.sha256, start_sha256, training_code(entry.method)]),
            experiment=f"{self.name}.{self.point.series}" if self.point else self.name,
            method=entry.method,
            entry=entry.name,
            seed=self.repeat.seed,
            fold=self.point.fold if self.point and self.point.fold else self.repeat.fold,
            settings=entry.recipe,
            input_sha256=self.split.sha256,
            start_sha256=start_sha256,
            refit=self.experiment.data.refit,
        )

    def read_start(self) -> Parameters:
        """θ*, from its stored model. One that does not suit the experiment is refused."""
        return self.stored_model(self.entry.start).parameters if self.entry.start else {}

    def stored_model(self, entry: str) -> Model:
        home = self._home(entry)
        return read_artifact(self.workspace, home, self.experiment, entry, self.repeat, self.split)

    def kept_models(self, position: Position) -> dict[str, bytes]:
        """The files that MLflow is to keep of this position, calibrated as the stored model is."""
        phase, state = self.phases[position.phase], position.state
        kept = {}
        if state.epoch and state.epoch % self.experiment.checkpoint_every == 0:
            kept[f"epoch-{state.epoch:04d}"] = state.parameters
        if phase.finished(state):
            kept |= {"best": state.best, "last": state.parameters}
        folder = f"checkpoints/{metric_prefix(phase)}"
        return {
            f"{folder}{name}.safetensors": model_bytes(self.training.model(parameters))
            for name, parameters in kept.items()
        }

    def with_history(self, record: TrainingRecord, position: Position) -> TrainingRecord:
        history = dict(zip(map(metric_prefix, self.phases), position.history, strict=False))
        return record.model_copy(update={"history": history})

    def result(self, record: TrainingRecord, end: Position) -> tuple[bytes, TrainingRecord]:
        """The model file, and its whole training record."""
        phase, data = self.phases[-1], self.split.data
        model = self.training.model(phase.outcome(end.state))
        warnings, best_epoch = layer_warnings(model, data), None
        if self.entry.method != PRETRAINED:
            best_epoch = end.state.best_epoch
            warnings += majority_warnings(end.history[-1][best_epoch], data, phase.setup.metric)
        content = model_bytes(model)
        sha256 = hashlib.sha256(content).hexdigest()
        outcome = {"artifact_sha256": sha256, "best_epoch": best_epoch, "warnings": warnings}
        return content, self.with_history(record, end).model_copy(update=outcome)

    def _home(self, entry: str) -> str:
        return self.point.home(self.name, entry) if self.point else self.name


def jobs_of(
    workspace: Workspace,
    name: str,
    experiment: Experiment,
    entries: Iterable[str],
    point: Point | None = None,
) -> list[Job]:
    """One for each of these entries and each repeat."""
    splits, tracked = read_splits(workspace, name, experiment), not workspace.is_suite
    return [
        Job(workspace, name, experiment, entry, repeat, split, point, tracked)
        for entry in map(experiment.entry, entries)
        for repeat, split in splits.items()
    ]


def metric_prefix(phase: Phase) -> str:
    if isinstance(phase, Unconstrained):
        return "unboxed/"
    return f"rbm.{phase.layer}/" if isinstance(phase, Pretraining) else ""
