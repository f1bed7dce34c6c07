"""Where things lie in a workspace: a folder with params.yaml and dvc.yaml."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import beliefbox_pipeline
from beliefbox.core.errors import BeliefboxError
from beliefbox.study.entries import Repeat
from beliefbox_pipeline.terminal import say


class Workspace:
    def __init__(self, root: Path, is_suite: bool = False) -> None:
        self.root, self.is_suite = root, is_suite
        self.params = root / "params.yaml"
        self.plan = root / "plan.yaml"
        self.dvc_file = root / "dvc.yaml"
        self.dvc_lock = root / "dvc.lock"
        self.deselected = root / "deselected.dvc"
        self.manifest = root / "data" / "sources.json"
        self.report = root / "report" / "index.html"
        self.scratch = root / ".beliefbox"
        self.fingerprints = self.scratch / "fingerprints"

    @classmethod
    def find(cls) -> "Workspace":
        """The workspace around the current folder, with paths as short as the user would type."""
        for folder in (Path.cwd(), *Path.cwd().parents):
            if (folder / "params.yaml").is_file():
                return cls(Path(os.path.relpath(folder)))
        raise BeliefboxError(
            f"{Path.cwd()}: no params.yaml here or above. Make one with `beliefbox init DIR`"
        )

    @property
    def tracking_home(self) -> Path:
        """`dvc exp run --temp` works in a copy that it deletes, and names the original here."""
        return Path(os.environ.get("DVC_ROOT", self.root)).resolve()

    @property
    def is_temporary(self) -> bool:
        """Whether this is such a copy."""
        return self.root.resolve() != self.tracking_home

    def of_suite(self, suite: str) -> "Workspace":
        """A suite has these folders again, with its tables for experiments."""
        return Workspace(self.root / "suites" / suite, is_suite=True)

    def raw(self, source: str) -> Path:
        return self.root / "data" / "raw" / source

    def splits(self, experiment: str) -> Path:
        return self.root / "data" / "splits" / experiment

    def artifacts(self, experiment: str, method: str) -> Path:
        return self.root / "artifacts" / experiment / method

    def artifact(self, experiment: str, method: str, repeat: Repeat) -> Path:
        return self.artifacts(experiment, method) / f"{repeat.stem}.safetensors"

    def final_model(self, experiment: str) -> Path:
        return self.root / "models" / f"{experiment}.safetensors"

    def final_networks(self, experiment: str) -> Path:
        """The networks that make up its final model, with their training records."""
        return self.root / "artifacts" / f"{experiment}.handover"

    def checkpoints(self, job: str) -> Path:
        return self.scratch / "checkpoints" / job

    def timing(self, key: str) -> Path:
        """Apart from the artifacts, whose bytes must not depend on the clock."""
        return self.scratch / "timings" / key

    def results(self, experiment: str) -> Path:
        return self.root / "results" / experiment

    def has_results(self, experiment: str) -> bool:
        return (self.results(experiment) / "metrics.json").is_file()

    def curve(self, experiment: str, entry: str) -> Path:
        return self.results(experiment) / "curves" / f"{entry}.csv"

    def sweep_journal(self, experiment: str, method: str) -> Path:
        return self.root / "sweeps" / experiment / f"{method}.json"

    def editing_params(self) -> AbstractContextManager[None]:
        """Hold this from reading params.yaml until writing it, so that no other edit is lost."""
        return self.only_one("an edit of params.yaml")

    @contextmanager
    def only_one(self, job: str) -> Iterator[None]:
        """A stage may be started by hand, or again after DVC was killed, while it still runs."""
        from filelock import FileLock, Timeout

        lock = FileLock(self.scratch / "locks" / f"{job}.lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            say(f"Another process is running {job}. Waiting for it.")
            lock.acquire()
        try:
            yield
        finally:
            lock.release()


def template() -> Path:
    """The repository's own files: the copy in the wheel, or a checkout's if installed editable."""
    package = Path(beliefbox_pipeline.__file__).parent
    return package / "template" if (package / "template").is_dir() else package.parents[1]
