"""`beliefbox init`."""

import shutil
import subprocess
from pathlib import Path

from beliefbox.core.errors import BeliefboxError
from beliefbox.core.files import write_whole
from beliefbox_pipeline.study.collisions import check_collisions
from beliefbox_pipeline.study.dvc_ignore import write_dvc_ignore
from beliefbox_pipeline.study.params_file import read_params
from beliefbox_pipeline.study.plan import write_plan
from beliefbox_pipeline.study.template import template
from beliefbox_pipeline.study.workspace import Workspace
from beliefbox_pipeline.terminal import say

_FILES = (".dvc/config", "data.dvc", "data/sources.json", "dvc.yaml", "params.yaml")
_WRITTEN_LATER = ("plan.yaml", "deselected.dvc", "dvc.lock")
# Lists of patterns, which are added to any that the folder already has.
_LISTS = (".dvc/.gitignore", ".dvcignore", ".gitattributes", ".gitignore")


def init(folder: Path) -> None:
    if taken := [name for name in (*_WRITTEN_LATER, *_FILES) if (folder / name).exists()]:
        raise BeliefboxError(f"{folder / taken[-1]} is already there. Choose another folder")
    if not shutil.which("git"):
        raise BeliefboxError("git is not installed, and DVC needs it")
    workspace, params = Workspace(folder), read_params(template() / "params.yaml")
    check_collisions(workspace, params)
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True, capture_output=True)
    for name in (*_LISTS, *_FILES):
        path = folder / name
        before = path.read_bytes() + b"\n" if path.exists() else b""
        write_whole(path, before + (template() / name).read_bytes())
    write_plan(workspace, params)
    write_dvc_ignore(workspace, params)
    say(
        f"Made a workspace in {folder}. In it, run:\n"
        "  beliefbox add FILE --label COLUMN   (or keep the example, digits)\n"
        "  dvc repro\n"
        "`dvc exp run` also needs a first git commit."
    )
