"""What evaluate wrote for an experiment, as data frames.

docs/pipeline.md describes metrics.json. details.json holds what only the report, MLflow and the
model card need, and `evaluation/result_files.py` shows its keys. Files from earlier releases lack
some keys of both.
"""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from beliefbox.core.errors import BeliefboxError
from beliefbox.core.metrics import Metric, confusion_matrix, metric_of
from beliefbox.methods import REFERENCE
from beliefbox.study.entries import Repeat
from beliefbox_pipeline.readers.records import guarded, unguarded
from beliefbox_pipeline.stored.training_records import Side, validation_side
from beliefbox_pipeline.workspace.paths import Workspace

Json = dict[str, Any]
#: The format of metrics.json. A file without a version has format 1.
VERSION = 2
#: The recalls at which a precision–recall curve is kept.
RECALLS = np.linspace(0.02, 1, 50)


def prediction_column(entry: str, seed: int) -> str:
    return f"{entry}/seed-{seed}"


def as_csv(table: pd.DataFrame, float_format: str | None = None) -> str:
    """Text that a spreadsheet would run as a formula gets its guard."""
    table = table.rename(columns=guarded)
    for name in table.select_dtypes(exclude=["number", "bool"]):
        table[name] = table[name].map(guarded, na_action="ignore")
    return table.to_csv(index=False, float_format=float_format, lineterminator="\n")


def mean_curve(histories: Iterable[list[dict[str, float]]]) -> pd.DataFrame:
    """Each metric's mean over some runs, by epoch.

    A run that stopped early stays at its last values. Otherwise the later epochs would be the mean
    of the hardest folds alone, and look like overfitting.
    """
    curves = [pd.DataFrame(rows).astype({"epoch": int}).set_index("epoch") for rows in histories]
    epochs = max(curves, key=len).index
    return pd.concat(curve.reindex(epochs).ffill() for curve in curves).groupby("epoch").mean()


def score_table(entries: Mapping[str, Json]) -> pd.DataFrame:
    """A row for each entry: its mean scores, and in how many `seeds` its training did nothing."""
    rows = {}
    for name, entry in entries.items():
        seeds = entry["seeds"].values()
        rows[name] = {key: value for key, value in entry.items() if not isinstance(value, dict)}
        rows[name]["seeds"] = len(seeds)
        rows[name]["seeds_that_kept_start"] = sum(seed.get("best_epoch") == 0 for seed in seeds)
        rows[name]["seeds_never_at_bound"] = sum(
            bool(seed.get("best_epoch")) and seed.get("most_at_wall") == 0 for seed in seeds
        )
    return pd.DataFrame.from_dict(rows, orient="index")


