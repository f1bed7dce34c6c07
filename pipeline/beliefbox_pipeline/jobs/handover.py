"""The model to hand over: the pick, trained on every labelled row, with its rule and its card."""

from dataclasses import replace
from pathlib import PurePath
from typing import Any

import numpy as np

from beliefbox.trained.calibration import calibrate, held_out_evidence
from beliefbox.trained.model import Model
from beliefbox_pipeline.jobs.job import Job
from beliefbox_pipeline.stored.results import Results
from beliefbox_pipeline.stored.split_files import read_profile, read_whole_split
from beliefbox_pipeline.study.draws import Draw
from beliefbox_pipeline.study.params import Experiment
from beliefbox_pipeline.study.series import HANDOVER, Point
from beliefbox_pipeline.study.workspace import Workspace


def handover_jobs(workspace: Workspace, experiment: Experiment, results: Results) -> list[Job]:
    """The pick and all that it builds on, with the first seed. Each keeps its last epoch."""
    name, lineage = results.name, experiment.lineage(results.best[0])
    split, point = read_whole_split(workspace, name), Point(HANDOVER, "all", experiment, lineage)
    draw = Draw(experiment.seeds[0])
    return [
        Job(workspace, name, experiment, experiment.entry(each), draw, split, point)
        for each in lineage
    ]


def handed_over(model: Model, job: Job, results: Results) -> Model:
    """It is calibrated as the study's models of the pick are, by rows that they never saw."""
    evidence, decision = read_profile(job.split) | (model.evidence or {}), model.decision
    logs, labels = results.held_out()
    if job.experiment.calibrate and len(labels):
        decision = calibrate(decision, logs, labels)
    if len(labels):
        evidence |= held_out_evidence(decision.calibrated(logs), labels)
    return replace(model, decision=decision, evidence=evidence, card=_card(job, results))


def _card(job: Job, results: Results) -> dict[str, Any]:
    experiment, data, details = job.experiment, job.split.data(), results.details
    settings, counts = experiment.data, details["counts"]
    side = "test" if results.tested else "validation"
    metric, scores = f"{side}_{experiment.metric}", results.metrics["methods"][job.entry.name]
    rows, trained = sum(counts[side]), sum(counts["training"])
    if not results.tested:
        source = f"{rows:,} validation rows, which also chose it"
    elif settings.folds:
        source = f"{settings.folds}-fold cross-validation over {rows:,} rows"
    else:
        source = f"{rows:,} test rows" + (
            f" in {PurePath(file).name}" if (file := settings.test_file) else ""
        )
    apart = f", with each {settings.group!r} on one side" if settings.group else ""
    apart += f", always later by {settings.time!r} than those trained on" if settings.time else ""
    apart += ", taken to be independent" * (settings.independent and not apart)
    by_class = np.bincount(data.labels, minlength=len(job.split.classes)).tolist()
    return {
        "experiment": job.name,
        "entry": job.entry.name,
        "title": job.entry.description["title"],
        "data": {
            "source": PurePath(settings.file or settings.source).name,
            "label": settings.label,
            "rows_by_class": by_class,
            "unlabelled_rows": len(data.inputs) - len(data.labels),
        },
        "recipe": {
            name: experiment.entry(name).recipe for name in experiment.lineage(job.entry.name)
        },
        "expected": {
            "metric": experiment.metric,
            "value": scores[metric],
            "margin": scores.get("test_margin"),
            "error": scores[f"{side}_error"],
            "baselines": {
                k: each[metric] for k, each in results.metrics.get("baselines", {}).items()
            },
            "beaten_by": [
                name
                for name, found in details.get("against_best", {}).items()
                if name in results.metrics.get("baselines", {}) and found["verdict"] == "better"
            ],
            "estimated_by": f"{source}{apart}, from models of this recipe that trained on about "
            f"{trained:,} rows",
        },
    }
