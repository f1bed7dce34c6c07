"""Writing runs to the store. Only what a run lacks is logged, so a write can be repeated."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from beliefbox.core.errors import BeliefboxError
from beliefbox.core.files import digest, write_whole
from beliefbox_pipeline.terminal import warn
from beliefbox_pipeline.tracking import store
from beliefbox_pipeline.tracking.run import Run, Value
from beliefbox_pipeline.tracking.store import ARTIFACTS, WORKSPACE_TAG
from beliefbox_pipeline.workspace.params_file import read_params
from beliefbox_pipeline.workspace.paths import Workspace
from beliefbox_pipeline.workspace.plan import read_workspace_id

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Experiment, Metric, RunInfo

# Without this tag the UI asks what kind of experiment it is, or takes it for a GenAI one.
_EXPERIMENT_KIND = {"mlflow.experimentKind": "custom_model_development"}
_DESCRIPTION = "mlflow.note.content"
#: The checksum of a text as Beliefbox wrote it. The UI hides tags that begin with "mlflow.".
WRITTEN_TAG = "mlflow.beliefbox.written_sha256"
_PICTURES_TAG = "mlflow.beliefbox.pictures_sha256"
# MLflow cuts a tag at 8,000 characters, and a parameter at 6,000.
_MOST_LINKS = 20
_LONGEST_PARAMETER = 6000


@dataclass
class Logged:
    """What the store has of a run, which saves reading it again after each write."""

    info: "RunInfo"
    status: str
    tags: dict[str, str]
    #: The last step of each metric. Steps are logged in order, so it has all the earlier ones.
    latest: dict[str, "Metric"]

    @property
    def link(self) -> str:
        info = self.info
        return f"[{info.run_name}](#/experiments/{info.experiment_id}/runs/{info.run_id})"


class Log:
    """A workspace's part of the store. Its methods take experiments' names without the prefix.

    It opens the store, and so imports MLflow, only when there is something to read or write.
    """

    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.id = workspace, read_workspace_id(workspace)
        self.failures: list[Exception] = []
        self._experiments: dict[str, Experiment] = {}
        self._known: dict[str, list[Logged]] = {}
        self._read_whole: set[str] = set()

    @cached_property
    def prefix(self) -> str:
        return read_params(self.workspace.params).mlflow_prefix

    @cached_property
    def client(self) -> "MlflowClient":
        if store.chosen_uri() and not self.id:
            raise BeliefboxError(
                f"{self.workspace.plan} has no id to mark this workspace's runs. Run "
                "`beliefbox select` with your experiments' names"
            )
        return store.open_client(self.workspace.tracking_home)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the store's lock. A failure is only a warning."""
        try:
            with store.lock(self.workspace.tracking_home):
                yield
        except Exception as error:  # whatever MLflow, its database or its network may raise
            self.failures.append(error)
        if self.failures:
            first = self.failures[0]
            cause = first if isinstance(first, BeliefboxError) else store.error_summary(first)
            warn(
                f"could not write to MLflow at {store.shown_uri()} ({cause}). Nothing is lost: the "
                "next run sends what is missing"
            )

    @contextmanager
    def carrying_on(self) -> Iterator[None]:
        """One refusal must not hold up the other runs. A store that is down ends them all."""
        client = self.client
        try:
            yield
        except Exception as error:  # whatever MLflow, its database or its network may raise
            client.search_experiments(max_results=1)
            self.failures.append(error)
            self.forget()

    def forget(self) -> None:
        """After a failure or an interruption, it is unknown what arrived."""
        self._known, self._read_whole = {}, set()

    def write(self, run: Run) -> Logged:
        from mlflow.entities import Param, RunTag

        earlier = self.find(run.record.experiment, "key", run.record.key)
        logged = earlier or self._create(run)
        run_id = logged.info.run_id
        is_open = logged.status != "FINISHED"  # from then on, the user may have edited it
        wanted = {WORKSPACE_TAG: self.id} | (_outcome_tags(run) if is_open else {})
        tags = {name: value for name, value in wanted.items() - logged.tags.items() if value}
        settings = run.record.settings.items() if is_open and not logged.latest else ()
        params = [Param(name, str(value)[:_LONGEST_PARAMETER]) for name, value in settings]
        curves = _missing(logged, run, run.curves()) if is_open else []
        scores = _missing(logged, run, _changed_scores(logged, run))
        self.client.log_batch(run_id, curves + scores, params, [RunTag(*t) for t in tags.items()])
        logged.tags |= tags
        logged.latest |= {metric.key: metric for metric in curves + scores}
        if is_open and run.status != logged.status:
            if run.status == "RUNNING":
                self.client.update_run(run_id, run.status)
            else:
                self.client.set_terminated(run_id, run.status, _time(logged, run, 1))
            logged.status = run.status
        # Files come last, because a store may refuse files and still take the rest.
        may_have_files = earlier and (run.model or run.confusion_csv)
        files = [file.path for file in self.client.list_artifacts(run_id)] if may_have_files else []
        if run.model and run.model.is_file() and "checkpoints" not in files:
            self.client.log_artifact(run_id, str(run.model), "checkpoints")
        if run.confusion_csv and (scores or "confusion_matrix.csv" not in files):
            with self.uploading(run_id) as folder:
                (folder / "confusion_matrix.csv").write_bytes(run.confusion_csv.encode())
        if run.pictures_of:
            self._upload_pictures(logged, run.pictures_of)
        return logged

    @contextmanager
    def uploading(self, run_id: str) -> Iterator[Path]:
        """What is written into this folder joins the run's files."""
        with tempfile.TemporaryDirectory() as folder:
            yield Path(folder)
            self.client.log_artifacts(run_id, folder)

    def find(self, name: str, tag: str, value: str) -> Logged | None:
        """A run that the user has deleted is not found, and so may be logged again."""
        known = self._known.setdefault(name, [])
        matches = [run for run in known if run.tags.get(tag) == value]
        if not matches and name not in self._read_whole:
            matches = self._search(self.experiment(name), f"tags.`{tag}` = '{value}'")
            known += matches
        return min(matches, key=lambda run: run.status != "FINISHED", default=None)

    def read_all(self, name: str) -> list[Logged]:
        """An experiment's runs, which `find` then needs no search for."""
        if name not in self._read_whole:
            self._known[name] = self._search(self.experiment(name))
            self._read_whole.add(name)
        return self._known[name]

    def experiment(self, name: str) -> "Experiment | None":
        """None if it is missing. One that another workspace holds is refused."""
        if name not in self._experiments:
            study = name.partition(".")[0]
            if study != name:  # <study>.sweeps and its like belong to whoever holds <study>
                self.open_experiment(study)
            if not (experiment := self.client.get_experiment_by_name(self.prefix + name)):
                return None
            if study == name:
                self._claim(name, experiment)
            self._experiments[name] = experiment
        return self._experiments[name]

    def open_experiment(self, name: str) -> str:
        """The id of an experiment that takes new runs."""
        experiment = self.experiment(name)
        if not experiment:
            self._refuse_foreign_model(name, run_ids=set())
            location = None if store.is_server() else self._location(name)
            tags = _EXPERIMENT_KIND | {WORKSPACE_TAG: self.id}
            return str(self.client.create_experiment(self.prefix + name, location, tags))
        if experiment.lifecycle_stage != "active":
            # A deleted experiment keeps its name, and MLflow restores it only with all its runs.
            self.client.restore_experiment(experiment.experiment_id)
            del self._experiments[name]
            for run in self._search(self.experiment(name)):
                self.client.delete_run(run.info.run_id)
        return str(experiment.experiment_id)

    def _location(self, name: str) -> str:
        return (self.workspace.tracking_home / ARTIFACTS / (self.prefix + name)).as_uri()

    def _claim(self, name: str, experiment: "Experiment") -> None:
        """One from before workspaces had ids is adopted if it has runs of the stored models."""
        from beliefbox_pipeline.tracking.stored_runs import stored_runs

        holder = experiment.tags.get(WORKSPACE_TAG)
        if holder == self.id:
            return
        if experiment.artifact_location != self._location(name):
            runs = self._search(experiment)
            keys = {run.tags["key"] for run in runs if "key" in run.tags}
            ours = {run.record.key for run in stored_runs(self.workspace, name)}
            if holder or (keys and not keys & ours):
                raise self._held(name, holder)
            self._refuse_foreign_model(name, {run.info.run_id for run in runs})
        if experiment.lifecycle_stage == "active":
            self.client.set_experiment_tag(experiment.experiment_id, WORKSPACE_TAG, self.id)

    def _refuse_foreign_model(self, name: str, run_ids: set[str]) -> None:
        versions = self.client.search_model_versions(f"name = '{self.prefix}{name}'")
        if versions and not run_ids & {version.run_id for version in versions}:
            raise self._held(name, None)

    def _held(self, name: str, holder: str | None) -> BeliefboxError:
        if_ours = f"set `workspace: {holder}` in plan.yaml" if holder else "run `dvc pull` first"
        return BeliefboxError(
            f"another workspace holds the name {self.prefix}{name} in MLflow at "
            f"{store.shown_uri()}. Give this one names of its own, with a line such as "
            f"`mlflow_prefix: team-a-` in {self.workspace.params}. If those runs are this "
            f"workspace's, {if_ours}"
        )

    def _search(self, experiment: "Experiment | None", condition: str = "") -> list[Logged]:
        if not experiment:
            return []
        runs, token = [], None
        while True:
            page = self.client.search_runs([experiment.experiment_id], condition, page_token=token)
            for run in page:
                latest = {metric.key: metric for metric in run.data.to_proto().metrics}
                runs.append(Logged(run.info, run.info.status, run.data.tags, latest))
            if not (token := page.token):
                return runs

    def _create(self, run: Run) -> Logged:
        record = run.record
        tags = {"key": record.key, "method": record.method, WORKSPACE_TAG: self.id}
        tags |= _outcome_tags(run) | run.standing
        if "mean" not in run.tags:
            tags["seed"] = str(record.seed)
        if record.fold:
            tags["fold"] = str(record.fold)
        tags["input_sha256"] = record.input_sha256
        if run.model and "handover" not in run.tags:
            tags["restored"] = "true"
        tags = {name: value for name, value in (tags | self._link_tags(run)).items() if value}
        experiment = self.open_experiment(record.experiment)
        created = self.client.create_run(experiment, round(1000 * run.began), tags, run.name)
        logged = Logged(created.info, created.info.status, tags, {})
        self._known[record.experiment].append(logged)
        return logged

    def _link_tags(self, run: Run) -> dict[str, str]:
        """A description that links to the run of θ*, or to the runs that this one sums up."""
        tags, lines, experiment = {}, [], run.record.experiment
        if sha256 := run.record.start_sha256:
            tags["start_sha256"] = sha256
            # A trial's θ* is in <study>, and that of a series' point may be too.
            for name in dict.fromkeys([experiment, experiment.partition(".")[0]]):
                if start := self.find(name, "artifact_sha256", sha256):
                    tags["start_run_id"] = start.info.run_id
                    lines.append(f"Starts from θ* of {start.link}.")
                    break
        for heading, addresses in run.links.items():
            others = (self.find(name, "key", key) for name, key in addresses[:_MOST_LINKS])
            links = [other.link for other in others if other]
            more = ", …" if len(addresses) > _MOST_LINKS else ""
            if links:
                lines.append(f"- {heading}: {', '.join(links)}{more}")
        return tags | {_DESCRIPTION: "\n".join(lines)} if lines else tags

    def _upload_pictures(self, logged: Logged, name: str) -> None:
        from beliefbox_pipeline.report.pictures import picture_files
        from beliefbox_pipeline.stored.results import read_results

        results = read_results(self.workspace, name)
        sha256, run_id = digest(results.metrics), logged.info.run_id
        if logged.tags.get(_PICTURES_TAG) == sha256:
            return
        with self.uploading(run_id) as folder:
            for kind, content in picture_files(results, "png"):
                write_whole(folder / "pictures" / f"{kind}.png", content)
        self.client.set_tag(run_id, _PICTURES_TAG, sha256)
        logged.tags[_PICTURES_TAG] = sha256


