"""`beliefbox compare`: finished experiments against each other, on the same test rows."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import typer

from beliefbox.core.data import Array
from beliefbox.core.errors import BeliefboxError
from beliefbox.core.metrics import METRICS, Costs, row_losses
from beliefbox.statistics.paired import paired_difference
from beliefbox.study.rows import Rows
from beliefbox_pipeline.commands.output import check_output, is_plain_file, open_output
from beliefbox_pipeline.report.words import heading
from beliefbox_pipeline.stored.results import Results, prediction_column, read_results
from beliefbox_pipeline.stored.split_files import read_array, read_test_rows
from beliefbox_pipeline.stored.training_records import read_record
from beliefbox_pipeline.terminal import say, show_table
from beliefbox_pipeline.workspace.params import Experiment
from beliefbox_pipeline.workspace.params_file import read_experiment
from beliefbox_pipeline.workspace.paths import Workspace


@dataclass(frozen=True)
class _Finished:
    results: Results
    rows: Rows
    #: Folds list their rows in turn. In the file's order, any two sets of folds can be paired.
    order: Array

    @classmethod
    def read(cls, workspace: Workspace, name: str) -> "_Finished":
        results = read_results(workspace, name)
        if not results.tested:
            raise BeliefboxError(f"{name} has not scored its test rows (score_test: false)")
        rows = read_test_rows(workspace, name)
        order = np.arange(len(rows.table))
        if rows.folds is not None and rows.ids is not None:
            order = np.argsort(rows.ids["row"].to_numpy())
        if not np.array_equal(results.predictions["label"], _truth(rows)):
            raise BeliefboxError(f"{results.folder} is older than its split. Run `dvc repro`")
        return cls(results, rows, order)

    @property
    def folds(self) -> Array | None:
        return None if self.rows.folds is None else self.rows.folds[self.order]

    def losses(self, entry: str, metric: str, costs: Costs | None) -> Array:
        """(seeds, test rows)."""
        results = self.results
        if metric in ("log_loss", "roc_auc"):
            if metric != results.metrics["metric"]:
                raise BeliefboxError(f"{results.name} needs a run with `metric: {metric}` for this")
            stored = read_array(results.folder / "details" / "log_losses.npy")
            return np.asarray(stored[list(results.entries).index(entry)], np.float64)[:, self.order]
        names = ["label", *(prediction_column(entry, seed) for seed in results.details["seeds"])]
        columns = [results.predictions[name].to_numpy()[self.order] for name in names]
        if classes := results.details["classes"]:
            columns = [pd.Index(classes).get_indexer(pd.Index(column)) for column in columns]
        labels, *by_seed = columns
        return np.array([row_losses(seed, np.empty(0), labels, metric, costs) for seed in by_seed])

    def mismatch(self, other: "_Finished") -> str | None:
        """How the two sets of test rows differ, if they do. They may have different columns."""
        ours, theirs = (
            side.rows.table.iloc[side.order].reset_index(drop=True) for side in (self, other)
        )
        if len(ours) != len(theirs):
            return f"{len(ours):,} rows against {len(theirs):,}"
        if not np.array_equal(_truth(self.rows)[self.order], _truth(other.rows)[other.order]):
            return "they hold other rows"
        shared = ours.columns.intersection(theirs.columns)
        varying = [name for name in shared if ours[name].nunique(dropna=False) > 1]
        same = [ours[name].astype(object).equals(theirs[name].astype(object)) for name in varying]
        return None if 2 * sum(same) > len(same) else "they hold other rows"


def _truth(rows: Rows) -> Array:
    return np.asarray(rows.labels if rows.targets is None else rows.targets)


def compare(
    workspace: Workspace,
    names: Annotated[
        list[str],
        typer.Argument(metavar="experiments", help="Two or more finished experiments."),
    ],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Also write the numbers to this CSV file.")
    ] = None,
) -> None:
    """Set experiments that share their test rows against the first, with paired intervals."""
    names = list(dict.fromkeys(names))
    if len(names) < 2:
        raise BeliefboxError("name two different experiments, or more")
    if output:
        check_output(output)
    experiments = [read_experiment(workspace.params, name) for name in names]
    for name, experiment in zip(names, experiments, strict=True):
        _check_finished(workspace, name, experiment)
    first, *others = (_Finished.read(workspace, name) for name in names)
    for other in others:
        if cause := first.mismatch(other):
            raise BeliefboxError(
                f"{names[0]} and {other.results.name} were not tested on the same rows: {cause}. "
                "Give them the same `data`, or give both `folds`, which test every row"
            )
    table = _differences(first, others, experiments[0].cost_matrix)
    if output:
        with open_output(output) as stream:
            table.to_csv(stream, index=False)
        if not is_plain_file(output):
            return
    metric, lines = first.results.metric, []
    for entry, against, ours, theirs, *interval, verdict in table.itertuples(index=False):
        value, low, high = (metric.number(number, "+") for number in interval)
        scores = (metric.text(ours), metric.text(theirs))
        lines.append((entry, against, *scores, value, f"{low} to {high}", verdict))
    headings = ["Entry", "Against", heading(first.results.score_name), "The other's", "Difference"]
    show_table([*headings, "95% interval", "Verdict"], lines)
    say(
        f"The selected methods come first. Differences are {metric.about_differences}. The "
        "intervals allow for the number of comparisons. Tied means that these "
        f"{len(first.order):,} rows show no difference."
    )


def _differences(first: _Finished, others: list[_Finished], costs: Costs | None) -> pd.DataFrame:
    metric, lines = first.results.metrics["metric"], []
    pairs = [(other, *pair) for other in others for pair in _pairs(other.results, first.results)]
    groups, labels = np.asarray(first.rows.groups)[first.order], _truth(first.rows)[first.order]
    for other, entry, against in pairs:
        losses, reference = other.losses(entry, metric, costs), first.losses(against, metric, costs)
        by_folds = (
            paired_difference(losses, reference, groups, len(pairs), side.folds, metric, labels)
            for side in (first, other)
        )
        widest = max(by_folds, key=lambda difference: difference.margin)
        sides = (f"{other.results.name}/{entry}", f"{first.results.name}/{against}")
        ends = METRICS[metric].of_differences.ends(widest.value, widest.margin)
        lines.append((*sides, losses.mean(), reference.mean(), widest.value, *ends, widest.verdict))
    columns = ["entry", "against", metric, f"{metric}_against", "difference", "low", "high"]
    return pd.DataFrame(lines, columns=[*columns, "verdict"])


def _check_finished(workspace: Workspace, name: str, experiment: Experiment) -> None:
    if not experiment.methods:
        raise BeliefboxError(f"{name} has no label or target, so it has no predictions to compare")
    if not workspace.results(name).is_dir():
        raise BeliefboxError(
            f"{name} has no results. Run `beliefbox select {name}` and `dvc repro`"
        )
    for entry in map(experiment.entry, experiment.jobs):
        stored = read_record(workspace.artifact(name, entry.name, experiment.repeats[0]))
        if stored and entry.differs_from(stored.settings):
            raise BeliefboxError(
                f"{name}'s results are older than its settings, first in {entry.key_in_params}. "
                f"Run `beliefbox select {name}` and `dvc repro`"
            )


def _pairs(other: Results, first: Results) -> list[tuple[str, str]]:
    """The two selected methods, then the entries that have the same name in both experiments."""
    shared = [(entry, entry) for entry in other.metrics["methods"] if entry in first.entries]
    return list(dict.fromkeys([(other.selected, first.selected), *shared]))