@dataclass(frozen=True)
class Results:
    name: str
    folder: Path
    metrics: Json
    details: Json

    @property
    def entries(self) -> dict[str, Json]:
        """The scores of the methods, then of the baselines."""
        return {**self.metrics["methods"], **self.metrics.get("baselines", {})}

    @property
    def baselines(self) -> list[str]:
        return list(self.metrics.get("baselines", {}))

    @property
    def reference(self) -> str:
        return str(self.metrics.get("reference", REFERENCE))

    @property
    def selected(self) -> str:
        return str(self.details["best"]["method"])

    @property
    def best_repeat(self) -> Repeat:
        """The selected method's seed with the best validation score, and its first fold."""
        return Repeat(self.details["best"]["seed"], 1 if self.metrics.get("folds") else None)

    @property
    def model_path(self) -> str:
        """That of the model to use, within the workspace."""
        if self.details.get("handover"):
            return f"models/{self.name}.safetensors"
        return f"artifacts/{self.name}/{self.selected}/{self.best_repeat.stem}.safetensors"

    @property
    def tested(self) -> bool:
        return bool(self.metrics["test_rows"])

    @property
    def side(self) -> Side:
        """The test rows or, if they were not scored, the validation rows."""
        if self.tested:
            return "test"
        of_a_refit = f"training_{self.metrics['metric']}"
        return validation_side(any(of_a_refit in entry for entry in self.entries.values()))

    @property
    def score_name(self) -> str:
        """That of the figure which the study is judged by, such as `test_error`."""
        return f"{self.side}_{self.metrics['metric']}"

    @property
    def metric(self) -> Metric:
        return metric_of(self.score_name, self.details.get("costs"))

    @cached_property
    def scores(self) -> pd.DataFrame:
        return score_table(self.entries)

    @property
    def against_selected(self) -> pd.DataFrame:
        return self._differences(self.details.get("against_best", {}))

    def against(self, other: str, entries: Mapping[str, Json] | None = None) -> pd.DataFrame:
        """The differences from `other`, of the experiment's entries or those of a series' point."""
        pairs = {
            name: entry.get("against", {}) for name, entry in (entries or self.entries).items()
        }
        return self._differences(
            {name: pair[other] for name, pair in pairs.items() if other in pair}
        )

    def _differences(self, differences: Mapping[str, Json]) -> pd.DataFrame:
        metric, rows = self.metric, []
        for difference in differences.values():
            value, margin = difference["value"], difference["margin"]
            ends = metric.of_differences.ends(value, margin)
            further = (difference.get("detectable"), difference.get("freedom"))
            rows.append((value, margin, *ends, metric.verdict(value, margin), *further))
        columns = ["difference", "margin", "low", "high", "verdict", "detectable", "freedom"]
        return pd.DataFrame(rows, list(differences), columns)

    def scores_of(self, entry: str, repeat: Repeat) -> dict[str, float]:
        """Those of one seed and fold. Earlier releases kept only a seed's, over all its folds."""
        return self.fold_scores(entry, repeat) or self.entries[entry]["seeds"][str(repeat.seed)]

    def fold_scores(self, entry: str, repeat: Repeat) -> dict[str, float]:
        """Empty without folds. A series' entry is named as in `delta-path/0.1/ffn-dbn`."""
        return dict(self.details.get("fold_scores", {}).get(entry, {}).get(repeat.stem, {}))

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """Each test row's `label`, and its prediction by each entry and seed."""
        return pd.read_parquet(self.folder / "details" / "predictions.parquet")

    def confusion_of(self, entry: str, repeat: Repeat) -> pd.DataFrame | None:
        """Counts of test rows, with a row for each true class and a column for each predicted."""
        if not (self.tested and self.details.get("classes")):
            return None
        classes, rows = pd.Index(self.details["classes"]), self.predictions
        if repeat.fold and "fold_starts" in self.details:
            rows = rows.iloc[slice(*self.details["fold_starts"][repeat.fold - 1 : repeat.fold + 1])]
        labels = classes.get_indexer(pd.Index(rows["label"]))
        predictions = classes.get_indexer(pd.Index(rows[prediction_column(entry, repeat.seed)]))
        return pd.DataFrame(confusion_matrix(labels, predictions, len(classes)), classes, classes)

    def curve(self, entry: str, name: str, until_kept: bool = False) -> "pd.Series[float]":
        """A method's mean `name` after each epoch."""
        curves = pd.read_csv(self.folder / "curves" / f"{entry}.csv", index_col="epoch")
        values = curves.reindex(columns=[name])[name].astype(float)
        last = np.ceil(self.entries[entry].get("best_epoch", np.inf)) if until_kept else np.inf
        return values[values.index <= last]

    def training_error(self, entry: str) -> float:
        """A method's training error in the epoch that it kept, or NaN if it kept its start."""
        errors = self.curve(entry, "training_error", until_kept=True)
        return float(errors.iloc[-1]) if len(errors) else np.nan

    def lines(self, stem: str) -> pd.DataFrame:
        """A CSV file of details/, with every cell as text. It is empty if there is no such file."""
        path = self.folder / "details" / f"{stem}.csv"
        if not path.is_file():
            return pd.DataFrame()
        return pd.read_csv(path, dtype=str, keep_default_na=False).map(unguarded)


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


def read_suite_metrics(workspace: Workspace, name: str) -> Json:
    path = workspace.results(name) / "metrics.json"
    try:
        return dict(json.loads(path.read_bytes()))
    except (FileNotFoundError, ValueError):
        raise BeliefboxError(f"{path} is missing or damaged. Run `dvc repro`") from None
