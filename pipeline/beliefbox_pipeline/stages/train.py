"""The stages that train an experiment's entries, and its series."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from beliefbox.core.errors import BeliefboxError, DivergedError
from beliefbox.methods import PRETRAINED
from beliefbox.study.entries import is_stack
from beliefbox_pipeline.arguments import ExperimentName
from beliefbox_pipeline.jobs.job import Job, jobs_of
from beliefbox_pipeline.jobs.trainer import Trainer
from beliefbox_pipeline.stored.artifacts import likelihood_path
from beliefbox_pipeline.stored.training_records import read_record, record_path
from beliefbox_pipeline.terminal import warn
from beliefbox_pipeline.tracking.log import check_store_unless_piped
from beliefbox_pipeline.workspace.own_files import remove_own
from beliefbox_pipeline.workspace.params import Experiment
from beliefbox_pipeline.workspace.params_file import check_method, read_experiment
from beliefbox_pipeline.workspace.paths import Workspace
from beliefbox_pipeline.workspace.plan import stage_of
from beliefbox_pipeline.workspace.series import DELTA_PATH, series_of

Methods = Annotated[list[str], typer.Argument(help="Methods' ids, or entries' names.")]


def pretrain(
    workspace: Workspace,
    experiment: ExperimentName,
    stack: Annotated[str, typer.Argument(help="Which, if entries have their own.")] = "pretrained",
) -> None:
    """Train the RBMs, layer by layer."""
    train(workspace, "pretrain", experiment, [stack])


def finetune(
    workspace: Workspace,
    experiment: ExperimentName,
    methods: Annotated[list[str] | None, typer.Argument(help="By default, dbn-ffn.")] = None,
) -> None:
    """Train on cross-entropy: dbn-ffn, ffn or dbn-ffn-longer."""
    train(workspace, "finetune", experiment, methods or ["dbn-ffn"])


def box(workspace: Workspace, experiment: ExperimentName, methods: Methods) -> None:
    """Train within δ of stored weights: ffn-dbn, el-dbn, ffn-dbnopt or el-dbnopt."""
    train(workspace, "box", experiment, methods)


def joint(workspace: Workspace, experiment: ExperimentName, methods: Methods) -> None:
    """Train with a generative term: dbn-loss or bl."""
    train(workspace, "joint", experiment, methods)


def delta_path(workspace: Workspace, experiment: ExperimentName) -> None:
    """Train a boxed method at each δ, and measure the likelihood that it keeps."""
    train_series(workspace, experiment, "delta-path")


def label_curve(workspace: Workspace, experiment: ExperimentName) -> None:
    """Train the methods with fewer and fewer labels."""
    train_series(workspace, experiment, "label-curve")


def train(workspace: Workspace, stage: str, name: str, entries: list[str]) -> None:
    experiment, entries = read_experiment(workspace.params, name), list(dict.fromkeys(entries))
    for entry in entries:
        _check_entry(workspace, stage, name, experiment, entry)
    jobs = jobs_of(workspace, name, experiment, entries)
    with ExitStack() as locks:
        for entry in sorted(entries):  # in one order, so that two stages never wait for each other
            locks.enter_context(workspace.only_one(f"{name}.{entry}"))
        train_into(workspace, [workspace.artifacts(name, entry) for entry in entries], jobs)


def train_series(workspace: Workspace, name: str, series: str) -> None:
    experiment = read_experiment(workspace.params, name)
    points = series_of(experiment).get(series)
    if not points:
        key = series.replace("-", "_")
        raise BeliefboxError(
            f"{workspace.params}: experiments.{name} has no {key}. "
            f"Add `{key}: {{}}` to switch it on"
        )
    jobs = []
    for point in points:
        jobs += jobs_of(workspace, name, point.experiment, point.methods, point)
    with workspace.only_one(f"{name}.{series}"):
        train_into(workspace, [workspace.artifacts(name, series)], jobs)
        if series == DELTA_PATH and experiment.delta_path:
            from beliefbox_pipeline.jobs.likelihoods import measure_likelihoods

            measure_likelihoods(jobs, experiment.delta_path)


def train_into(workspace: Workspace, folders: list[Path], jobs: list[Job]) -> None:
    """Leave the folders with the current models of these jobs, and with no others."""
    for job in jobs:
        job.check()
    check_store_unless_piped(workspace)
    with Trainer(workspace, jobs[0].experiment.threads) as trainer:
        failures = trainer.train(jobs)
    for job, failure in failures.items():
        key = f"experiments.{job.name}.{job.entry.key_in_params}"
        raise DivergedError(f"{failure} under {key} in {workspace.params}")
    _show_warnings(jobs)
    models = {job.artifact for job in jobs}
    kept = {*models, *map(record_path, models), *map(likelihood_path, models)}
    for folder in folders:
        remove_own(workspace, folder, kept)


def _check_entry(
    workspace: Workspace, stage: str, name: str, experiment: Experiment, entry: str
) -> None:
    if stage == "pretrain":
        stacks = list(filter(is_stack, experiment.jobs))
        if entry not in (PRETRAINED, *stacks):
            listed = ", ".join(stacks) or "none"
            raise BeliefboxError(f"{name} has no stack {entry!r}. It has: {listed}")
        return
    check_method(workspace.params, name, experiment, entry)
    usual = experiment.entry(entry).stage
    if stage not in (usual, stage_of(experiment, entry)):
        raise BeliefboxError(f"{entry} is run by `beliefbox {usual} {name} {entry}`")


def _show_warnings(jobs: list[Job]) -> None:
    """Each of an entry's warnings once, with the first job that has it."""
    first: dict[tuple[str, str], Job] = {}
    for job in jobs:
        record = read_record(job.artifact)
        for warning in record.warnings if record else ():
            first.setdefault((job.entry.name, warning), job)
    for (_, warning), job in first.items():
        warn(f"{job.title}: {warning}")
