"""plan.yaml: the jobs that dvc.yaml loops over, derived from params.yaml."""

from typing import Any

from beliefbox.core.errors import BeliefboxError
from beliefbox.core.files import write_whole
from beliefbox.methods import PRETRAINED
from beliefbox.study.entries import is_stack
from beliefbox_pipeline.study.params import Params
from beliefbox_pipeline.study.params_file import read_yaml, yaml_text
from beliefbox_pipeline.study.series import series_of
from beliefbox_pipeline.study.workspace import Workspace

_STAGES = (
    "download",
    "stratify",
    "pretrain",
    "stack",
    "finetune",
    "box",
    "joint",
    "series",
    "evaluate",
    "handover",
    "suite",
)
#: Those that format version 1 lacks, each with the stage that it comes before.
NEWER_STAGES = {"stack": "finetune", "handover": "report", "suite": "report"}
_HEADING = "# Written by `beliefbox select` from params.yaml. Commit it, and do not edit it.\n"

#: Stage, then job name, then the values that dvc.yaml fills in.
Plan = dict[str, dict[str, dict[str, str]]]


def derive_plan(params: Params) -> Plan:
    plan: Plan = {stage: {} for stage in _STAGES}

    def add(stage: str, job: str, /, **values: str) -> None:
        plan[stage][job] = {**values, "fingerprint": f".beliefbox/fingerprints/{stage}.{job}.json"}

    for name, suite in params.selected_suites.items():
        if source := suite.table_set:
            add("download", source, source=source)
        # DVC wants a path, and a user's own files are in the fingerprint.
        add("suite", name, suite=name, rows=f"data/raw/{source}" if source else "data/sources.json")
    for name, experiment in params.selected_experiments.items():
        data = experiment.data
        if data.source != "table":
            add("download", data.source, source=data.source)
        rows = data.file or f"data/raw/{data.source}"
        add("stratify", name, experiment=name, rows=rows, test_rows=data.test_file or rows)
        for method in experiment.jobs:
            if method == PRETRAINED:
                add("pretrain", name, experiment=name)
                continue
            if is_stack(method):
                add("stack", f"{name}.{method}", experiment=name, method=method)
                continue
            stage, start = (
                experiment.entry(method).stage,
                _start_path(name, experiment.start_of(method)),
            )
            add(stage, f"{name}.{method}", stage=stage, experiment=name, method=method, start=start)
        for series, (point, *_) in series_of(experiment).items():
            starts = [experiment.start_of(method) for method in point.methods]
            parent = next((each for each in starts if each not in (None, *point.methods)), None)
            start = _start_path(name, parent)
            add("series", f"{name}.{series}", series=series, experiment=name, start=start)
        add("evaluate", name, experiment=name)
        if experiment.handover:
            add("handover", name, experiment=name)
    return plan


def _start_path(name: str, parent: str | None) -> str:
    """DVC wants a path even for a random start."""
    return f"artifacts/{name}/{parent}" if parent else f"data/splits/{name}/training"


def write_plan(workspace: Workspace, params: Params) -> None:
    write_whole(workspace.plan, _HEADING + yaml_text({"plan": derive_plan(params)}))


def check_plan(workspace: Workspace, params: Params) -> None:
    stored: Any = read_yaml(workspace.plan) if workspace.plan.exists() else None
    derived = derive_plan(params)
    earlier = {stage: jobs for stage, jobs in derived.items() if jobs or stage not in NEWER_STAGES}
    if stored not in ({"plan": derived}, {"plan": earlier}):
        raise BeliefboxError(
            f"{workspace.plan} no longer matches {workspace.params}. "
            f"Run `beliefbox select {' '.join(params.selected)}`"
        )
