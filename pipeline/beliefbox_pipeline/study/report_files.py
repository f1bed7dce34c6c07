"""The files of report/. The folder is no DVC output, since users keep their own files there."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from beliefbox.core.digests import file_digest
from beliefbox.core.errors import BeliefboxError
from beliefbox.core.files import write_whole
from beliefbox_pipeline.study.workspace import Workspace

_TITLE = b"<title>Beliefbox report</title>"
_LINK = re.compile(rb'<a href="((?:[\w-]+/)?[\w-]+\.\w+)" download')
# A page of format version 1 links to none of its files.
_OF_VERSION_1 = re.compile(
    r"[\w-]+/((methods|differences|claims|classes|times|delta-path|label-curve)\.(csv|tex)"
    r"|(learning-curves|confusions|precision-recall|filters|samples|delta-path|label-curve)\.svg)"
)


def own_report_files(workspace: Workspace) -> set[Path]:
    """The page and what it links to, and what was last written, if DVC has restored another."""
    names: list[str] = []
    with suppress(FileNotFoundError, ValueError):
        names += json.loads(workspace.report_list.read_bytes())
    if workspace.report.is_file() and _TITLE in (page := workspace.report.read_bytes()):
        names += [workspace.report.name, *(unquote(each) for each in _LINK.findall(page))]
        if b" download" not in page:
            found = (
                f"{each.parent.name}/{each.name}" for each in workspace.report.parent.glob("*/*")
            )
            names += filter(_OF_VERSION_1.fullmatch, found)
    return {workspace.report.parent / name for name in names}


def write_report_files(workspace: Workspace, page: str, files: Mapping[str, str | bytes]) -> None:
    folder, own = workspace.report.parent, own_report_files(workspace)
    paths = {folder / name: content for name, content in files.items()}
    refuse_to_overwrite([p for p in (workspace.report, *paths) if p.exists() and p not in own])
    for path in own - {workspace.report, *paths}:
        path.unlink(missing_ok=True)
        with suppress(OSError):
            path.parent.rmdir()
    write_whole(workspace.report, page)  # first, so that after a kill it names the others
    for path, content in paths.items():
        write_whole(path, content)
    # DVC compares this with dvc.lock, and so sees when these files are another commit's.
    digests = {name: file_digest(folder / name) for name in files}
    write_whole(workspace.report_list, json.dumps(digests, indent=1))


def refuse_to_overwrite(paths: list[Path]) -> None:
    if paths:
        more = f", and so with {len(paths) - 1} more files" * (len(paths) > 1)
        raise BeliefboxError(
            f"{paths[0]}: Beliefbox did not write this file, and would overwrite it{more}. "
            "Move or rename it"
        )
