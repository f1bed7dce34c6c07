"""dvc.lock: mending it after an interruption, and keeping hold of the outputs that it lists.

DVC deletes an output that no stage or .dvc file has a checksum for at the next checkout, and never
pushes it.
"""

import json
import re
import shutil
from typing import Any

from beliefbox.core.errors import BeliefboxError
from beliefbox.core.files import write_whole
from beliefbox_pipeline.terminal import warn
from beliefbox_pipeline.workspace.params import Params
from beliefbox_pipeline.workspace.params_file import read_yaml, yaml_text
from beliefbox_pipeline.workspace.paths import Workspace
from beliefbox_pipeline.workspace.plan import written_out_stages

_MAX_BYTES = 2**26
_HEADING = "# Written by `beliefbox select` from dvc.lock. Commit it, and do not edit it.\n"
_START_OF_A_STAGE = re.compile(rb"^  \S", re.MULTILINE)


def locked_stages(workspace: Workspace) -> dict[str, Any]:
    """DVC keeps those that have left dvc.yaml too."""
    path = workspace.dvc_lock
    document = read_yaml(path, most_bytes=_MAX_BYTES) if path.is_file() else None
    return dict(document.get("stages") or {}) if isinstance(document, dict) else {}


def repair_locks(workspace: Workspace) -> None:
    """DVC writes two files in place, and refuses to run once an interruption has cut one short."""
    in_use = workspace.root / ".dvc" / "tmp" / "rwlock"
    try:
        json.loads(in_use.read_bytes() if in_use.exists() else "{}")
    except ValueError:
        in_use.unlink()
        warn(f"{in_use} was cut short, and has been removed")
    path = workspace.dvc_lock
    if not path.is_file() or _is_whole(workspace):
        return
    content = path.read_bytes()
    if re.search(rb"^<<<<<<< ", content, re.MULTILINE):
        raise BeliefboxError(f"{path}: has a merge conflict. Keep either side, or delete the file")
    workspace.scratch.mkdir(exist_ok=True)
    shutil.copyfile(path, workspace.scratch / "dvc-damaged.lock")
    starts = [stage.start() for stage in _START_OF_A_STAGE.finditer(content)]
    write_whole(path, content[: max(starts, default=0)])
    if not _is_whole(workspace):
        path.unlink()
    warn(f"{path} was cut short, and has been mended. The stages that it lost keep their models")


def _is_whole(workspace: Workspace) -> bool:
    from dvc.schema import COMPILED_LOCKFILE_SCHEMA

    try:
        COMPILED_LOCKFILE_SCHEMA(read_yaml(workspace.dvc_lock, most_bytes=_MAX_BYTES))
    except Exception:  # whatever the parser or DVC's schema finds
        return False
    return workspace.dvc_lock.read_bytes().endswith(b"\n")  # a checksum may be cut too


def keep_outputs(workspace: Workspace, params: Params) -> None:
    """Call this when the stages have changed."""
    stages = locked_stages(workspace)
    ours = [stage for stage in stages.values() if str(stage.get("cmd")).startswith("beliefbox ")]
    outputs = {output["path"]: output for stage in ours for output in stage.get("outs", [])}
    _lock_new_stages(workspace, params, stages, outputs)
    _list_deselected(workspace, params, outputs)


def _lock_new_stages(
    workspace: Workspace, params: Params, stages: dict[str, Any], outputs: dict[str, Any]
) -> None:
    """Up to version 0.2, each entry had a stage. Its models' checksums pass to the new one."""
    added = {}
    for name, stage in written_out_stages(params).items():
        paths = [path for output in stage["outs"] for path in output if path in outputs]
        if paths and name not in stages:
            added[name] = {"cmd": stage["cmd"], "outs": [outputs[path] for path in paths]}
    if added:
        document = read_yaml(workspace.dvc_lock, keep_comments=True, most_bytes=_MAX_BYTES)
        document["stages"].update(added)
        write_whole(workspace.dvc_lock, yaml_text(document))


def deselected_outputs(workspace: Workspace) -> dict[str, Any]:
    listed = read_yaml(workspace.deselected)["outs"] if workspace.deselected.is_file() else []
    return {output["path"]: output for output in listed}


def _list_deselected(workspace: Workspace, params: Params, outputs: dict[str, Any]) -> None:
    """deselected.dvc has the outputs of the experiments and suites that are not in the plan."""
    source_of = {name: experiment.data.source for name, experiment in params.experiments.items()}
    source_of |= {name: suite.table_set or "table" for name, suite in params.suites.items()}
    resting = source_of.keys() - params.selected
    sources = {source_of[name] for name in resting} - {source_of[name] for name in params.selected}

    def is_resting(path: str) -> bool:
        match path.split("/"):
            case ["data", "raw", source]:
                return source in sources
            case ["data", "splits", name, *_]:
                return name in resting
            case ["artifacts" | "models" | "report" | "results" | "suites", name, *_]:
                return name.removesuffix(".handover").removesuffix(".safetensors") in resting
        return False

    # A mended dvc.lock may lack some that were listed before.
    known = deselected_outputs(workspace) | outputs
    if kept := [output for path, output in known.items() if is_resting(path)]:
        write_whole(workspace.deselected, _HEADING + yaml_text({"outs": kept}))
    else:
        workspace.deselected.unlink(missing_ok=True)
