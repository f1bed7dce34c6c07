"""What a suite keeps of each of its tables."""

from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from beliefbox.core.data import Array
from beliefbox.core.files import write_whole
from beliefbox.core.settings import Settings
from beliefbox.trained import enumeration
from beliefbox.trained.likelihood import exact_gain
from beliefbox.trained.model_file import load_model
from beliefbox_pipeline.evaluation.result_files import write_results
from beliefbox_pipeline.stored.accounts import read_account
from beliefbox_pipeline.stored.results import read_results
from beliefbox_pipeline.stored.split_files import read_splits, read_test_rows
from beliefbox_pipeline.study.entries import is_stack
from beliefbox_pipeline.study.params import Experiment
from beliefbox_pipeline.study.workspace import Workspace

# Nats a row. A start that gains less over independent inputs has nothing to keep.
_LEAST_GAIN = 0.1


class TableResult(Settings):
    key: str
    rows: int
    #: The test metric, by entry and baseline. One that diverged has that of the commonest class.
    scores: dict[str, float]
    diverged: list[str]
    #: By entry: the share of its runs that kept their start, and that never touched their box.
    kept_start: dict[str, float]
    never_bound: dict[str, float]
    #: The share of its start's gain in likelihood that an entry keeps, where it can be summed.
    likelihood_kept: dict[str, float]


def read_table_result(home: Workspace, table: str) -> TableResult | None:
    try:
        return TableResult.model_validate_json(_path(home, table).read_bytes())
    except (FileNotFoundError, ValidationError):
        return None


def write_table_result(
    home: Workspace, table: str, experiment: Experiment, key: str, diverged: list[str]
) -> None:
    left = {name: own for name, own in experiment.methods.items() if name not in diverged}
    rows, scores = read_test_rows(home, table), {}
    if left:
        write_results(home, table, experiment.model_copy(update={"methods": left}))
        entrants = read_results(home, table).entrants
        scores = {name: each[f"test_{experiment.metric}"] for name, each in entrants.items()}
    last_rows = {name: _kept_rows(home, table, experiment, name) for name in left}
    found = TableResult(
        key=key,
        rows=len(rows.table),
        scores=scores | dict.fromkeys(diverged, _by_guessing(rows.labels.codes, experiment.metric)),
        diverged=diverged,
        kept_start={k: float(np.mean([len(e) == 1 for e in v])) for k, v in last_rows.items()},
        never_bound={
            name: float(np.mean([_never_bound(each) for each in runs]))
            for name, runs in last_rows.items()
            if "share_at_wall" in runs[0][0]
        },
        likelihood_kept=_likelihoods_kept(home, table, experiment, list(left)),
    )
    write_whole(_path(home, table), found.model_dump_json())


def _path(home: Workspace, table: str) -> Path:
    return home.results(table) / "in_suite.json"


def _by_guessing(labels: Array, metric: str) -> float:
    shares = np.bincount(labels) / len(labels)
    shares = shares[shares > 0]
    entropy = float(-shares @ np.log(shares))
    guesses = {"balanced_error": 1 - 1 / len(shares), "log_loss": entropy}
    return float(guesses.get(metric, 1 - shares.max()))


def _kept_rows(home: Workspace, table: str, experiment: Experiment, entry: str) -> list[Any]:
    """For each run, its epochs' metrics up to the one that it kept."""
    accounts = (read_account(home.artifact(table, entry, draw)) for draw in experiment.draws)
    return [each.history[""][: (each.best_epoch or 0) + 1] for each in accounts if each]


def _never_bound(rows: list[Any]) -> bool:
    return len(rows) > 1 and not any(row["share_at_wall"] for row in rows)


def _likelihoods_kept(
    home: Workspace, table: str, experiment: Experiment, entries: list[str]
) -> dict[str, float]:
    splits, gains = read_splits(home, table, experiment), dict[str, float]()
    first = next(iter(splits.values())).preprocessing
    if experiment.hidden_units != "sigmoid" or experiment.data.categories == "softmax":
        return {}

    def gain(entry: str) -> float:
        if entry not in gains:
            by_draw = [
                exact_gain(load_model(home.artifact(table, entry, draw)).rbms[0], split.data())
                for draw, split in splits.items()
            ]
            gains[entry] = float(np.mean(by_draw))
        return gains[entry]

    return {
        name: gain(name) / gain(start)
        for name in entries
        if is_stack(start := experiment.start_of(name) or "")
        if enumeration.fits(first.width, experiment.entry(name).layers[0])
        if gain(start) > _LEAST_GAIN
    }
