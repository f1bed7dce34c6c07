"""The final model's jobs, and its model card."""

from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import cast

import numpy as np

from beliefbox.study import jobs
from beliefbox.study.entries import is_stack
from beliefbox.study.final_fit import FinalFit
from beliefbox.study.repeats import Repeat
from beliefbox.trained.card import Card
from beliefbox.trained.model import Model
from beliefbox_pipeline.jobs.job import Job
from beliefbox_pipeline.stored.result_types import Side, score_name
from beliefbox_pipeline.stored.results import Results
from beliefbox_pipeline.stored.split_files import Split, read_final_splits, read_profile
from beliefbox_pipeline.study.params import Experiment
from beliefbox_pipeline.study.series import HANDOVER, Point
from beliefbox_pipeline.study.workspace import Workspace


@dataclass(frozen=True)
class Handover:
    """The library's final fit of the selected method with the first seed, as stored jobs."""

    results: Results
    fit: FinalFit
    #: Each list is in the order of training. The second is empty if too few rows can be held out.
    final: list[Job]
    calibration: list[Job]

    @classmethod
    def of(cls, workspace: Workspace, experiment: Experiment, results: Results) -> "Handover":
        name, seed, selected = results.name, experiment.seeds[0], results.best[0]
        fit = FinalFit.of(experiment, selected, seed, *read_final_splits(workspace, name))
        lineage = experiment.lineage(selected)
        whole = Point(HANDOVER, "all", experiment, lineage)
        held = Point(
            HANDOVER, "calibration", experiment, [e for e in lineage if not is_stack(e)], whole
        )

        def stored(job: jobs.Job | None, point: Point) -> list[Job]:
            if not job or job.entry.name not in point.methods:
                return []
            settings = (
                cast(Experiment, job.study),
                job.entry,
                Repeat(seed),
                cast(Split, job.split),
            )
            own = Job(workspace, name, *settings, point, tracked=point is whole)
            return [*stored(job.start, point), own]

        return cls(results, fit, stored(fit.final, whole), stored(fit.calibration, held))

    def model(self, final: Model, calibrated: Model | None = None) -> Model:
        model = self.fit.model(final, calibrated, read_profile(self.final[-1].split))
        return replace(model, card=_card(self.final[-1], self.results))


def _card(job: Job, results: Results) -> Card:
    experiment, data, details = job.experiment, job.split.data, results.details
    settings, counts = experiment.data, details["counts"]
    side: Side = "test" if results.tested else "validation"
    metric, scores = score_name(side, experiment.metric), results.metrics["methods"][job.entry.name]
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
            "error": scores[score_name(side, "error")],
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
