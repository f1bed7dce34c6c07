"""Which runs belong to an experiment's current files, and whether MLflow is up to date."""

from contextlib import suppress
from pathlib import Path

from beliefbox.core.digests import digest, file_digest
from beliefbox.core.files import write_whole
from beliefbox.core.settings import Settings
from beliefbox_pipeline.study.workspace import Workspace
from beliefbox_pipeline.tracking import store


class SelectedModel(Settings):
    #: The key of its run.
    key: str
    path: str
    #: Its model card, in Markdown.
    card: str


class Selection(Settings):
    experiment: str
    #: The `state_of` the files that this was read from.
    state: str
    #: The key of every current run, with its verdict if it has one.
    verdicts: dict[str, str | None]
    model: SelectedModel | None


def is_temporary(workspace: Workspace) -> bool:
    """Whether this is a copy made by `dvc exp run --temp` or `--queue`, which only adds runs."""
    return workspace.root.resolve() != workspace.tracking_home


def state_of(home: Path, name: str) -> str:
    """A digest of the files that an experiment's runs are made from. It needs no MLflow."""
    workspace, found = Workspace(home), []
    # A training record holds its model's checksum.
    records = sorted(workspace.artifacts(name, "").rglob("*.json"))
    for path in (*records, *workspace.results(name).glob("*.json"), workspace.final_model(name)):
        with suppress(FileNotFoundError):
            found.append(file_digest(path))
    return digest(found)


def published(home: Path) -> dict[str, str]:
    """The state of each experiment, when it was last sent to the store."""
    paths = store.published_folder(home).glob("*.txt") if store.exists(home) else ()
    return {path.stem: path.read_text() for path in paths}


def note_published(home: Path, selection: Selection) -> None:
    write_whole(store.published_folder(home) / f"{selection.experiment}.txt", selection.state)


def note_outdated(home: Path) -> None:
    """Have the next command in the workspace publish every experiment again."""
    for name in published(home):
        (store.published_folder(home) / f"{name}.txt").write_text("")
