"""What DVC runs, derived from params.yaml: plan.yaml, and the stages that dvc.yaml writes out.

Most stages loop over plan.yaml. DVC cannot loop over a stage's outputs, so a stage with one for
each of its entries is written into dvc.yaml, as `dvc stage add` would write it.
"""

import re
import shutil
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from beliefbox.core.errors import BeliefboxError
from beliefbox.core.files import write_whole
from beliefbox.methods import PRETRAINED
from beliefbox.study.entries import is_stack
from beliefbox_pipeline.terminal import say
from beliefbox_pipeline.workspace.params import Experiment, Params
from beliefbox_pipeline.workspace.params_file import read_yaml, yaml_text
from beliefbox_pipeline.workspace.paths import Workspace, template
from beliefbox_pipeline.workspace.series import series_of

#: Each may start from the models of those before it.
TRAINING_STAGES = ("pretrain", "finetune", "joint", "box")
FINGERPRINTS = ".beliefbox/fingerprints"
_LOOPING = ("download", "stratify", "pretrain", "stack", "series", "evaluate", "handover", "suite")
_WRITTEN_OUT = "written by `beliefbox select`"
_HEADING = "# Written by `beliefbox select` from params.yaml. Commit it, and do not edit it.\n"

#: Stage, then job name, then the values that dvc.yaml fills in.
Plan = dict[str, dict[str, dict[str, str]]]
#: By name, as dvc.yaml has them.
Stages = dict[str, dict[str, Any]]


def stage_of(experiment: Experiment, entry: str) -> str:
    """That of its kind, unless it starts from a later stage's model, as a plug-in's may."""
    kinds = [experiment.entry(name).stage for name in experiment.lineage(entry)]
    return max(kinds, key=TRAINING_STAGES.index)


def entries_by_stage(experiment: Experiment) -> dict[str, list[str]]:
    """Without the pretrained stacks, which have a stage each."""
    stages: dict[str, list[str]] = {}
    for entry in experiment.jobs:
        if not is_stack(entry):
            stages.setdefault(stage_of(experiment, entry), []).append(entry)
    return stages


def derive_plan(params: Params) -> Plan:
    plan: Plan = {stage: {} for stage in _LOOPING}

    def add(stage: str, job: str, /, **values: str) -> None:
        plan[stage][job] = {**values, "fingerprint": f"{FINGERPRINTS}/{stage}.{job}.json"}

    for name, suite in params.selected_suites.items():
        if source := suite.table_set:
            add("download", source, source=source)
        # DVC wants a path, and a user's own files are in the fingerprint.
        add("suite", name, suite=name, rows=f"data/raw/{source}" if source else "data/sources.json")
    for name, experiment in params.selected_experiments.items():
        data = experiment.data
        if not data.file:
            add("download", data.source, source=data.source)
        rows = data.file or f"data/raw/{data.source}"
        add("stratify", name, experiment=name, rows=rows, test_rows=data.test_file or rows)
        for stack in filter(is_stack, experiment.jobs):
            if stack == PRETRAINED:
                add("pretrain", name, experiment=name)
            else:
                add("stack", f"{name}.{stack}", experiment=name, method=stack)
        for series, (point, *_) in series_of(experiment).items():
            # DVC wants a path even for a random start.
            start, *_ = *_starts(name, experiment, point.methods), f"data/splits/{name}/training"
            add("series", f"{name}.{series}", series=series, experiment=name, start=start)
        add("evaluate", name, experiment=name)
        if experiment.handover:
            add("handover", name, experiment=name)
    return plan


def _starts(name: str, experiment: Experiment, entries: list[str]) -> list[str]:
    """The folders of the models that these entries start from, and that another stage trains."""
    starts = dict.fromkeys(map(experiment.start_of, entries))
    return [f"artifacts/{name}/{start}" for start in starts if start and start not in entries]


def written_out_stages(params: Params) -> Stages:
    def kept(path: str) -> dict[str, Any]:
        return {path: {"persist": True}}

    stages: Stages = {}
    for name, experiment in params.selected_experiments.items():
        for stage, entries in entries_by_stage(experiment).items():
            stages[f"{stage}-{name}"] = {
                "meta": _WRITTEN_OUT,
                "cmd": f"beliefbox {stage} {name} {' '.join(entries)}",
                "deps": [
                    f"{FINGERPRINTS}/{stage}.{name}.json",
                    f"data/splits/{name}/training",
                    *_starts(name, experiment, entries),
                ],
                "params": [f"experiments.{name}.methods.{entry}" for entry in entries],
                "outs": [kept(f"artifacts/{name}/{entry}") for entry in entries],
            }
    names = list(dict.fromkeys(params.selected))
    summary = ["summary.csv", "summary.tex"] if len(names) > 1 else []
    stages["report"] = {
        "meta": _WRITTEN_OUT,
        "cmd": "beliefbox report",
        "deps": [f"{FINGERPRINTS}/report.json", *(f"results/{name}" for name in names)],
        "params": ["selected"],
        "outs": [kept(f"report/{path}") for path in ("index.html", *summary, *names)],
    }
    return stages


