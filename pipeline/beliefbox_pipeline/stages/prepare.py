"""The cheap first stage of every run: it refuses bad settings and refreshes the fingerprints."""

import json
from typing import Any

from beliefbox.core.errors import BeliefboxError
from beliefbox.core.files import write_whole
from beliefbox.methods import PRETRAINED
from beliefbox_pipeline.jobs.link import Link
from beliefbox_pipeline.stages.catch_up import catch_up
from beliefbox_pipeline.study.collisions import check_collisions, check_dvc_files
from beliefbox_pipeline.study.fingerprints import (
    code,
    fingerprint,
    series_fingerprint,
    stratify_fingerprint,
    table_keys,
)
from beliefbox_pipeline.study.params import Params
from beliefbox_pipeline.study.params_file import read_params
from beliefbox_pipeline.study.plan import check_plan, derive_plan
from beliefbox_pipeline.study.targets import wanted_by
from beliefbox_pipeline.study.workspace import Workspace
from beliefbox_pipeline.tracking.store import check_server


def prepare(workspace: Workspace) -> None:
    params = read_params(workspace.params)
    check_plan(workspace, params)
    check_server()

    def write(name: str, content: dict[str, Any]) -> None:
        write_whole(workspace.fingerprints / f"{name}.json", json.dumps(content, indent=1))

    shown, suites = params.selected_experiments, params.selected_suites
    for file, key in params.selected_tables.items():
        _check_table(workspace, key, file)
    check_collisions(workspace, params)
    check_dvc_files(workspace, params)
    _start_workers_early(workspace, params)

    with workspace.only_one("prepare"):
        for stage, jobs in derive_plan(params).items():
            for job, item in jobs.items():
                if stage == "download":
                    write(f"{stage}.{job}", {"code": code(stage)})
                elif stage == "suite":
                    keys = table_keys(workspace.root, suites[job])
                    write(f"{stage}.{job}", {"tables": keys, "margin": suites[job].margin})
                elif stage == "stratify":
                    write(f"{stage}.{job}", stratify_fingerprint(workspace.root, shown[job]))
                elif stage == "series":
                    experiment = shown[item["experiment"]]
                    write(f"{stage}.{job}", series_fingerprint(experiment, item["series"]))
                else:
                    experiment, method = shown[item["experiment"]], item.get("method", PRETRAINED)
                    write(f"{stage}.{job}", fingerprint(stage, experiment, method))
        captions = {name: [each.about, each.paper, each.show_times] for name, each in shown.items()}
        captions |= {name: [each.about] for name, each in suites.items()}
        write("report", {"code": code("report"), "experiments": captions})
    catch_up(workspace, params)


def _check_table(workspace: Workspace, key: str, file: str) -> None:
    if (workspace.root / file).is_file():
        return
    hint = (
        " in the copy that `dvc exp run --temp` or `--queue` works in, which holds only what git "
        "tracks. Commit it, or name it with --copy-paths"
    )
    in_original = (workspace.tracking_home / file).is_file()
    raise BeliefboxError(f"{workspace.params}: {key}: no file {file}{hint * in_original}")


def _start_workers_early(workspace: Workspace, params: Params) -> None:
    """If training is sure to follow, TensorFlow can load while DVC gets the data ready."""
    if not (link := Link.find(workspace)):
        return
    for stage, item in wanted_by(link.arguments, workspace, params).stages.items():
        if "method" in item or stage.startswith("pretrain@"):
            folder = workspace.artifacts(item["experiment"], item.get("method", PRETRAINED))
            if not folder.exists():
                link.start()
                return
