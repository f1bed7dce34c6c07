"""The final model's jobs, and its model card."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import cast

import numpy as np

from beliefbox.study import jobs
from beliefbox.study.final_fit import FinalFit
from beliefbox.study.repeats import Repeat
from beliefbox.trained.card import Card
from beliefbox.trained.model import Model
from beliefbox_pipeline.jobs.job import Job
from beliefbox_pipeline.stored.result_types import score_name
from beliefbox_pipeline.stored.results import Results, scored_name, scored_side
from beliefbox_pipeline.stored.split_files import Split, read_final_splits, read_profile
from beliefbox_pipeline.study.params import Experiment
from beliefbox_pipeline.study.series import HANDOVER, Point
from beliefbox_pipeline.study.workspace import Workspace


@dataclass(frozen=True)
class Handover:
    """The library's final fit of the selected method with the first seed, as stored jobs."""

    results: Results
    fit: FinalFit
    whole: Split
    #: The stored job for each of the fit's, in the order of training.
    stored: dict[jobs.Job, Job]

    @classmethod
    def of(cls, workspace: Workspace, experiment: Experiment, results: Results) -> "Handover":
        name, seed = results.name, experiment.seeds[0]
        whole, held = read_final_splits(workspace, name, experiment)
        fit = FinalFit.of(experiment, results.selected, seed, whole, held)
        stored: dict[jobs.Job, Job] = {}
        for number, last in enumerate(fit.jobs, start=1):
            split, own = cast(Split, last.split), [e for e in last.lineage if e not in stored]
            base = next((each.point for each in stored.values()), None)
            fold = None if split is whole else number
            names = [each.entry.name for each in own]
            point = Point(HANDOVER, split.folder.name, experiment, names, base, fold)
            for job in own:
                settings = (cast(Experiment, job.study), job.entry, Repeat(seed), split, point)
                stored[job] = Job(workspace, name, *settings, tracked=last in fit.networks)
        return cls(results, fit, whole, stored)

    def model(self, models: Iterable[Model]) -> Model:
        """From the models of the fit's last jobs."""
        by_job = dict(zip(self.fit.jobs, models, strict=True))
        model = self.fit.model(by_job, read_profile(self.whole))
        job = replace(self.stored[self.fit.networks[0]], split=self.whole)
        return replace(model, card=_card(job, self.results))


def _card(job: Job, results: Results) -> Card:
    experiment, data, details = job.experiment, job.split.data, results.details
    settings, counts = experiment.data, details["counts"]
    side = scored_side(results.metrics)
    metric, scores = scored_name(results.metrics), results.metrics["methods"][job.entry.name]
    rows, trained = sum(counts[side]), sum(counts["training"])
    if side == "training":
        source = "rows that were also trained on, so it is too low"
    elif side == "validation":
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
            "error": scores.get(score_name(side, "error"), scores[metric]),
            "baselines": {
                k: each[metric] for k, each in results.metrics.get("baselines", {}).items()
            },
            "beaten_by": [
                name
                for name, found in details.get("against_best", {}).items()
                if name in results.metrics.get("baselines", {}) and found["verdict"] == "better"
            ],
            "estimated_by": f"{source}{apart}, from single networks of this recipe that trained on "
            f"about {trained:,} rows",
        },
    }
