"""Finding and creating MLflow's experiments and runs, including those the user has deleted."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from beliefbox_pipeline.tracking.database import ARTIFACTS
from beliefbox_pipeline.tracking.record import Record
from beliefbox_pipeline.tracking.store import chosen_uri, is_server

if TYPE_CHECKING:
    from mlflow import MlflowClient, entities

# Without this tag the UI asks what kind of experiment it is, or takes it for a GenAI one.
_EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development"}


class Run:
    """A local copy of a run, which saves reading it again after each write."""

    def __init__(self, run: "entities.Run") -> None:
        info, data = run.info, run.data
        self.id, self.experiment_id, self.name = info.run_id, info.experiment_id, info.run_name
        self.status, self.artifact_uri = info.status, info.artifact_uri
        self.deleted, self.has_params = info.lifecycle_stage != "active", bool(data.params)
        self.tags: dict[str, str] = dict(data.tags)
        #: In milliseconds since 1970.
        self.began: int = info.start_time
        #: The latest value of each metric, as far as it is known.
        self.latest: dict[str, float] = dict(data.metrics)
        #: The steps that each metric already has, and their times, once they have been looked up.
        self.steps: dict[str, dict[int, int]] = {}

    @property
    def has_failed(self) -> bool:
        return self.status in ("FAILED", "KILLED")

    def time_after(self, seconds: float) -> int:
        return self.began + round(1000 * seconds)

    def end(self, record: Record) -> int:
        return self.time_after(record.timeline.seconds if record.timeline else 0)


class Runs:
    """Looks up runs by the name of their experiment, and caches what it finds."""

    def __init__(self, client: "MlflowClient", home: Path) -> None:
        self.client, self._home = client, home
        self._experiments: dict[str, entities.Experiment | None] = {}
        self._known: dict[str, list[Run]] = {}

    def find(self, experiment: str, tag: str, value: str) -> Run | None:
        """If several runs have the tag, prefer one that is not deleted, then one not failed."""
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
            yield from map(Run, page)
            if not (token := page.token):
                return

    def create(self, experiment: str, name: str, began: int, tags: dict[str, str]) -> Run:
        run = Run(self.client.create_run(self._open(experiment), began, tags, name))
        self._known.setdefault(experiment, []).append(run)
        return run

    def is_deleted(self, experiment: str) -> bool:
        found = self._experiment(experiment)
        return bool(found and found.lifecycle_stage != "active")

    def _experiment(self, name: str) -> "entities.Experiment | None":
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
