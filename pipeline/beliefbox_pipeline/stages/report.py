"""The report of the selected experiments, as a page and in the terminal."""

import shutil

from beliefbox.core.files import write_whole
from beliefbox_pipeline.jobs.link import Link
from beliefbox_pipeline.report.page import render_page
from beliefbox_pipeline.report.section import section_of
from beliefbox_pipeline.report.summary import conclusions, model_path
from beliefbox_pipeline.study.params_file import read_params
from beliefbox_pipeline.study.workspace import Workspace
from beliefbox_pipeline.terminal import say, show_table, warn


def report(workspace: Workspace) -> None:
    params = read_params(workspace.params)
    sections = {
        name: section_of(workspace, name, each)
        for name, each in params.selected_experiments.items()
    }
    with workspace.only_one("report"):
        for name in params.experiments:
            shutil.rmtree(workspace.report.with_name(name), ignore_errors=True)
        for name, section in sections.items():
            for file, content in section.files.items():
                write_whole(workspace.report.with_name(name) / file, content)
        write_whole(workspace.report, render_page(list(sections.values())))
    if (link := Link.find(workspace)) and link.is_up:
        link.ask("deliver")
    for name, section in sections.items():
        say(f"\n{name}")
        show_table(section.tables["methods"].headings, section.tables["methods"].rows)
        say("\n".join(conclusions(section.results)))
        for warning in section.results.details["warnings"]:
            warn(warning)
    say(f"\nReport:     {workspace.report}\nEvery run:  beliefbox ui")
    for section in sections.values():
        say(f"Best model: {workspace.root / model_path(section.results)}")
