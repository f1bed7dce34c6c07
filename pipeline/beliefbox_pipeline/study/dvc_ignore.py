"""The part of .dvcignore that hides users' files in the stages' folders from DVC.

DVC would otherwise upload them, and delete them at a checkout, as `dvc exp run` makes first.
"""

import json
import re
from pathlib import Path

from pathspec import GitIgnoreSpec

from beliefbox.core.files import PARTIAL, write_whole
from beliefbox_pipeline.study.dvc_file import output_path
from beliefbox_pipeline.study.own_files import NOT_OWN, OWN, files_under
from beliefbox_pipeline.study.params import Params
from beliefbox_pipeline.study.params_file import read_yaml
from beliefbox_pipeline.study.plan import derive_plan
from beliefbox_pipeline.study.template import template
from beliefbox_pipeline.study.workspace import Workspace

_BEGIN = "# From here on, `beliefbox select` keeps DVC to the files that Beliefbox writes.\n"
_END = "# End of what `beliefbox select` writes.\n"
_BLOCK = re.compile(f"{re.escape(_BEGIN)}.*?{re.escape(_END)}", re.DOTALL)


def output_folders(workspace: Workspace, params: Params) -> list[str]:
    """The folders that are outputs of stages, those of deselected experiments too."""
    stages, paths = read_yaml(template() / "dvc.yaml")["stages"], []
    for stage, jobs in derive_plan(params).items():
        for output in (*stages[stage]["do"]["outs"], *stages[stage]["do"].get("plots", ())):
            form = output_path(output).replace("${item.", "{")
            paths += [form.format(**item) for item in jobs.values()]
    if workspace.deselected.is_file():
        paths += [each["path"] for each in read_yaml(workspace.deselected)["outs"]]
    return [path for path in dict.fromkeys(paths) if "." not in path]


def write_dvc_ignore(workspace: Workspace, params: Params) -> None:
    write_whole(workspace.root / ".dvcignore", _updated(workspace, params))


def is_dvc_ignore_current(workspace: Workspace, params: Params) -> bool:
    return _stored(workspace) == _updated(workspace, params)


def users_files(workspace: Workspace, params: Params) -> list[Path]:
    """Those in the stages' folders."""
    folders = output_folders(workspace, params)
    hidden = GitIgnoreSpec.from_lines(_patterns(folders, params))
    return [
        path
        for folder in folders
        for path in files_under(workspace.root / folder)
        if hidden.match_file(path.relative_to(workspace.root)) and not path.name.endswith(PARTIAL)
    ]


def _stored(workspace: Workspace) -> str:
    path = workspace.root / ".dvcignore"
    return path.read_text(encoding="utf-8") if path.is_file() else ""


def _updated(workspace: Workspace, params: Params) -> str:
    folders = output_folders(workspace, params)
    block = _BEGIN + "".join(f"{line}\n" for line in _patterns(folders, params)) + _END
    text, found = _BLOCK.subn(lambda _: block, _stored(workspace))
    return text if found else f"{text.rstrip()}\n\n{block}"


def _patterns(folders: list[str], params: Params) -> list[str]:
    """Every file in those folders, and then the exceptions for Beliefbox's own."""
    sources = json.loads((template() / "data" / "sources.json").read_bytes())
    own: list[str] = []
    for folder in folders:
        match folder.split("/"):
            case ["data", "raw", source]:
                own += [f"{folder}/{name}" for name in ("SHA256SUMS", *sources[source]["files"])]
            case ["results", name, "curves"] if name in params.experiments:
                own += [f"{folder}/{entry}.csv" for entry in params.experiments[name].scored]
            case ["suites", name, "results"] if name in params.suites:
                own += [f"{folder}/*/curves/{entry}.csv" for entry in params.suites[name].entries]
    homes = ["", "suites/*/"] if any(each.startswith("suites/") for each in folders) else [""]
    own += [home + pattern for home in homes for pattern in OWN]
    return [
        *(line for folder in folders for line in (f"/{folder}/**", f"!/{folder}/**/")),
        *(f"!/{pattern}" for pattern in own),
        *(f"/{home}{pattern}" for home in homes for pattern in NOT_OWN),
    ]
