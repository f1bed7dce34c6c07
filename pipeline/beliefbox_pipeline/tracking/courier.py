"""Bringing an MLflow run into line with a record, whatever the run already holds."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from beliefbox_pipeline.stored.accounts import Account
from beliefbox_pipeline.study.draws import Draw
from beliefbox_pipeline.tracking.links import link_tags, start_tags
from beliefbox_pipeline.tracking.marks import mark_runs
from beliefbox_pipeline.tracking.metrics import curves_of, summary_of
from beliefbox_pipeline.tracking.record import Record
from beliefbox_pipeline.tracking.registry import point_alias
from beliefbox_pipeline.tracking.runs import Run, Runs
from beliefbox_pipeline.tracking.selection import Selection, note_published, state_of
from beliefbox_pipeline.tracking.store import open_client


class Courier:
    def __init__(self, home: Path) -> None:
        self._home = home
        self._client: Any = None

    def connect(self) -> None:
        if not self._client:
            self._client = open_client(self._home)
            self.forget()

    def answers(self) -> bool:
        try:
            self._client.search_experiments(max_results=1)
        except Exception:
            return False
        return True

    def forget(self) -> None:
        """After a failure, nobody knows what arrived or what still exists."""
        self._runs = Runs(self._client, self._home)

    def deliver(self, record: Record | Selection, files: Path) -> None:
        self.connect()
        if isinstance(record, Record):
            self._deliver_run(record, files)
        # One that had to wait may speak of files that have been replaced since.
        elif record.state == state_of(self._home, record.experiment):
            mark_runs(self._runs, record)
            point_alias(self._runs, record)
            note_published(self._home, record)

    def _deliver_run(self, record: Record, files: Path) -> None:
        """Log what is missing, then upload and delete the files."""
        if not (run := self._find_or_create(record)):
            return
        stored = record.artifact and Path(record.artifact).is_file()
        if stored and {"restored", "handover"} & run.tags.keys() and run.status != "FINISHED":
            self._runs.files_of(run).log_artifact(record.artifact, "checkpoints")
        self._log(run, record)
        if record.status == "RUNNING" != run.status:
            self._client.update_run(run.id, status=record.status)
        elif record.status != run.status:
            self._client.set_terminated(run.id, record.status, run.end(record))
        run.status = record.status
        # Last, as a store may refuse files and still take the rest.
        for path in sorted(files.rglob("*")):
            if path.is_file() and path.suffix != ".partial":
                folder = path.parent.relative_to(files).as_posix()
                self._runs.files_of(run).log_artifact(str(path), None if folder == "." else folder)
                path.unlink()

    def _log(self, run: Run, record: Record) -> None:
        """In one call, as each costs a transaction. MLflow's client cuts it into batches."""
        from mlflow.entities import Param, RunTag

        settings = {} if run.has_params else record.account.settings
        params = [Param(name, str(value)[:6000]) for name, value in settings.items()]
        tags = link_tags(self._runs, run, record) | _outcome_tags(run, record)
        tags = {name: value for name, value in tags.items() if run.tags.get(name) != value}
        metrics = list(self._missing_metrics(run, record))
        if metrics or params or tags:
            self._client.log_batch(run.id, metrics, params, [RunTag(*e) for e in tags.items()])
        run.has_params, run.tags = True, run.tags | tags

    def _find_or_create(self, record: Record) -> Run | None:
        """None if the user has deleted it."""
        account = record.account
        run = self._runs.find(account.experiment, "key", account.key)
        if run and not run.deleted:
            return run
        # To delete a failed attempt says nothing against the next one.
        if run and not (run.has_failed and record.status in ("RUNNING", "FINISHED")):
            return None
        # Rows that only accompany other runs are no reason to bring an experiment back.
        if {"mean", "baseline"} & record.tags.keys() and self._runs.is_deleted(account.experiment):
            return None
        tags = {"key": account.key, "method": account.method}
        tags |= {} if "mean" in record.tags else {"seed": str(account.seed)}
        tags |= {"fold": str(account.fold)} if account.fold else {}
        tags |= {"input_sha256": account.input_sha256, **record.tags}
        tags |= start_tags(self._runs, account)
        if record.git_commit:
            tags["mlflow.source.git.commit"] = record.git_commit
        if record.artifact and "handover" not in tags:
            tags["restored"] = "true"
        began = round(1000 * (record.timeline.began if record.timeline else time.time()))
        return self._runs.create(account.experiment, _run_name(record), began, tags)

    def _missing_metrics(self, run: Run, record: Record) -> Iterator[Any]:
        from mlflow.entities import Metric

        # A run is marked FINISHED after its last step, so a stored model's curves are whole.
        is_whole = record.artifact and run.status == "FINISHED"
        for name, points in () if is_whole else curves_of(record):
            logged = self._steps(run, name)
            # A job that carries on from a checkpoint repeats some time, which must not run back.
            latest = max(logged.values(), default=0)
            for step, value, seconds in points:
                if step not in logged:
                    logged[step] = max(run.time_after(seconds), latest)
                    yield Metric(name, value, logged[step], step)
        for name, value in summary_of(record).items():
            if run.latest.get(name) != value:
                logged, run.latest[name] = self._steps(run, name), value
                step = len(logged)
                logged[step] = max([run.end(record), *logged.values()])
                yield Metric(name, value, logged[step], step)

    def _steps(self, run: Run, name: str) -> dict[int, int]:
        if name not in run.steps:
            history = self._client.get_metric_history(run.id, name) if name in run.latest else []
            run.steps[name] = {metric.step: metric.timestamp for metric in history}
        return run.steps[name]


def _entry(account: Account) -> str:
    return account.entry or account.method


def _run_name(record: Record) -> str:
    account, tags = record.account, record.tags
    if "suite" in tags:
        return _entry(account)
    if "handover" in tags:
        return f"{_entry(account)} handover"
    if "mean" in tags:
        return f"{_entry(account)} mean"
    label = f"trial {tags['trial']}" if "trial" in tags else Draw(account.seed, account.fold)
    return f"{_entry(account)} {label}"


def _outcome_tags(run: Run, record: Record) -> dict[str, str]:
    account = record.account
    if run.status == "FINISHED" and run.tags.get("artifact_sha256") == account.artifact_sha256:
        return {}  # it had them, and the user may have changed them since
    tags = {"artifact_sha256": account.artifact_sha256, "warning": "\n".join(account.warnings)}
    tags["entry"] = _entry(account)
    return {name: value for name, value in {**tags, **record.tags}.items() if value}
