"""Finding and making MLflow's experiments and runs. What the user has deleted is found too."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from beliefbox_pipeline.tracking.database import ARTIFACTS
from beliefbox_pipeline.tracking.record import Record
from beliefbox_pipeline.tracking.store import chosen_uri, is_server

# Without this tag the UI asks what kind of experiment it is, or takes it for a GenAI one.
_EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development"}


@dataclass
class Run:
    id: str
    experiment_id: str
    name: str
    status: str
    deleted: bool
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
    def of(cls, run: Any) -> "Run":
        info, data = run.info, run.data
        about = (info.run_id, info.experiment_id, info.run_name, info.status)
        found = (dict(data.tags), bool(data.params), info.start_time, dict(data.metrics))
        return cls(*about, info.lifecycle_stage != "active", info.artifact_uri, *found)

    @property
    def has_failed(self) -> bool:
        return self.status in ("FAILED", "KILLED")

    def time_after(self, seconds: float) -> int:
        return self.began + round(1000 * seconds)

    def end(self, record: Record) -> int:
        return self.time_after(record.timeline.seconds if record.timeline else 0)


class Runs:
    """Experiments go by their names. What was looked up once is remembered."""

    def __init__(self, client: Any, home: Path) -> None:
        self.client, self._home = client, home
        self._experiments: dict[str, Any] = {}
        self._known: dict[str, list[Run]] = {}

    def find(self, experiment: str, tag: str, value: str) -> Run | None:
        """Of several, one that is not deleted, or else one that did not fail."""
        known = self._known.setdefault(experiment, [])
        if not (found := [run for run in known if run.tags.get(tag) == value]):
            found = list(self.search(experiment, f"tags.`{tag}` = '{value}'"))
            known += found
        return min(found, key=lambda run: (run.deleted, run.has_failed), default=None)

    def search(self, experiment: str, condition: str = "") -> Iterator[Run]:
        from mlflow.entities import ViewType

        found, token = self._experiment(experiment), None
        while found:
            ids = [found.experiment_id]
            page = self.client.search_runs(ids, condition, ViewType.ALL, page_token=token)
            yield from map(Run.of, page)
            if not (token := page.token):
                return

    def create(self, experiment: str, name: str, began: int, tags: dict[str, str]) -> Run:
        run = Run.of(self.client.create_run(self._open(experiment), began, tags, name))
        self._known.setdefault(experiment, []).append(run)
        return run

    def is_deleted(self, experiment: str) -> bool:
        found = self._experiment(experiment)
        return bool(found and found.lifecycle_stage != "active")

    def files_of(self, run: Run) -> Any:
        """MLflow's client would read the whole run again, only to learn where they go."""
        from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

        return get_artifact_repository(run.artifact_uri, self.client.tracking_uri)

    def _experiment(self, name: str) -> Any:
        if not self._experiments.get(name):
            self._experiments[name] = self.client.get_experiment_by_name(name)
        return self._experiments[name]

    def _open(self, name: str) -> str:
        if not (found := self._experiment(name)):
            own = None if is_server(chosen_uri()) else (self._home / ARTIFACTS / name).as_uri()
            return str(self.client.create_experiment(name, own, _EXPERIMENT_TAGS))
        # A deleted experiment keeps its name, and MLflow restores it only with all its runs.
        if self.is_deleted(name):
            deleted = list(self.search(name))
            self.client.restore_experiment(found.experiment_id)
            del self._experiments[name]
            for run in deleted:
                self.client.delete_run(run.id)
        return str(found.experiment_id)
