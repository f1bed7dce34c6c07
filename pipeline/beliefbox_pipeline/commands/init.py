"""`beliefbox init`."""

import shutil
import subprocess
from pathlib import Path
from typing import Annotated

import typer

from beliefbox.core.errors import BeliefboxError
from beliefbox.core.files import write_whole
from beliefbox_pipeline.commands.select import write_stages
from beliefbox_pipeline.terminal import say
from beliefbox_pipeline.workspace.own_files import refuse_foreign_files
from beliefbox_pipeline.workspace.params_file import (
    EXAMPLE,
    built_in_document,
    checked_edit,
    yaml_text,
)
from beliefbox_pipeline.workspace.paths import Workspace, template

_HEADING = """\
# docs/settings.md explains every key. After changing `selected`, or adding or removing a method,
# run `beliefbox select NAME...`. Changing a value needs only `dvc repro`.
"""
# The repository's own copy is not the source, since `dvc remote add` writes into it.
_DVC_CONFIG = """\
[core]
    analytics = false
    check_update = false
"""
_FILES = ("dvc.yaml", "data/sources.json", "data.dvc")
_WRITTEN_LATER = (".dvc/config", "plan.yaml", "deselected.dvc", "dvc.lock")
# Lists of patterns, which are added to any that the folder already has.
_LISTS = (".dvc/.gitignore", ".dvcignore", ".gitattributes", ".gitignore")


def init(folder: Annotated[Path, typer.Argument(help="A new or existing folder.")]) -> None:
    """Make a git and DVC workspace."""
    for name in ("params.yaml", *_FILES, *_WRITTEN_LATER):
        if (folder / name).exists():
            raise BeliefboxError(f"{folder / name} is already there. Choose another folder")
    if not shutil.which("git"):
        raise BeliefboxError("git is not installed, and DVC needs it")
    workspace = Workspace(folder)
    example = {"experiments": {EXAMPLE: built_in_document()["experiments"][EXAMPLE]}}
    text = _HEADING + f"selected: [{EXAMPLE}]\n\n" + yaml_text(example).rstrip() + "\n"
    params = checked_edit(workspace.params, text)
    refuse_foreign_files(workspace, params)
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True, capture_output=True)
    for name in (*_LISTS, *_FILES):
        path = folder / name
        before = path.read_bytes() + b"\n" if path.exists() else b""
        write_whole(path, before + (template() / name).read_bytes())
    write_whole(folder / ".dvc/config", _DVC_CONFIG)
    write_whole(workspace.params, text)
    write_stages(workspace, params)
    say(
        f"Made a workspace in {folder}. In it, run:\n"
        "  beliefbox add FILE --label COLUMN   (or keep the example, digits)\n"
        "  dvc repro\n"
        "`dvc exp run` also needs a first git commit."
    )
