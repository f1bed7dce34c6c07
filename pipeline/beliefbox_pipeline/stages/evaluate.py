"""Scoring every model. This is the only stage that opens the test rows."""

import os
import shutil

from beliefbox.core.digests import digest, file_digest
from beliefbox.core.errors import BeliefboxError
from beliefbox.core.files import write_whole
from beliefbox_pipeline.evaluation.columns import write_column_results
from beliefbox_pipeline.evaluation.result_files import write_results
from beliefbox_pipeline.stages.train import ask_trainer
from beliefbox_pipeline.stored.training_records import read_record
from beliefbox_pipeline.study.own_files import own_files
from beliefbox_pipeline.study.params import Experiment
from beliefbox_pipeline.study.params_file import read_experiment
from beliefbox_pipeline.study.series import HANDOVER, series_of
from beliefbox_pipeline.study.workspace import Workspace
from beliefbox_pipeline.tracking.store import check_server_unless_piped


def evaluate(workspace: Workspace, name: str) -> None:
    experiment = read_experiment(workspace.params, name)
    _refuse_stale_models(workspace, name, experiment)
    check_server_unless_piped()
    with workspace.only_one(f"evaluate.{name}"):
        (write_results if experiment.methods else write_column_results)(workspace, name, experiment)
        files = own_files(workspace, workspace.results(name))
        files += [workspace.curve(name, entry) for entry in sorted(experiment.scored)]
        write_whole(workspace.stamp(name), digest(list(map(file_digest, files))))
        ask_trainer(workspace, "publish", name, trains=False)
    if "DVC_STAGE" in os.environ:  # then dvc.lock lists every model
        for folder in workspace.finished(workspace.artifacts(name, "")).glob("*/"):
            if folder.name != HANDOVER:  # these are in no output, and spare training them again
                shutil.rmtree(folder, ignore_errors=True)


def _refuse_stale_models(workspace: Workspace, name: str, experiment: Experiment) -> None:
    """An out-of-date model stays until it is replaced, so one outlives a failed training."""
    entries = [(name, experiment.entry(each)) for each in experiment.jobs]
    for point in (each for points in series_of(experiment).values() for each in points):
        entries += [(point.home(name, m), point.experiment.entry(m)) for m in point.methods]
    for home, entry in entries:
        for path in (workspace.artifact(home, entry.name, repeat) for repeat in experiment.repeats):
            if (record := read_record(path)) and entry.differs_from(record.settings):
                raise BeliefboxError(f"{path} was trained with other settings. Run `dvc repro`")