def stage_paths(params: Params, *kinds: str) -> list[str]:
    """The selected stages' paths of these kinds, such as `deps` or `outs`."""

    def listed(stage: dict[str, Any]) -> list[str]:
        entries = [entry for kind in kinds for entry in stage.get(kind, ())]
        return [entry if isinstance(entry, str) else next(iter(entry)) for entry in entries]

    paths = []
    for stage, jobs in derive_plan(params).items():
        forms = [path.replace("${item.", "{") for path in listed(_usual_stages()[stage]["do"])]
        paths += [form.format(**item) for item in jobs.values() for form in forms]
    for written in written_out_stages(params).values():
        paths += listed(written)
    return list(dict.fromkeys(paths))


def make_placeholders(workspace: Workspace, params: Params) -> None:
    """`dvc repro --dry` fails on a dependency that is missing, even if a stage would make it."""
    root = workspace.root
    for top in ("artifacts", "data/raw", "data/splits", "results"):  # an earlier selection's
        for folder in sorted((root / top).glob("**/"), reverse=True):
            with suppress(OSError):
                folder.rmdir()
    outputs = [Path(path) for path in stage_paths(params, "outs")]
    for path in map(Path, stage_paths(params, "deps")):
        if path.is_relative_to(FINGERPRINTS):
            if not (root / path).exists():
                write_whole(root / path, "")
        elif any(output.is_relative_to(path) for output in outputs):
            (root / path).mkdir(parents=True, exist_ok=True)


def read_workspace_id(workspace: Workspace) -> str:
    """It marks the workspace's runs in MLflow. It is committed, so a clone has the same one."""
    # By its line, so that `select` keeps it even from a file that a merge has left unreadable.
    text = workspace.plan.read_text("utf-8") if workspace.plan.is_file() else ""
    line = re.search(r"^workspace: +([\w-]+)", text, re.MULTILINE)
    return line[1] if line else ""


def write_plan(workspace: Workspace, params: Params) -> None:
    identity = read_workspace_id(workspace) or str(uuid.uuid4())
    document = {"workspace": identity, "plan": derive_plan(params)}
    write_whole(workspace.plan, _HEADING + yaml_text(document))
    _write_dvc_file(workspace, written_out_stages(params))


def is_plan_current(workspace: Workspace, params: Params) -> bool:
    if not (read_workspace_id(workspace) and workspace.dvc_file.is_file()):
        return False
    stages = _stages_in(workspace, read_yaml(workspace.dvc_file))
    wanted = written_out_stages(params)
    return (
        read_yaml(workspace.plan).get("plan") == derive_plan(params)
        and not _is_of_another_release(stages)
        and _written_out_among(stages) == wanted.keys()
        and all(stages[name] | stage == stages[name] for name, stage in wanted.items())
    )


def _write_dvc_file(workspace: Workspace, wanted: Stages) -> None:
    """The user's own stages stay, and so does a key such as `frozen` in a written-out one."""
    path = workspace.dvc_file if workspace.dvc_file.is_file() else template() / "dvc.yaml"
    document = read_yaml(path, keep_comments=True)
    if _is_of_another_release(_stages_in(workspace, document)):
        document = _upgraded(workspace, document)
    stages = document["stages"]
    for name in _written_out_among(stages) - wanted.keys():
        del stages[name]
    for name, stage in wanted.items():
        if name not in stages:
            names = list(stages)
            is_early = name != "report" and "series" in names
            stages.insert(names.index("series") if is_early else len(names), name, {})
        elif name not in _written_out_among(stages):
            raise BeliefboxError(f"{path}: Beliefbox needs the name {name}. Rename your stage")
        stages[name].update(stage)
    write_whole(workspace.dvc_file, yaml_text(document))


def _upgraded(workspace: Workspace, old: Any) -> Any:
    """This release's dvc.yaml, with whatever the user added beside Beliefbox's stages."""
    document = read_yaml(template() / "dvc.yaml", keep_comments=True)
    ours = {*document["stages"], *TRAINING_STAGES}
    document["stages"].update({k: stage for k, stage in old["stages"].items() if k not in ours})
    document.update({key: value for key, value in old.items() if key != "stages"})
    workspace.scratch.mkdir(exist_ok=True)
    copy = shutil.copyfile(workspace.dvc_file, workspace.scratch / "dvc-before-upgrade.yaml")
    say(f"Brought Beliefbox's stages in dvc.yaml up to date. The old file is {copy}")
    return document


def _stages_in(workspace: Workspace, document: Any) -> Stages:
    stages = document.get("stages") if isinstance(document, dict) else None
    if not (isinstance(stages, dict) and all(isinstance(s, dict) for s in stages.values())):
        raise BeliefboxError(
            f"{workspace.dvc_file}: has no valid `stages`. Restore it, or delete it and run "
            "`beliefbox select` with your experiments' names"
        )
    return stages


@cache
def _usual_stages() -> Stages:
    """Those of this release."""
    return dict(read_yaml(template() / "dvc.yaml")["stages"])


def _is_of_another_release(stages: Stages) -> bool:
    return bool(stages.get("prepare", {}).get("meta") != _usual_stages()["prepare"]["meta"])


def _written_out_among(stages: Stages) -> set[str]:
    return {name for name, stage in stages.items() if stage.get("meta") == _WRITTEN_OUT}