def check_store(workspace: Workspace) -> None:
    """Raise an error if the store cannot be used, or if the selected names are not free in it."""
    store.check_connection(workspace.tracking_home)
    if store.chosen_uri():
        log = Log(workspace)
        with store.lock(workspace.tracking_home):
            for name in read_params(workspace.params).selected:
                log.open_experiment(name)


def check_store_unless_piped(workspace: Workspace) -> None:
    """Under DVC, `prepare` has checked the store. If it has died since, training goes on."""
    if "DVC_STAGE" not in os.environ:
        check_store(workspace)


def is_edited(text: str | None, tags: Mapping[str, str]) -> bool:
    """Whether the user has written, changed or removed a text that Beliefbox would write."""
    return tags[WRITTEN_TAG] != digest(text) if WRITTEN_TAG in tags else bool(text)


def _changed_scores(logged: Logged, run: Run) -> Iterator[Value]:
    """MLflow cannot change a value, so a new one takes the next step."""
    best_epoch = run.record.best_epoch
    scores = run.scores if best_epoch is None else run.scores | {"best_epoch": best_epoch}
    for name, value in scores.items():
        last = logged.latest.get(name)
        if not last or last.value != value:
            yield Value(name, value, last.step + 1 if last else 0)


def _missing(logged: Logged, run: Run, values: Iterable[Value]) -> list["Metric"]:
    """Their times are spread evenly over the epochs, but must never decrease."""
    from mlflow.entities import Metric

    metrics = []
    for name, value, step, share in values:
        last = logged.latest.get(name)
        if not last or step > last.step:
            time = max(_time(logged, run, share), last.timestamp if last else 0)
            metrics.append(Metric(name, value, time, step))
    return metrics


def _time(logged: Logged, run: Run, share: float) -> int:
    """In milliseconds since 1970. A run's times count only what workers spent on it."""
    return int(logged.info.start_time) + round(1000 * run.seconds * share)


def _outcome_tags(run: Run) -> dict[str, str]:
    sha256, warning = run.record.artifact_sha256 or "", "\n".join(run.record.warnings)
    return {"artifact_sha256": sha256, "warning": warning, "entry": run.entry, **run.tags}
