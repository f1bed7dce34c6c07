"""A suite's stage: split, train and score each table that is out of date, then sum them up."""

import shutil
from collections import deque
from dataclasses import dataclass
from pathlib import Path

from threadpoolctl import threadpool_limits

from beliefbox.core.digests import file_digest
from beliefbox.core.files import write_whole
from beliefbox.study.entries import is_stack
from beliefbox_pipeline.datasets.own_table import read_table_dataset
from beliefbox_pipeline.evaluation.result_files import remove_results, write_metrics
from beliefbox_pipeline.evaluation.suite_metrics import suite_metrics
from beliefbox_pipeline.evaluation.suite_table import read_table_result, write_table_result
from beliefbox_pipeline.jobs.job import Job
from beliefbox_pipeline.jobs.scheduler import Scheduler
from beliefbox_pipeline.stages.stratify import write_splits
from beliefbox_pipeline.stored.split_files import read_splits
from beliefbox_pipeline.stored.training_records import record_path
from beliefbox_pipeline.study.fingerprints import table_keys
from beliefbox_pipeline.study.own_files import remove_own
from beliefbox_pipeline.study.params import Experiment
from beliefbox_pipeline.study.suites import Suite
from beliefbox_pipeline.study.workspace import Workspace
from beliefbox_pipeline.terminal import say, warn


@dataclass(frozen=True)
class _Table:
    name: str
    experiment: Experiment
    jobs: list[Job]


def run_suite(workspace: Workspace, name: str, suite: Suite, scheduler: Scheduler) -> None:
    home, data = workspace.of_suite(name), suite.data_by_table
    keys = table_keys(workspace.root, suite)
    for folder in (home.artifacts("", ""), home.results("")):
        folder.mkdir(parents=True, exist_ok=True)
    for dropped in {each.name for each in home.results("").glob("*/")} - set(keys):
        remove_results(home, dropped)
    for dropped in {each.name for each in home.artifacts("", "").glob("*/")} - set(keys):
        remove_own(home, home.artifacts(dropped, ""))

    def is_current(table: str) -> bool:
        return (found := read_table_result(home, table)) is not None and found.key == keys[table]

    waiting, queued = deque(each for each in keys if not is_current(each)), deque[_Table]()
    while waiting or queued:
        # Few tables at a time, as each compiles its own loops, but enough to fill the workers.
        while waiting and (len(queued) < 2 or _starts(queued) < scheduler.jobs_at_once):
            queued.append(_prepared(workspace, home, suite, waiting.popleft()))
            scheduler.queue(queued[-1].jobs)
        table = queued.popleft()
        diverged = _store_models(home, table, scheduler)
        with threadpool_limits(1):
            write_table_result(home, table.name, table.experiment, keys[table.name], diverged)
        done = len(keys) - len(waiting) - len(queued)
        say(f"{name}: scored {table.name} ({done} of {len(keys)} tables)")

    results = {table: own.table_scores for table in keys if (own := read_table_result(home, table))}
    any_one = Experiment.model_validate(suite.experiment_for(next(iter(data.values()))))
    write_metrics(workspace.results(name), suite_metrics(any_one, results, suite.margin), "ratio")
    write_whole(workspace.stamp(name), file_digest(workspace.results(name) / "metrics.json"))
    remove_own(home, home.splits(""))
    for folder in (home.finished(home.artifacts("", "")), home.checkpoints("")):
        shutil.rmtree(folder, ignore_errors=True)


def _starts(tables: "deque[_Table]") -> int:
    return sum(job.start is None for table in tables for job in table.jobs)


def _prepared(workspace: Workspace, home: Workspace, suite: Suite, name: str) -> _Table:
    def experiment_of(shape: tuple[int, int]) -> Experiment:
        return Experiment.model_validate(suite.experiment_for(suite.data_by_table[name], *shape))

    dataset = read_table_dataset(
        workspace.root, experiment_of((1, 1)).data, not suite.holds_only_numbers
    )
    experiment = experiment_of(
        (int((dataset.rows.labels.codes >= 0).sum()), dataset.rows.table.shape[1])
    )
    write_splits(home, name, experiment, dataset)
    splits = read_splits(home, name, experiment).items()
    jobs = [
        Job(home, name, experiment, entry, repeat, split, tracked=False)
        for entry in map(experiment.entry, experiment.jobs)
        for repeat, split in splits
    ]
    return _Table(name, experiment, jobs)


def _store_models(home: Workspace, table: _Table, scheduler: Scheduler) -> list[str]:
    """Returns the entries that diverged in any repeat. One table does not stop a suite for that."""
    diverged, kept = dict[str, None](), set[Path]()
    for status in scheduler.finish([(job, None) for job in table.jobs]):
        job = status.job
        if status.store():
            kept |= {job.artifact, record_path(job.artifact)}
        elif not is_stack(job.entry.name) and job.entry.name not in diverged:
            warn(f"{table.name} {job.entry.name} counts as guessing: {status.error}")
            diverged[job.entry.name] = None
    remove_own(home, home.artifacts(table.name, ""), kept)
    return list(diverged)
