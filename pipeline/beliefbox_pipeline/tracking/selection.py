"""Which of an experiment's runs are the workspace's now, and whether MLflow has been told."""

from contextlib import suppress
from pathlib import Path

from beliefbox.core.files import write_whole
from beliefbox.core.settings import Settings
from beliefbox_pipeline.study.code import digest, file_digest
from beliefbox_pipeline.study.workspace import Workspace
from beliefbox_pipeline.tracking import store


class SelectedModel(Settings):
    #: Of its run.
    key: str
    path: str
    #: Markdown.
    card: str


class Selection(Settings):
    experiment: str
    #: What `state_of` gave for the files that this was read from.
    state: str
    #: By key, every run that is the workspace's, with its verdict if it has one.
    verdicts: dict[str, str | None]
    model: SelectedModel | None


def is_temporary(workspace: Workspace) -> bool:
    """The copy that `dvc exp run --temp` or `--queue` works in adds runs, and selects nothing."""
    return workspace.root.resolve() != workspace.tracking_home


def state_of(home: Path, name: str) -> str:
    """A digest of the files that an experiment's runs are made from. It needs no MLflow."""
    workspace, found = Workspace(home), []
    # A training record holds its model's checksum.
    records = sorted(workspace.artifacts(name, "").rglob("*.json"))
    for path in (*records, *workspace.results(name).glob("*.json"), workspace.handed_over(name)):
        with suppress(FileNotFoundError):
            found.append(file_digest(path))
    return digest(found)


def published(home: Path) -> dict[str, str]:
    """The state of each experiment, as the store last heard of it."""
    paths = store.stamps(home).glob("*.txt") if store.exists(home) else ()
    return {path.stem: path.read_text() for path in paths}


def note_published(home: Path, selection: Selection) -> None:
    write_whole(store.stamps(home) / f"{selection.experiment}.txt", selection.state)


def note_outdated(home: Path) -> None:
    """Have the next command in the workspace publish every experiment again."""
    for name in published(home):
        (store.stamps(home) / f"{name}.txt").write_text("")
