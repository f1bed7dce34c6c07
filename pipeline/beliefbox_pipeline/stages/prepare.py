"""The cheap first stage of every run: it refuses bad settings and refreshes the fingerprints."""

import json

from beliefbox.core.errors import BeliefboxError
from beliefbox.core.files import write_whole
from beliefbox_pipeline.tracking.log import check_store
from beliefbox_pipeline.tracking.sync import sync
from beliefbox_pipeline.workspace.fingerprints import fingerprints
from beliefbox_pipeline.workspace.own_files import is_dvc_ignore_current, refuse_foreign_files
from beliefbox_pipeline.workspace.params import Params
from beliefbox_pipeline.workspace.params_file import read_params
from beliefbox_pipeline.workspace.paths import Workspace
from beliefbox_pipeline.workspace.plan import is_plan_current


def prepare(workspace: Workspace) -> None:
    """Check the settings, and note what each job depends on."""
    params = read_params(workspace.params)
    check_plan(workspace, params)
    for file, key in params.selected_tables.items():
        _check_table(workspace, key, file)
    refuse_foreign_files(workspace, params)
    check_store(workspace)
    with workspace.only_one("prepare"):
        for stem, content in fingerprints(workspace.root, params).items():
            write_whole(workspace.fingerprints / f"{stem}.json", json.dumps(content, indent=1))
        # A checkout removes the empty placeholders of `select` only if DVC's cache has their like.
        write_whole(workspace.fingerprints / "placeholder", "")
    sync(workspace)  # files change outside the stages too, as in a rollback or `dvc pull`


def check_plan(workspace: Workspace, params: Params) -> None:
    if not (is_plan_current(workspace, params) and is_dvc_ignore_current(workspace, params)):
        raise BeliefboxError(
            f"{workspace.plan} no longer matches {workspace.params}, or this version of Beliefbox. "
            f"Run `beliefbox select {' '.join(params.selected)}`"
        )


def _check_table(workspace: Workspace, key: str, file: str) -> None:
    if (workspace.root / file).exists():
        return
    message = f"{workspace.params}: {key}: no file {file}"
    if (workspace.tracking_home / file).exists():
        message += (
            " in the copy that `dvc exp run --temp` or `--queue` works in, which holds only what "
            "git tracks. Commit it, or name it with --copy-paths"
        )
    raise BeliefboxError(message)
