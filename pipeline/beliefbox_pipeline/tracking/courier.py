"""Bringing an MLflow run into line with a record, whatever the run already holds."""

import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from beliefbox_pipeline.stored.accounts import Account
from beliefbox_pipeline.study.draws import Draw
from beliefbox_pipeline.tracking.metrics import curves_of, summary_of
from beliefbox_pipeline.tracking.record import Record
from beliefbox_pipeline.tracking.store import ARTIFACTS, chosen_uri, is_server, open_client

# Without this tag the UI asks what kind of experiment it is, or takes it for a GenAI one.
_EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development"}


@dataclass
class _Run:
    id: str
    name: str
    status: str
    artifact_uri: str
    tags: dict[str, str]
    has_params: bool
    #: In milliseconds since 1970.
    began: int
    #: The latest value of each metric, as far as it is known.
    latest: dict[str, float]
    #: The steps that each metric already has, and their times, once they have been looked up.
    steps: dict[str, dict[int, int]] = field(default_factory=dict)

    @classmethod
    def of(cls, run: Any) -> "_Run":
        info, data = run.info, run.data
        found = (dict(data.tags), bool(data.params), info.start_time, dict(data.metrics))
        return cls(info.run_id, info.run_name, info.status, info.artifact_uri, *found)

    def time_after(self, seconds: float) -> int:
        return self.began + round(1000 * seconds)

    def end(self, record: Record) -> int:
        return self.time_after(record.timeline.seconds if record.timeline else 0)


