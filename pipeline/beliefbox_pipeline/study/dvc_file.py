"""Bringing an earlier release's dvc.yaml up to date."""

from beliefbox.core.files import write_whole
from beliefbox_pipeline.study.params_file import read_yaml, yaml_text
from beliefbox_pipeline.study.plan import NEWER_STAGES
from beliefbox_pipeline.study.template import template
from beliefbox_pipeline.study.workspace import Workspace


def upgrade_dvc_file(workspace: Workspace) -> bool:
    """Returns whether it changed. Whatever the user added stays."""
    path = workspace.root / "dvc.yaml"
    document = read_yaml(path, keep_comments=True) if path.is_file() else None
    current = read_yaml(template() / "dvc.yaml", keep_comments=True)["stages"]
    try:
        stages = document["stages"]  # type: ignore[index]
        report, outputs = stages["report"], stages["evaluate"]["do"]["outs"]
        place = report["deps"].index("results")
    except (LookupError, TypeError, ValueError):  # up to date, or no longer ours to edit
        return False
    for stage, before in NEWER_STAGES.items():
        stages.insert(
            list(stages).index(before if before in stages else "report"), stage, current[stage]
        )
    outputs.append(current["evaluate"]["do"]["outs"][-1])
    report["deps"][place] = current["report"]["deps"][-1]
    report["outs"] = [current["report"]["outs"][0] if e == "report" else e for e in report["outs"]]
    write_whole(path, yaml_text(document))
    return True
