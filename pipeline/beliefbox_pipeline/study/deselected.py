"""deselected.dvc: the outputs of experiments that are no longer in the plan.

DVC deletes an output that no stage or .dvc file names at the next checkout, and never pushes it.
"""

import shutil
from pathlib import PurePosixPath

from beliefbox.core.files import write_whole
from beliefbox_pipeline.study.params import Params
from beliefbox_pipeline.study.params_file import read_lock, yaml_text
from beliefbox_pipeline.study.workspace import Workspace

_HEADING = "# Written by `beliefbox select` from dvc.lock. Commit it, and do not edit it.\n"
_SCRATCH = PurePosixPath(".beliefbox")


def keep_deselected(workspace: Workspace, params: Params) -> None:
    source_of = {name: each.data.source for name, each in params.experiments.items()}
    source_of |= {name: each.table_set or "table" for name, each in params.suites.items()}
    resting = set(source_of) - set(params.selected)
    sources = {source_of[name] for name in resting} - {source_of[name] for name in params.selected}
    outputs: dict[str, dict[str, object]] = {}
    for name, stage in read_lock(workspace.root / "dvc.lock").items():
        kind, _, job = name.partition("@")
        is_ours = str(stage.get("cmd")).startswith("beliefbox ")
        if is_ours and job.partition(".")[0] in (sources if kind == "download" else resting):
            outputs |= {output["path"]: output for output in stage.get("outs", [])}
    kept = [{**output, "path": _resting_place(workspace, path)} for path, output in outputs.items()]
    if kept:
        write_whole(workspace.deselected, _HEADING + yaml_text({"outs": kept}))
    else:
        workspace.deselected.unlink(missing_ok=True)


def _resting_place(workspace: Workspace, path: str) -> str:
    """The report depends on the folder of stamps, and must not need a deselected experiment."""
    if PurePosixPath(path).parent != _SCRATCH / "evaluated":
        return path
    moved = _SCRATCH / "deselected" / PurePosixPath(path).name
    if (workspace.root / path).is_file():
        (workspace.root / moved).parent.mkdir(exist_ok=True)
        shutil.copyfile(workspace.root / path, workspace.root / moved)
    return str(moved)
