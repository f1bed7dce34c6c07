"""What evaluate wrote for an experiment."""

import csv
import json
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np

from beliefbox.core.data import Array
from beliefbox.core.errors import BeliefboxError
from beliefbox.study.repeats import Repeat
from beliefbox_pipeline.stored.result_types import (
    Details,
    EntryScores,
    Metrics,
    ScoreName,
    Side,
    SuiteMetrics,
    score_name,
    validation_side,
)
from beliefbox_pipeline.study.workspace import Workspace

MAJORITY = "majority-class"
BASELINES = {
    "logistic-regression": "Logistic regression",
    "linear-regression": "Linear regression",
    "random-forest": "Random forest",
    "boosting": "Boosting",
    "mlp": "MLP",
    MAJORITY: "Majority class",
    "mean": "Mean target",
}
#: The format of metrics.json. A file without a version has format 1.
VERSION = 2
#: The recalls at which a precision–recall curve is kept.
RECALLS = np.linspace(0.02, 1, 50)


@dataclass(frozen=True)
class Results:
    name: str
    folder: Path
    metrics: Metrics
    details: Details

    @property
    def entries(self) -> dict[str, EntryScores]:
        """The scores of the methods, then of the baselines."""
        return {**self.metrics["methods"], **self.metrics.get("baselines", {})}

    @property
    def tested(self) -> bool:
        return bool(self.metrics["test_rows"])

    @property
    def best(self) -> tuple[str, int]:
        """The selected method, and its seed with the best validation metric."""
        return self.details["best"]["method"], self.details["best"]["seed"]

    @property
    def selected(self) -> str:
        return self.best[0]

    @property
    def best_repeat(self) -> Repeat:
        return Repeat(self.best[1], 1 if self.metrics.get("folds") else None)

    def curve(self, key: str, name: str, until_kept: bool = False) -> tuple[Array, Array]:
        """A method's epochs, and its mean `name` after each."""
        with (self.folder / "curves" / f"{key}.csv").open(encoding="utf-8", newline="") as stream:
            lines = [(each["epoch"], each.get(name) or "nan") for each in csv.DictReader(stream)]
        epochs, values = np.array(lines, float).reshape(-1, 2).T
        last = np.ceil(self.entries[key].get("best_epoch", np.inf)) if until_kept else np.inf
        return epochs[epochs <= last], values[epochs <= last]

    def training_error(self, key: str) -> float:
        """A method's training error in the epoch that it kept, or NaN if it kept its start."""
        errors = self.curve(key, "training_error", until_kept=True)[1]
        return float(errors[-1]) if len(errors) else np.nan


def scored_side(metrics: Metrics) -> Side:
    """The test rows or, if they were not scored, the validation rows."""
    if metrics["test_rows"]:
        return "test"
    of_a_refit = score_name("training", metrics["metric"])
    return validation_side(any(of_a_refit in each for each in metrics["methods"].values()))


def scored_name(metrics: Metrics) -> ScoreName:
    return score_name(scored_side(metrics), metrics["metric"])


def read_results(workspace: Workspace, name: str) -> Results:
    folder = workspace.results(name)
    try:
        paths = (folder / "metrics.json", folder / "details" / "details.json")
        metrics, details = (json.loads(path.read_bytes()) for path in paths)
    except (FileNotFoundError, ValueError):
        raise BeliefboxError(
            f"{folder} is missing or damaged. Run `dvc repro`, or `beliefbox evaluate {name}`"
        ) from None
    return Results(name, folder, metrics, details)


def read_suite_metrics(workspace: Workspace, name: str) -> SuiteMetrics:
    path = workspace.results(name) / "metrics.json"
    try:
        return cast(SuiteMetrics, json.loads(path.read_bytes()))
    except (FileNotFoundError, ValueError):
        raise BeliefboxError(f"{path} is missing or damaged. Run `dvc repro`") from None
