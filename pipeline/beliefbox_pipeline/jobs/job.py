"""A job: one draw of one entry. This module decides what its model and its account hold."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from beliefbox.core.data import Parameters
from beliefbox.core.decision import Decision, undoing_weights
from beliefbox.methods import PRETRAINED
from beliefbox.trained.model import Model
from beliefbox.trained.model_file import model_bytes
from beliefbox.training.health import layer_warnings, majority_warnings
from beliefbox.training.phases import Phase, Pretraining, Scouting, phases_of
from beliefbox_pipeline.jobs.course import Course
from beliefbox_pipeline.stored.accounts import Account
from beliefbox_pipeline.stored.artifacts import read_artifact
from beliefbox_pipeline.stored.checkpoints import Position
from beliefbox_pipeline.stored.split_files import Split
from beliefbox_pipeline.study.code import digest, file_digest
from beliefbox_pipeline.study.draws import Draw
from beliefbox_pipeline.study.entries import Entry, is_stack
from beliefbox_pipeline.study.fingerprints import training_code
from beliefbox_pipeline.study.params import Experiment
from beliefbox_pipeline.study.series import Point
from beliefbox_pipeline.study.workspace import Workspace


@dataclass(frozen=True)
class Job:
    workspace: Workspace
    #: The experiment's name and settings. For a job of a series, they are its point's settings.
    name: str
    experiment: Experiment
    entry: Entry
    draw: Draw
    split: Split
    point: Point | None = None
    #: A suite's thousands of small jobs get no runs in MLflow, which would take as long again.
    tracked: bool = True

    @property
    def title(self) -> str:
        return f"{self._home(self.entry.name)} {self.entry.name} {self.draw}"

    @cached_property
    def lineage(self) -> list[Path]:
        """The models that it builds on, in order, and then its own."""
        names = self.experiment.lineage(self.entry.name)
        return [self.workspace.artifact(self._home(each), each, self.draw) for each in names]

    @property
    def artifact(self) -> Path:
        return self.lineage[-1]

    @property
    def start(self) -> Path | None:
        return self.lineage[-2] if self.entry.start else None

    @property
    def checkpoint(self) -> Path:
        folder = f"{self._home(self.entry.name).replace('/', '.')}.{self.entry.name}"
        return self.workspace.checkpoints(folder) / f"{self.draw.stem}.checkpoint"

    @cached_property
    def phases(self) -> list[Phase]:
        setup = self.split.setup(self.experiment, self.draw.seed, self.entry.name)
        return phases_of(setup, self.entry.method, self.entry.settings)

    def read_start(self, path: Path | None) -> Parameters:
        """θ*, from the stored start or from a copy of it."""
        if not (parent := self.entry.start):
            return {}
        place = (self.workspace, self._home(parent), self.experiment, parent, self.draw)
        return read_artifact(*place, self.split, path).parameters

    def account(self, start: Path | None) -> Account:
        """What is known before training. Its key covers the settings, inputs and code."""
        entry, start_sha256 = self.entry, file_digest(start) if start else None
        own = [self._home(entry.name), entry.name, entry.method, self.draw, entry.recipe]
        return Account(
            key=digest([*own, self.split.sha256, start_sha256, training_code(entry.method)]),
            experiment=f"{self.name}.{self.point.series}" if self.point else self.name,
            method=entry.method,
            entry=entry.name,
            seed=self.draw.seed,
            fold=self.draw.fold,
            settings=entry.recipe,
            input_sha256=self.split.sha256,
            start_sha256=start_sha256,
        )

    def course(self, key: str, start: Path | None) -> Course:
        pause_every = self.experiment.checkpoint_every
        stored = self.read_start(start)
        return Course(key, self.split, self.phases, stored, self.checkpoint, pause_every)

    def packed(self, parameters: Parameters) -> bytes:
        """A checkpoint as a model file, calibrated as the stored model is."""
        return model_bytes(self._calibrated(self._model(parameters)))

    def with_history(self, account: Account, position: Position) -> Account:
        history = dict(zip(map(metric_prefix, self.phases), position.history, strict=False))
        return account.model_copy(update={"history": history})

    def result(self, account: Account, end: Position) -> tuple[bytes, Account]:
        """The model file, and its whole account."""
        phase, data = self.phases[-1], self.split.data()
        model = self._model(phase.outcome(end.state))
        warnings, best_epoch = layer_warnings(model, data), None
        if self.entry.method != PRETRAINED:
            best_epoch = end.state.best_epoch
            warnings += majority_warnings(end.history[-1][best_epoch], data, phase.setup.metric)
        content = model_bytes(self._calibrated(model))
        sha256 = hashlib.sha256(content).hexdigest()
        found = {"artifact_sha256": sha256, "best_epoch": best_epoch, "warnings": warnings}
        return content, self.with_history(account, end).model_copy(update=found)

    def _calibrated(self, model: Model) -> Model:
        data = self.split.data()
        if not (self.experiment.calibrate and model.has_head and len(data.validation_labels)):
            return model
        from beliefbox.trained.calibration import calibrate

        logs = model.log_probabilities(data.validation_inputs)
        return replace(model, decision=calibrate(model.decision, logs, data.validation_labels))

    def _model(self, parameters: Parameters) -> Model:
        settings = self.entry.recipe | {"arguments": self._arguments}
        rule = self.phases[0].setup.decision or Decision()
        about = (self.entry.method, self.draw.seed, settings, self.experiment.hidden_units, rule)
        usual = None if self.entry.method == PRETRAINED else self.split.usual_class()
        preprocessing = self.split.preprocessing
        return Model(parameters, preprocessing, list(self.split.classes), *about, evidence=usual)

    @cached_property
    def _arguments(self) -> dict[str, Any]:
        """Those of DBNClassifier that the entry's recipe does not hold, so that `load` is true."""
        given, data, own = self.experiment.data, self.split.data(), self.entry.recipe
        arguments = given.as_json(include={"scaling", "ramps", "validation_fraction"})
        if given.refit or own.get("keep") == "last":
            arguments["validation_fraction"] = 0.0
        if given.class_factors:
            weights = undoing_weights(
                data.labels, data.row_weights, len(self.split.classes)
            ).weights
            arguments["class_weight"] = [*zip(self.split.classes, weights or (), strict=True)]
        elif given.class_weights == "balanced":
            arguments["class_weight"] = "balanced"
        if extras := self.entry.settings.model_extra:
            arguments["method_settings"] = extras
        if is_stack(first := self.experiment.lineage(self.entry.name)[0]):
            pretrain = self.experiment.settings_of(first)
            arguments["pretrain_learning_rate"] = pretrain.learning_rate
            arguments |= {} if pretrain.updates_per_epoch else {"pretrain_epochs": pretrain.epochs}
        return arguments

    def _home(self, entry: str) -> str:
        return self.point.home(self.name, entry) if self.point else self.name


def metric_prefix(phase: Phase) -> str:
    if isinstance(phase, Scouting):
        return "unboxed/"
    return f"rbm.{phase.layer}/" if isinstance(phase, Pretraining) else ""
