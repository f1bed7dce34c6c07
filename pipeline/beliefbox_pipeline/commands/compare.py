"""`beliefbox compare`."""

from pathlib import Path

import pandas as pd

from beliefbox.core.errors import BeliefboxError
from beliefbox.core.files import output_stream
from beliefbox.statistics.paired import paired_difference
from beliefbox_pipeline.commands.output_path import check_output
from beliefbox_pipeline.evaluation.finished import Finished
from beliefbox_pipeline.report.words import as_score, in_units, spelt_out
from beliefbox_pipeline.stored.accounts import read_account
from beliefbox_pipeline.study.params import Experiment
from beliefbox_pipeline.study.params_file import read_experiment
from beliefbox_pipeline.study.workspace import Workspace
from beliefbox_pipeline.terminal import say, show_table


def compare(workspace: Workspace, names: list[str], output: Path | None) -> None:
    if len(names := list(dict.fromkeys(names))) < 2:
        raise BeliefboxError("name two different experiments, or more")
    if output:
        check_output(output)
    experiment, *_ = experiments = [read_experiment(workspace.params, name) for name in names]
    for name, each in zip(names, experiments, strict=True):
        _check_finished(workspace, name, each)
    first, *others = (Finished.read(workspace, name) for name in names)
    for other in others:
        if cause := first.mismatch(other):
            raise BeliefboxError(
                f"{names[0]} and {other.results.name} were not tested on the same rows: {cause}. "
                "Give them the same `data`, or give both `folds`, which test every row"
            )
    metric, costs = first.results.metrics["metric"], experiment.cost_matrix
    pairs = [(other, *each) for other in others for each in _pairs(other, first)]
    groups, rows = first.rows.groups, []
    assert groups is not None
    for other, entry, against in pairs:
        own, reference = other.losses(entry, metric, costs), first.losses(against, metric, costs)
        by_folds = (
            paired_difference(own, reference, groups, len(pairs), each.rows.folds)
            for each in (first, other)
        )
        found = max(by_folds, key=lambda each: each.margin)
        sides = (f"{other.results.name}/{entry}", f"{names[0]}/{against}")
        ends = (found.value - found.margin, found.value + found.margin)
        rows.append((*sides, own.mean(), reference.mean(), found.value, *ends, found.verdict))
    if output:
        columns = ["entry", "against", metric, f"{metric}_against", "difference", "low", "high"]
        with output_stream(output) as stream:
            pd.DataFrame(rows, columns=[*columns, "verdict"]).to_csv(stream, index=False)
    words = spelt_out(metric)
    show_table(
        (
            "Entry",
            "Against",
            f"Test {words}",
            "The other's",
            "Difference",
            "95% interval",
            "Verdict",
        ),
        [
            (
                entry,
                against,
                as_score(own, metric),
                as_score(theirs, metric),
                in_units(value, metric, "+"),
                f"{in_units(low, metric, '+')} to {in_units(high, metric, '+')}",
                verdict,
            )
            for entry, against, own, theirs, value, low, high, verdict in rows
        ],
    )
    say(
        f"The picks come first. Differences are in {'points of ' * ('error' in metric)}{words}, "
        "and negative is better. The intervals allow for the number of comparisons. Tied means "
        f"that these {len(groups):,} rows show no difference."
    )


def _check_finished(workspace: Workspace, name: str, experiment: Experiment) -> None:
    if not workspace.results(name).is_dir():
        raise BeliefboxError(
            f"{name} has no results. Run `beliefbox select {name}` and `dvc repro`"
        )
    for entry in map(experiment.entry, experiment.jobs):
        stored = read_account(workspace.artifact(name, entry.name, experiment.draws[0]))
        if stored and entry.differs_from(stored.settings):
            raise BeliefboxError(
                f"{name}'s results are older than its settings, first in {entry.key_in_params}. "
                f"Run `beliefbox select {name}` and `dvc repro`"
            )


def _pairs(other: Finished, first: Finished) -> list[tuple[str, str]]:
    """The two picks, then the entries that have one name in both."""
    shared = [each for each in other.results.metrics["methods"] if each in first.results.entrants]
    picks = (other.results.best[0], first.results.best[0])
    return list(dict.fromkeys([picks, *((each, each) for each in shared)]))
