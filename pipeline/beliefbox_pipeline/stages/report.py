"""The report of the selected experiments and suites, as a page and in the terminal."""

from beliefbox_pipeline.jobs.link import Link
from beliefbox_pipeline.report.overview import overview_table
from beliefbox_pipeline.report.page import render_page
from beliefbox_pipeline.report.printout import print_answer, print_section, print_table
from beliefbox_pipeline.report.section import (
    ExperimentSection,
    Section,
    experiment_section,
    suite_section,
    table_files,
)
from beliefbox_pipeline.report.tabular import Table
from beliefbox_pipeline.stored.results import read_suite_metrics
from beliefbox_pipeline.study.params import Params
from beliefbox_pipeline.study.params_file import read_params
from beliefbox_pipeline.study.report_files import write_report_files
from beliefbox_pipeline.study.workspace import Workspace
from beliefbox_pipeline.terminal import say


def report(workspace: Workspace) -> None:
    params = read_params(workspace.params)
    sections = [_section(workspace, params, name) for name in dict.fromkeys(params.selected)]
    overview = overview_table(sections) if len(sections) > 1 else None
    with workspace.only_one("report"):
        _write_files(workspace, sections, overview)
    if (link := Link.find(workspace)) and link.is_up:
        link.ask("deliver")
    for section in sections:
        print_section(section)
    if overview:
        say("\nSummary")
        print_table(overview)
    say(f"\nReport:     {workspace.report}\nEvery run:  beliefbox ui")
    for section in sections:
        if isinstance(section, ExperimentSection):
            print_answer(section, workspace.root)


def _section(workspace: Workspace, params: Params, name: str) -> Section:
    if suite := params.selected_suites.get(name):
        return suite_section(name, suite.about, read_suite_metrics(workspace, name))
    return experiment_section(workspace, name, params.experiments[name])


def _write_files(workspace: Workspace, sections: list[Section], overview: Table | None) -> None:
    files = {f"{s.name}/{name}": content for s in sections for name, content in s.files.items()}
    files |= table_files("summary", overview) if overview else {}
    write_report_files(workspace, render_page(sections, overview), files)
