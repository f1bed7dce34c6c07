"""The stages delta-path and label-curve."""

import shutil

from beliefbox.core.errors import BeliefboxError
from beliefbox_pipeline.jobs.kept_likelihood import measure_likelihoods
from beliefbox_pipeline.jobs.seed_run import plan_seed
from beliefbox_pipeline.stages.train import memory_needed, train_seeds
from beliefbox_pipeline.stored.split_files import read_splits
from beliefbox_pipeline.study.params_file import read_experiment
from beliefbox_pipeline.study.series import DELTA_PATH, LABEL_CURVE, series_of
from beliefbox_pipeline.study.workspace import Workspace
from beliefbox_pipeline.tracking.store import check_server_unless_piped


def delta_path(workspace: Workspace, name: str) -> None:
    _run(workspace, name, DELTA_PATH)


def label_curve(workspace: Workspace, name: str) -> None:
    _run(workspace, name, LABEL_CURVE)


def _run(workspace: Workspace, name: str, series: str) -> None:
    experiment = read_experiment(workspace.params, name)
    if not (points := series_of(experiment).get(series)):
        raise BeliefboxError(
            f"{workspace.params}: experiments.{name} has no {series.replace('-', '_')}. "
            f"Add `{series.replace('-', '_')}: {{}}` to switch it on"
        )
    splits = read_splits(workspace, name, experiment)
    check_server_unless_piped()
    with workspace.only_one(f"{name}.{series}"):
        folder = workspace.artifacts(name, series)
        wanted = {folder / point.label / method for point in points for method in point.methods}
        for stale in set(folder.glob("*/*/")) - wanted:
            shutil.rmtree(stale)
        for method in points[0].methods:
            job_bytes = memory_needed(name, experiment, method, splits[experiment.seeds[0]])
            seeds = [
                plan_seed(workspace, name, experiment, method, *each, point)
                for point in points
                for each in splits.items()
            ]
            train_seeds(workspace, name, experiment, seeds, job_bytes)
        if series == DELTA_PATH and experiment.delta_path:
            measure_likelihoods(seeds, experiment.delta_path)
