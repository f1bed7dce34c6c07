"""A section's first screen, for the terminal."""

from beliefbox_pipeline.report import conclusions, suite_conclusions
from beliefbox_pipeline.report.section import ExperimentSection, Section
from beliefbox_pipeline.report.tabular import Table
from beliefbox_pipeline.report.words import how_to_read
from beliefbox_pipeline.terminal import say, show_table, warn


def print_section(section: Section) -> None:
    say(f"\n{section.name}")
    if isinstance(section, ExperimentSection):
        _print_experiment(section)
    else:
        _print_suite(section)


def print_table(table: Table) -> None:
    show_table(table.headings, table.rows)
    for footnote in table.footnotes:
        say(footnote)


def _print_experiment(section: ExperimentSection) -> None:
    results = section.results
    print_table(section.tables["methods"])
    lines = [
        how_to_read(section.metrics["metric"]) if results.tested else "Lower is better.",
        "",
        *conclusions.why_the_pick(results),
        *conclusions.about_the_model(results),
        *conclusions.against_baselines(results),
        *conclusions.against_methods(results),
        *(f"Next: {step}" for step in section.next_steps),
    ]
    say("\n".join(lines))
    for warning in results.details["warnings"]:
        warn(warning)


def _print_suite(section: Section) -> None:
    metrics, has_claims = section.metrics, suite_conclusions.bears_on_claims(section.metrics)
    for name in ["training", "ratios"] + ["claims"] * has_claims:
        print_table(section.tables[name])
        say("")
    say(suite_conclusions.how_to_read_ratios(metrics))
    say("\n".join(suite_conclusions.against_the_reference(metrics)))
