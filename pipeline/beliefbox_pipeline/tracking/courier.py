"""Bringing an MLflow run into line with a record, whatever the run already holds."""

import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from beliefbox_pipeline.tracking.record import Record
from beliefbox_pipeline.tracking.store import ARTIFACTS, chosen_uri, is_server, open_client

# Without this tag the UI opens on its GenAI pages, and not on the table of runs.
_EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development"}
_BATCH_METRICS = 1000


@dataclass
class _Run:
    id: str
    #: The latest value of each metric when the run was found.
    latest: dict[str, float]
    #: The steps that each metric already has, once they have been looked up.
    steps: dict[str, set[int]] = field(default_factory=dict)


class Courier:
    def __init__(self, home: Path) -> None:
        self._home = home
        self._client: Any = None
        self._runs: dict[str, _Run] = {}

    def connect(self) -> None:
        self._client = self._client or open_client(self._home)

    def deliver(self, record: Record, files: Path) -> None:
        """Log what is missing, then upload and delete the files."""
        self.connect()
        # Forgotten until all has gone well: after a failure nobody knows what arrived.
        run = self._runs.pop(record.account.key, None) or self._find_or_create(record)
        from mlflow.entities import RunTag

        metrics = list(self._missing_metrics(run, record))
        for start in range(0, len(metrics), _BATCH_METRICS):
            self._client.log_batch(run.id, metrics[start : start + _BATCH_METRICS])
        for path in sorted(files.rglob("*")):
            if path.is_file() and path.suffix != ".partial":
                folder = path.parent.relative_to(files).as_posix()
                self._client.log_artifact(run.id, str(path), None if folder == "." else folder)
                path.unlink()
        if tags := _outcome_tags(record):
            self._client.log_batch(run.id, tags=[RunTag(*each) for each in tags.items()])
        if record.register_model:
            self._register(run, record)
        if record.status == "RUNNING":
            self._runs[record.account.key] = run
        elif self._client.get_run(run.id).info.status != record.status:
            self._client.set_terminated(run.id, record.status)

    def _find_or_create(self, record: Record) -> _Run:
        from mlflow.entities import Param

        account, client = record.account, self._client
        experiment = self._experiment(account.experiment)
        run = self._search(experiment, "key", account.key)
        if run is None:
            tags = {"key": account.key, "method": account.method, "seed": str(account.seed)}
            tags |= {"input_sha256": account.input_sha256, **record.tags}
            if record.git_commit:
                tags["mlflow.source.git.commit"] = record.git_commit
            if record.artifact:
                tags["restored"] = "true"
            label = f"trial {tags['trial']}" if "trial" in tags else f"seed {account.seed}"
            run = client.create_run(experiment, tags=tags, run_name=f"{account.method} {label}")
        run_id = run.info.run_id
        if not run.data.params:
            params = [Param(name, str(value)[:6000]) for name, value in account.settings.items()]
            client.log_batch(run_id, params=params)
        if account.start_sha256 and "start_run_id" not in run.data.tags:
            # A trial lives in "<name>.sweeps", and the run that made its θ* may be in "<name>".
            study = self._experiment(account.experiment.partition(".")[0])
            for each in dict.fromkeys([experiment, study]):
                self._link(each, run_id, account.start_sha256)
        if record.status == "RUNNING" and run.info.status != "RUNNING":
            client.update_run(run_id, "RUNNING")
        stored = record.artifact and Path(record.artifact).is_file()
        if stored and "restored" in run.data.tags and run.info.status != "FINISHED":
            client.log_artifact(run_id, record.artifact, "checkpoints")
        return _Run(run_id, dict(run.data.metrics))

    def _link(self, experiment: str, run_id: str, start_sha256: str) -> None:
        self._client.set_tag(run_id, "start_sha256", start_sha256)
        if parent := self._search(experiment, "artifact_sha256", start_sha256):
            address = f"#/experiments/{experiment}/runs/{parent.info.run_id}"
            note = f"Starts from θ* of [{parent.info.run_name}]({address})."
            self._client.set_tag(run_id, "mlflow.note.content", note)
            self._client.set_tag(run_id, "start_run_id", parent.info.run_id)

    def _experiment(self, name: str) -> str:
        found = self._client.get_experiment_by_name(name)
        if found is None:
            own = None if is_server(chosen_uri()) else (self._home / ARTIFACTS / name).as_uri()
            return str(self._client.create_experiment(name, own, _EXPERIMENT_TAGS))
        if found.lifecycle_stage != "active":  # a deleted experiment keeps its name
            self._client.restore_experiment(found.experiment_id)
        return str(found.experiment_id)

    def _search(self, experiment: str, tag: str, digest: str) -> Any:
        found = self._client.search_runs([experiment], f"tags.`{tag}` = '{digest}'", max_results=1)
        return found[0] if found else None

    def _missing_metrics(self, run: _Run, record: Record) -> Iterator[Any]:
        from mlflow.entities import Metric

        now = int(time.time() * 1000)
        for prefix, rows in record.account.history.items():
            for row in rows:
                step = int(row["epoch"])
                for name in row.keys() - {"epoch"}:
                    if step not in (logged := self._steps(run, prefix + name)):
                        logged.add(step)
                        yield Metric(prefix + name, row[name], now, step)
        summary = dict(record.summary)
        if (best := record.account.best_epoch) is not None:
            row = record.account.history[""][best]
            summary["best_epoch"] = best
            summary |= {f"best_{name}": row[name] for name in row if name.startswith("validation_")}
        for name, value in summary.items():
            if run.latest.get(name) != value:
                yield Metric(name, value, now, len(self._steps(run, name)))

    def _steps(self, run: _Run, name: str) -> set[int]:
        if name not in run.steps:
            history = self._client.get_metric_history(run.id, name) if name in run.latest else []
            run.steps[name] = {metric.step for metric in history}
        return run.steps[name]

    def _register(self, run: _Run, record: Record) -> None:
        if not (record.artifact and Path(record.artifact).is_file()):
            return
        from beliefbox_pipeline.export.mlflow_model import save_mlflow_model

        client, name = self._client, record.account.experiment
        if not client.search_registered_models(f"name = '{name}'"):
            client.create_registered_model(name)
        versions = client.search_model_versions(f"name = '{name}' and run_id = '{run.id}'")
        if not versions:
            with tempfile.TemporaryDirectory() as scratch:
                save_mlflow_model(Path(record.artifact), Path(scratch) / "model")
                client.log_artifacts(run.id, str(Path(scratch) / "model"), "model")
            source = f"{client.get_run(run.id).info.artifact_uri}/model"
            tags = {"method": record.account.method}
            versions = [client.create_model_version(name, source, run.id, tags)]
        client.set_registered_model_alias(name, "best", versions[0].version)


def _outcome_tags(record: Record) -> dict[str, str]:
    account = record.account
    tags = {"artifact_sha256": account.artifact_sha256, "warning": "\n".join(account.warnings)}
    return {name: value for name, value in {**tags, **record.tags}.items() if value}
