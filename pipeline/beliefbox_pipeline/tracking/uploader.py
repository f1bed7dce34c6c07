"""Writing records to MLflow. Only what a run lacks is logged, so an upload can be repeated."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from beliefbox.study.repeats import Repeat
from beliefbox_pipeline.tracking.links import link_tags, start_tags
from beliefbox_pipeline.tracking.metrics import curves_of, summary_of
from beliefbox_pipeline.tracking.record import Record
from beliefbox_pipeline.tracking.registry import set_alias
from beliefbox_pipeline.tracking.runs import Run, Runs
from beliefbox_pipeline.tracking.selection import Selection, note_published, state_of
from beliefbox_pipeline.tracking.store import open_client
from beliefbox_pipeline.tracking.verdicts import set_verdicts

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Metric


class Uploader:
    def __init__(self, home: Path) -> None:
        self._home = home
        self._client: MlflowClient = None

    def connect(self) -> None:
        if not self._client:
            self._client = open_client(self._home)
            self.clear_cache()

    def is_reachable(self) -> bool:
        try:
            self._client.search_experiments(max_results=1)
        except Exception:
            return False
        return True

    def clear_cache(self) -> None:
        """After a failure, it is unknown what arrived and what still exists."""
        self._runs = Runs(self._client, self._home)

    def deliver(self, record: Record | Selection, files: Path) -> None:
        self.connect()
        if isinstance(record, Record):
            self._deliver_run(record, files)
        # A selection that had to wait may describe files that have since been replaced.
        elif record.state == state_of(self._home, record.experiment):
            set_verdicts(self._runs, record)
            set_alias(self._runs, record)
            note_published(self._home, record)

    def _deliver_run(self, record: Record, files: Path) -> None:
        """Log what is missing, then upload and delete the files."""
        if not (run := self._find_or_create(record)):
            return
        stored = record.artifact and Path(record.artifact).is_file()
        if stored and {"restored", "handover"} & run.tags.keys() and run.status != "FINISHED":
            self._client.log_artifact(run.id, record.artifact, "checkpoints")
        self._log(run, record)
        if record.status == "RUNNING" != run.status:
            self._client.update_run(run.id, status=record.status)
        elif record.status != run.status:
            self._client.set_terminated(run.id, record.status, run.end(record))
        run.status = record.status
        # Files come last, because a store may refuse files and still take the rest.
        for path in sorted(files.rglob("*")):
            if path.is_file() and path.suffix != ".partial":
                folder = path.parent.relative_to(files).as_posix()
                self._client.log_artifact(run.id, str(path), None if folder == "." else folder)
                path.unlink()

    def _log(self, run: Run, record: Record) -> None:
        """Log in one call, as each costs a transaction. MLflow's client splits it into batches."""
        from mlflow.entities import Param, RunTag

        settings = {} if run.has_params else record.training_record.settings
        params = [Param(name, str(value)[:6000]) for name, value in settings.items()]
        tags = link_tags(self._runs, run, record) | _outcome_tags(run, record)
        tags = {name: value for name, value in tags.items() if run.tags.get(name) != value}
        metrics = list(self._missing_metrics(run, record))
        if metrics or params or tags:
            self._client.log_batch(run.id, metrics, params, [RunTag(*e) for e in tags.items()])
        run.has_params, run.tags = True, run.tags | tags

    def _find_or_create(self, record: Record) -> Run | None:
        """The record's run, or None if the user has deleted it."""
        training, experiment = record.training_record, record.training_record.experiment
        run = self._runs.find(experiment, "key", record.key)
        if run and not run.deleted:
            return run
        # Deleting a failed attempt does not hide the next attempt.
        if run and not (run.has_failed and record.status in ("RUNNING", "FINISHED")):
            return None
        # A mean or a baseline alone does not restore a deleted experiment.
        if {"mean", "baseline"} & record.tags.keys() and self._runs.is_deleted(experiment):
            return None
        tags = {"key": record.key, "method": training.method}
        tags |= {} if "mean" in record.tags else {"seed": str(training.seed)}
        tags |= {"fold": str(training.fold)} if training.fold else {}
        tags |= {"input_sha256": training.input_sha256, **record.tags}
        tags |= start_tags(self._runs, training)
        if record.git_commit:
            tags["mlflow.source.git.commit"] = record.git_commit
        if record.artifact and "handover" not in tags:
            tags["restored"] = "true"
        began = round(1000 * (record.timeline.began if record.timeline else time.time()))
        return self._runs.create(experiment, _run_name(record), began, tags)

    def _missing_metrics(self, run: Run, record: Record) -> Iterator["Metric"]:
        from mlflow.entities import Metric

        # A run is marked FINISHED after its last step, so a stored model's curves are whole.
        is_whole = record.artifact and run.status == "FINISHED"
        for name, points in () if is_whole else curves_of(record):
            logged = self._steps(run, name)
            # A job resumed from a checkpoint repeats some time, but timestamps must not decrease.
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


def _entry(record: Record) -> str:
    return record.training_record.entry or record.training_record.method


def _run_name(record: Record) -> str:
    entry, tags = _entry(record), record.tags
    if "suite" in tags:
        return entry
    if kind := next((each for each in ("handover", "mean") if each in tags), None):
        return f"{entry} {kind}"
    if "trial" in tags:
        return f"{entry} trial {tags['trial']}"
    return f"{entry} {Repeat(record.training_record.seed, record.training_record.fold)}"


def _outcome_tags(run: Run, record: Record) -> dict[str, str]:
    sha256, warnings = record.training_record.artifact_sha256, record.training_record.warnings
    if run.status == "FINISHED" and run.tags.get("artifact_sha256") == sha256:
        return {}  # they were set before, and the user may have changed them since
    tags = {"artifact_sha256": sha256, "warning": "\n".join(warnings), "entry": _entry(record)}
    return {name: value for name, value in {**tags, **record.tags}.items() if value}
