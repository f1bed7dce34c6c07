"""A suite's stage. Each table is an experiment, which is split, trained and scored as any other."""

import json
from collections import deque
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer
from threadpoolctl import threadpool_limits

from beliefbox.core.errors import BeliefboxError, DivergedError
from beliefbox.core.files import write_whole
from beliefbox.study.entries import is_stack
from beliefbox_pipeline.datasets.own_table import read_table_dataset
from beliefbox_pipeline.evaluation.result_files import remove_results, write_metrics
from beliefbox_pipeline.evaluation.suite import evaluate_table, suite_metrics
from beliefbox_pipeline.jobs.job import Job, jobs_of
from beliefbox_pipeline.jobs.trainer import Trainer
from beliefbox_pipeline.stages.stratify import write_splits
from beliefbox_pipeline.stored.results import Json
from beliefbox_pipeline.stored.training_records import record_path
from beliefbox_pipeline.terminal import say, warn
from beliefbox_pipeline.tracking.log import check_store_unless_piped
from beliefbox_pipeline.tracking.sync import sync
from beliefbox_pipeline.workspace.fingerprints import table_keys
from beliefbox_pipeline.workspace.own_files import remove_own
from beliefbox_pipeline.workspace.params import Experiment
from beliefbox_pipeline.workspace.params_file import read_params
from beliefbox_pipeline.workspace.paths import Workspace
from beliefbox_pipeline.workspace.suites import Suite

_SCORES = "in_suite.json"


@dataclass(frozen=True)
class _Table:
    name: str
    experiment: Experiment
    jobs: list[Job]


def run_suite(
    workspace: Workspace,
    name: Annotated[str, typer.Argument(help="A selected suite in params.yaml.")],
) -> None:
    """Train and score a suite's tables, and judge the claims across them."""
    suite = read_params(workspace.params).selected_suites.get(name)
    if not suite:
        raise BeliefboxError(f"{name} is no selected suite. See `beliefbox select`")
    check_store_unless_piped(workspace)
    with workspace.only_one(f"suite.{name}"):
        _run_tables(workspace, name, suite)
    sync(workspace)


def _run_tables(workspace: Workspace, name: str, suite: Suite) -> None:
    home, data = workspace.of_suite(name), suite.data_by_table
    keys = table_keys(workspace.root, suite)
    for folder in (home.artifacts("", ""), home.results("")):
        folder.mkdir(parents=True, exist_ok=True)
    for dropped in {folder.name for folder in home.results("").glob("*/")} - set(keys):
        remove_results(home, dropped)
    for dropped in {folder.name for folder in home.artifacts("", "").glob("*/")} - set(keys):
        remove_own(home, home.artifacts(dropped, ""))

    scores = {table: _stored_scores(home, table, key) for table, key in keys.items()}
    waiting = deque(table for table in keys if not scores[table])
    any_one = Experiment.model_validate(suite.experiment_for(next(iter(data.values()))))
    with Trainer(workspace, any_one.threads) as trainer:
        while waiting:
            tables = [_prepared(workspace, home, suite, waiting.popleft())]
            # Few tables at a time, as each compiles its own loops, but enough to fill the workers.
            while waiting and _starts(tables) < trainer.workers.jobs_at_once(0):
                tables.append(_prepared(workspace, home, suite, waiting.popleft()))
            failures = trainer.train([job for table in tables for job in table.jobs])
            for table in tables:
                diverged = _settle(home, table, failures)
                with threadpool_limits(1):
                    scores[table.name] = evaluate_table(
                        home, table.name, table.experiment, diverged
                    )
                stored = {"key": keys[table.name], **scores[table.name]}
                write_whole(home.results(table.name) / _SCORES, json.dumps(stored))
                done = sum(map(bool, scores.values()))
                say(f"{name}: scored {table.name} ({done} of {len(keys)} tables)")

    write_metrics(workspace.results(name), suite_metrics(any_one, scores, suite.margin), "ratio")
    remove_own(home, home.splits(""))


def _stored_scores(home: Workspace, table: str, key: str) -> Json:
    """They are empty unless `key`, a digest of the table, the settings and the code, matches."""
    try:
        scores = dict(json.loads((home.results(table) / _SCORES).read_bytes()))
    except (FileNotFoundError, ValueError):
        return {}
    return scores if scores.pop("key", None) == key else {}


def _starts(tables: list[_Table]) -> int:
    return sum(job.start is None for table in tables for job in table.jobs)


def _prepared(workspace: Workspace, home: Workspace, suite: Suite, name: str) -> _Table:
    data = suite.data_by_table[name]
    settings = Experiment.model_validate(suite.experiment_for(data)).data
    dataset = read_table_dataset(workspace.root, settings, guess=not suite.holds_only_numbers)
    labelled, width = int((dataset.rows.labels.codes >= 0).sum()), dataset.rows.table.shape[1]
    experiment = Experiment.model_validate(suite.experiment_for(data, labelled, width))
    write_splits(home, name, experiment, dataset)
    return _Table(name, experiment, jobs_of(home, name, experiment, experiment.jobs))


def _settle(home: Workspace, table: _Table, failures: dict[Job, DivergedError]) -> list[str]:
    """Returns the entries that diverged in any repeat. One table does not stop a suite for that."""
    diverged, kept = dict[str, None](), set[Path]()
    for job in table.jobs:
        if job not in failures:
            kept |= {job.artifact, record_path(job.artifact)}
        elif not is_stack(job.entry.name) and job.entry.name not in diverged:
            warn(f"{table.name} {job.entry.name} counts as guessing: {failures[job]}")
            diverged[job.entry.name] = None
    remove_own(home, home.artifacts(table.name, ""), kept)
    return list(diverged)
