"""Bringing an earlier release's dvc.yaml up to date. Whatever the user added stays."""

from contextlib import suppress
from typing import Any

from beliefbox.core.files import write_whole
from beliefbox_pipeline.study.params_file import read_yaml, yaml_text
from beliefbox_pipeline.study.plan import NEWER_STAGES
from beliefbox_pipeline.study.template import template
from beliefbox_pipeline.study.workspace import Workspace


def is_dvc_file_current(workspace: Workspace) -> bool:
    return _upgraded(workspace) is None


def upgrade_dvc_file(workspace: Workspace) -> bool:
    """Returns whether it changed."""
    if (text := _upgraded(workspace)) is None:
        return False
    if workspace.report.is_file():
        # At its next checkout, DVC deletes a former output, here report/, if nothing in it changed.
        workspace.report.touch()
    write_whole(workspace.root / "dvc.yaml", text)
    return True


def _upgraded(workspace: Workspace) -> str | None:
    path, usual = workspace.root / "dvc.yaml", template() / "dvc.yaml"
    if not path.is_file() or path.read_bytes() == usual.read_bytes():
        return None
    document = read_yaml(path, keep_comments=True)
    before, current = yaml_text(document), read_yaml(usual, keep_comments=True)["stages"]
    for step in (_add_newer_stages, _keep_outputs, _narrow_report, _shorten_metrics):
        with suppress(LookupError, TypeError, ValueError):  # done, or no longer ours to edit
            step(document["stages"], current)
    return None if (text := yaml_text(document)) == before else text


def _add_newer_stages(stages: Any, current: Any) -> None:
    dependencies, outputs = stages["report"]["deps"], stages["evaluate"]["do"]["outs"]
    dependencies[dependencies.index("results")] = current["report"]["deps"][-1]
    for stage, before in NEWER_STAGES.items():
        stages.insert(
            list(stages).index(before if before in stages else "report"), stage, current[stage]
        )
    outputs.append(current["evaluate"]["do"]["outs"][1])


def _keep_outputs(stages: Any, current: Any) -> None:
    """Before a stage runs, DVC deletes each folder of its outputs that does not persist."""
    for stage, kind in (("stratify", "outs"), ("evaluate", "outs"), ("evaluate", "plots")):
        outputs = stages[stage]["do"][kind]
        usual = [
            output_path(each) for each in current[stage]["do"][kind] if not isinstance(each, str)
        ]
        for place in map(list(map(output_path, outputs)).index, usual):
            if isinstance(path := outputs[place], str):
                outputs[place] = {path: {"persist": True}}
            else:
                path[output_path(path)]["persist"] = True


def _narrow_report(stages: Any, current: Any) -> None:
    outputs = stages["report"]["outs"]
    del outputs[list(map(output_path, outputs)).index("report")]
    outputs.extend(current["report"]["outs"])


def _shorten_metrics(stages: Any, current: Any) -> None:
    for stage in ("evaluate", "suite"):
        own, usual = stages[stage]["do"], current[stage]["do"]
        if (whole := usual["outs"][-1]) in own["metrics"]:
            own["metrics"][own["metrics"].index(whole)] = usual["metrics"][0]
            own["outs"].append(whole)


def output_path(output: Any) -> str:
    return output if isinstance(output, str) else next(iter(output))
