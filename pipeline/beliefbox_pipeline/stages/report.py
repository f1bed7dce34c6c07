"""The report of the selected experiments and suites, as a page and in the terminal."""

from beliefbox_pipeline.report.conclusions import BEATEN
from beliefbox_pipeline.report.experiment import experiment_section
from beliefbox_pipeline.report.page import Section, Table, linked_files, render_page, summary_table
from beliefbox_pipeline.report.suite import suite_section
from beliefbox_pipeline.stored.results import read_suite_metrics
from beliefbox_pipeline.terminal import say, show_table, warn
from beliefbox_pipeline.workspace.own_files import write_report_files
from beliefbox_pipeline.workspace.params import Params
from beliefbox_pipeline.workspace.params_file import read_params
from beliefbox_pipeline.workspace.paths import Workspace

_LINES_PRINTED = 30


def report(workspace: Workspace) -> None:
    """Write report/index.html and print the results."""
    params = read_params(workspace.params)
    sections = [_section(workspace, params, name) for name in dict.fromkeys(params.selected)]
    summary = summary_table(sections)
    with workspace.only_one("report"):
        page, files = render_page(sections, summary), linked_files(sections, summary)
        write_report_files(workspace, page, files)
    for section in sections:
        _print_section(section)
    if summary:
        say("\nSummary")
        _print_table(summary)
    say(f"\nReport:     {workspace.report}\nEvery run:  beliefbox ui")
    for section in (section for section in sections if section.model):
        beaten = [caution for caution in section.cautions if caution.kind == BEATEN]
        label = "Model:"
        if section.selected:
            say(f"\nSelected:   {section.selected}")
            label = "Best DBN:" if beaten else "Best model:"
        say(f"{label:11} {workspace.root / str(section.model)}")
        for caution in beaten:
            say(str(caution))


def _section(workspace: Workspace, params: Params, name: str) -> Section:
    if suite := params.selected_suites.get(name):
        return suite_section(name, suite, read_suite_metrics(workspace, name))
    return experiment_section(workspace, name, params.experiments[name])


def _print_section(section: Section) -> None:
    say(f"\n{section.name}\n{section.subject}")
    for name in (name for name in section.printed if name in section.tables):
        say("")
        _print_table(section.tables[name])
    for line in dict.fromkeys([section.how_to_read, "", *section.explanation, *section.standings]):
        say(line)
    for caution in section.cautions:
        if caution.kind != BEATEN:
            warn(str(caution))
    for step in section.next_steps:
        say(f"Next: {step}")


def _print_table(table: Table) -> None:
    show_table(list(table.shown.columns), table.rows[:_LINES_PRINTED])
    if len(table.rows) > _LINES_PRINTED:
        say(f"… and {len(table.rows) - _LINES_PRINTED:,} more in the report.")
    for footnote in table.footnotes:
        say(footnote)
