"""Scoring every model. This is the only stage that opens the test rows."""

from beliefbox.core.errors import BeliefboxError
from beliefbox_pipeline.arguments import ExperimentName
from beliefbox_pipeline.evaluation.result_files import write_results
from beliefbox_pipeline.stored.training_records import read_record
from beliefbox_pipeline.tracking.log import check_store_unless_piped
from beliefbox_pipeline.tracking.sync import sync
from beliefbox_pipeline.workspace.params import Experiment
from beliefbox_pipeline.workspace.params_file import read_experiment
from beliefbox_pipeline.workspace.paths import Workspace
from beliefbox_pipeline.workspace.series import series_of


def evaluate(workspace: Workspace, name: ExperimentName) -> None:
    """Score every model on the test rows."""
    experiment = read_experiment(workspace.params, name)
    _refuse_stale_models(workspace, name, experiment)
    check_store_unless_piped(workspace)
    with workspace.only_one(f"evaluate.{name}"):
        write_results(workspace, name, experiment)
    sync(workspace)


def _refuse_stale_models(workspace: Workspace, name: str, experiment: Experiment) -> None:
    """An out-of-date model stays until it is replaced, so one outlives a failed training."""
    entries = [(name, experiment.entry(entry)) for entry in experiment.jobs]
    for point in (point for points in series_of(experiment).values() for point in points):
        entries += [(point.home(name, m), point.experiment.entry(m)) for m in point.methods]
    for home, entry in entries:
        for path in (workspace.artifact(home, entry.name, repeat) for repeat in experiment.repeats):
            record = read_record(path)
            if record and entry.differs_from(record.settings):
                raise BeliefboxError(f"{path} was trained with other settings. Run `dvc repro`")
