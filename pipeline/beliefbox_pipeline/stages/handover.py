"""The final model: the selected method trained on every labelled row, with its model card."""

import re
from dataclasses import replace
from pathlib import PurePath
from typing import cast

import numpy as np

from beliefbox.core.errors import BeliefboxError
from beliefbox.study import jobs
from beliefbox.study.entries import Repeat
from beliefbox.study.jobs import FinalFit
from beliefbox.trained.model_file import load_model, save_model
from beliefbox.trained.predictor import Card
from beliefbox_pipeline.arguments import ExperimentName
from beliefbox_pipeline.jobs.job import Job
from beliefbox_pipeline.stages.train import train_into
from beliefbox_pipeline.stored.results import Results, read_results
from beliefbox_pipeline.stored.split_files import Split, read_final_splits, read_profile
from beliefbox_pipeline.terminal import say
from beliefbox_pipeline.tracking.sync import sync
from beliefbox_pipeline.workspace.params import Experiment
from beliefbox_pipeline.workspace.params_file import check_method, read_experiment
from beliefbox_pipeline.workspace.paths import Workspace
from beliefbox_pipeline.workspace.series import HANDOVER, Point

_INTEGER = re.compile("0|-?[1-9][0-9]{0,17}")


def hand_over(workspace: Workspace, name: ExperimentName) -> None:
    """Train the selected method on every labelled row, into models/."""
    experiment = read_experiment(workspace.params, name)
    if not experiment.handover:
        raise BeliefboxError(
            f"{workspace.params}: experiments.{name} needs `handover: true` for this"
        )
    results = read_results(workspace, name)
    if experiment.methods:
        check_method(workspace.params, name, experiment, results.selected)
    whole, held = read_final_splits(workspace, name, experiment)
    fit = FinalFit.of(experiment, results.selected, experiment.seeds[0], whole, held)
    stored = _stored_jobs(workspace, name, experiment, fit, whole)
    with workspace.only_one(f"{name}.{HANDOVER}"):
        train_into(workspace, [workspace.final_networks(name)], list(stored.values()))
        models = {job: load_model(stored[job].artifact) for job in fit.jobs}
        model = fit.model(models, read_profile(whole))
        card = _card(replace(stored[fit.networks[0]], split=whole), results)
        if experiment.data.source == "images" and all(map(_INTEGER.fullmatch, whole.classes)):
            model = replace(model, classes=list(map(int, whole.classes)))
        save_model(replace(model, card=card), workspace.final_model(name))
    sync(workspace)
    say(f"Wrote {workspace.final_model(name)}")


def _stored_jobs(
    workspace: Workspace, name: str, experiment: Experiment, fit: FinalFit, whole: Split
) -> dict[jobs.Job, Job]:
    """Each job of the library's final fit, with its place in the workspace."""
    stored: dict[jobs.Job, Job] = {}
    for number, last in enumerate(fit.jobs, start=1):
        split, new = cast(Split, last.split), [job for job in last.lineage if job not in stored]
        first_point = next((job.point for job in stored.values()), None)
        fold = None if split is whole else number
        entries = [job.entry.name for job in new]
        point = Point(HANDOVER, split.folder.name, experiment, entries, first_point, fold)
        for job in new:
            settings = (cast(Experiment, job.study), job.entry, Repeat(job.seed), split, point)
            stored[job] = Job(workspace, name, *settings, tracked=last in fit.networks)
    return stored


def _card(job: Job, results: Results) -> Card:
    experiment, data, details = job.experiment, job.split.data, results.details
    settings, counts = experiment.data, details["counts"]
    side, differences = results.side, details.get("against_best", {})
    verdicts = {name: difference["verdict"] for name, difference in differences.items()}
    metric, scores = results.score_name, results.metrics["methods"][job.entry.name]
    rows, trained = sum(counts[side]), sum(counts["training"])
    if side == "training":
        source = "rows that were also trained on, so it is too low"
    elif side == "validation":
        source = f"{rows:,} validation rows, which also chose it"
    elif settings.folds:
        source = f"{settings.folds}-fold cross-validation over {rows:,} rows"
    elif settings.test_file:
        source = f"{rows:,} test rows in {PurePath(settings.test_file).name}"
    else:
        source = f"{rows:,} test rows"
    if settings.group:
        source += f", with each {settings.group!r} on one side"
    elif settings.time:
        source += f", always later by {settings.time!r} than those trained on"
    elif settings.independent:
        source += ", taken to be independent"
    classes = len(job.split.classes)
    by_class = np.bincount(data.labels, minlength=classes)[:classes].tolist()
    by_class = [sum(by_class)] if settings.target else by_class
    return {
        "experiment": job.name,
        "entry": job.entry.name,
        "title": job.entry.description.get("title", "A model of the columns"),
        "data": {
            "source": PurePath(settings.file or settings.source).name,
            "label": settings.predicted,
            "rows_by_class": by_class,
            "unlabelled_rows": len(data.inputs) - sum(by_class),
            "group": settings.group,
        },
        "recipe": {
            name: experiment.entry(name).recipe for name in experiment.lineage(job.entry.name)
        },
        "expected": {
            "metric": results.metrics["metric"],
            "value": scores[metric],
            "margin": scores.get("test_margin"),
            "error": scores.get(f"{side}_error", scores[metric]),
            "baselines": {name: results.entries[name][metric] for name in results.baselines},
            "beaten_by": [name for name in results.baselines if verdicts.get(name) == "better"],
            "estimated_by": f"{source}, from single networks of this recipe that trained on "
            f"about {trained:,} rows",
        },
    }