class Courier:
    def __init__(self, home: Path) -> None:
        self._home = home
        self._client: Any = None
        self._runs: dict[str, _Run] = {}
        self._experiments: dict[str, str] = {}
        #: By experiment, and the checksum of the model that they made.
        self._makers: dict[tuple[str, str], _Run] = {}

    def connect(self) -> None:
        self._client = self._client or open_client(self._home)

    def answers(self) -> bool:
        try:
            self._client.search_experiments(max_results=1)
        except Exception:
            return False
        return True

    def forget(self) -> None:
        """After a failure, nobody knows what arrived or what still exists."""
        for known in (self._runs, self._experiments, self._makers):
            known.clear()

    def deliver(self, record: Record, files: Path) -> None:
        """Log what is missing, then upload and delete the files."""
        self.connect()
        run = self._runs.get(record.account.key) or self._find_or_create(record)
        self._log(run, record)
        if record.status == "RUNNING" != run.status:
            self._client.update_run(run.id, status=record.status)
        elif record.status != run.status:
            self._client.set_terminated(run.id, record.status, run.end(record))
        run.status = record.status
        self._runs[record.account.key] = run
        # Last, as a store may refuse files and still take the rest.
        for path in sorted(files.rglob("*")):
            if path.is_file() and path.suffix != ".partial":
                folder = path.parent.relative_to(files).as_posix()
                self._files_of(run).log_artifact(str(path), None if folder == "." else folder)
                path.unlink()
        if record.register_model:
            self._register(run, record)

    def _files_of(self, run: _Run) -> Any:
        """MLflow's client would read the whole run again, only to learn where they go."""
        from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

        return get_artifact_repository(run.artifact_uri, self._client.tracking_uri)

    def _log(self, run: _Run, record: Record) -> None:
        """In one call, as each costs a transaction. MLflow's client cuts it into batches."""
        from mlflow.entities import Param, RunTag

        settings = {} if run.has_params else record.account.settings
        params = [Param(name, str(value)[:6000]) for name, value in settings.items()]
        tags = {k: v for k, v in _outcome_tags(record).items() if run.tags.get(k) != v}
        metrics = list(self._missing_metrics(run, record))
        if metrics or params or tags:
            self._client.log_batch(run.id, metrics, params, [RunTag(*e) for e in tags.items()])
        run.has_params, run.tags = True, run.tags | tags
        if sha256 := record.account.artifact_sha256:
            self._makers[self._experiment(record.account.experiment), sha256] = run

    def _find_or_create(self, record: Record) -> _Run:
        account, client = record.account, self._client
        experiment = self._experiment(account.experiment)
        run = self._search(experiment, "key", account.key)
        if run is None:
            tags = {"key": account.key, "method": account.method, "seed": str(account.seed)}
            tags |= {"fold": str(account.fold)} if account.fold else {}
            tags |= {"input_sha256": account.input_sha256, **record.tags, **self._link(account)}
            if record.git_commit:
                tags["mlflow.source.git.commit"] = record.git_commit
            if record.artifact and "handover" not in tags:
                tags["restored"] = "true"
            began = round(1000 * (record.timeline.began if record.timeline else time.time()))
            run = _Run.of(client.create_run(experiment, began, tags, _run_name(record)))
        stored = record.artifact and Path(record.artifact).is_file()
        if stored and "restored" in run.tags and run.status != "FINISHED":
            self._files_of(run).log_artifact(record.artifact, "checkpoints")
        return run

    def _link(self, account: Account) -> dict[str, str]:
        """Tags that lead to the run that made θ*."""
        if not (sha256 := account.start_sha256):
            return {}
        # A trial lives in "<name>.sweeps", and the run that made its θ* may be in "<name>".
        for name in dict.fromkeys([account.experiment, account.experiment.partition(".")[0]]):
            home = self._experiment(name)
            maker = self._makers.get((home, sha256)) or self._search(
                home, "artifact_sha256", sha256
            )
            if maker:
                note = f"Starts from θ* of [{maker.name}](#/experiments/{home}/runs/{maker.id})."
                return {
                    "start_sha256": sha256,
                    "start_run_id": maker.id,
                    "mlflow.note.content": note,
                }
        return {"start_sha256": sha256}

    def _experiment(self, name: str) -> str:
        if name not in self._experiments:
            self._experiments[name] = self._open_experiment(name)
        return self._experiments[name]

    def _open_experiment(self, name: str) -> str:
        found = self._client.get_experiment_by_name(name)
        if found is None:
            own = None if is_server(chosen_uri()) else (self._home / ARTIFACTS / name).as_uri()
            return str(self._client.create_experiment(name, own, _EXPERIMENT_TAGS))
        if found.lifecycle_stage != "active":  # a deleted experiment keeps its name
            self._client.restore_experiment(found.experiment_id)
        return str(found.experiment_id)

    def _search(self, experiment: str, tag: str, digest: str) -> _Run | None:
        found = self._client.search_runs([experiment], f"tags.`{tag}` = '{digest}'", max_results=1)
        return _Run.of(found[0]) if found else None

    def _missing_metrics(self, run: _Run, record: Record) -> Iterator[Any]:
        from mlflow.entities import Metric

        # A run is marked FINISHED after its last step, so a stored model's curves are whole.
        whole = set(run.latest) if record.artifact and run.status == "FINISHED" else ()
        for name, points in curves_of(record):
            if name in whole:
                continue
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

    def _steps(self, run: _Run, name: str) -> dict[int, int]:
        if name not in run.steps:
            history = self._client.get_metric_history(run.id, name) if name in run.latest else []
            run.steps[name] = {metric.step: metric.timestamp for metric in history}
        return run.steps[name]

    def _register(self, run: _Run, record: Record) -> None:
        if not (record.artifact and Path(record.artifact).is_file()):
            return
        from beliefbox_pipeline.export.mlflow_model import save_mlflow_model

        client, name, card = self._client, record.account.experiment, record.model_description
        if not (found := client.search_registered_models(f"name = '{name}'")):
            client.create_registered_model(name, description=card)
        elif card and found[0].description != card:
            client.update_registered_model(name, card)
        versions = client.search_model_versions(f"name = '{name}' and run_id = '{run.id}'")
        if not versions:
            with tempfile.TemporaryDirectory() as scratch:
                save_mlflow_model(Path(record.artifact), Path(scratch) / "model")
                client.log_artifacts(run.id, str(Path(scratch) / "model"), "model")
            source = f"{run.artifact_uri}/model"
            tags = {"method": record.account.method, "entry": _entry(record.account)}
            versions = [client.create_model_version(name, source, run.id, tags, description=card)]
        client.set_registered_model_alias(name, "best", versions[0].version)


def _entry(account: Account) -> str:
    return account.entry or account.method


def _run_name(record: Record) -> str:
    account, tags = record.account, record.tags
    if "suite" in tags:
        return _entry(account)
    if "handover" in tags:
        return f"{_entry(account)} handover"
    label = f"trial {tags['trial']}" if "trial" in tags else Draw(account.seed, account.fold)
    return f"{_entry(account)} {label}"


def _outcome_tags(record: Record) -> dict[str, str]:
    account = record.account
    tags = {"artifact_sha256": account.artifact_sha256, "warning": "\n".join(account.warnings)}
    tags["entry"] = _entry(account)
    return {name: value for name, value in {**tags, **record.tags}.items() if value}
