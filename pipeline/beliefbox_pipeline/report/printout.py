"""A section's first screen, for the terminal."""

from pathlib import Path

from beliefbox_pipeline.report import conclusions, suite_conclusions
from beliefbox_pipeline.report.judgement import scored_name
from beliefbox_pipeline.report.section import ExperimentSection, Section
from beliefbox_pipeline.report.tabular import Table
from beliefbox_pipeline.report.trust import about_the_probabilities
from beliefbox_pipeline.report.words import how_to_read, spelt_out
from beliefbox_pipeline.terminal import say, show_table, warn


def print_section(section: Section) -> None:
    say(f"\n{section.name}")
    if isinstance(section, ExperimentSection):
        _print_experiment(section)
    else:
        _print_suite(section)


def print_answer(section: ExperimentSection, root: Path) -> None:
    """The run's last lines."""
    results, name = section.results, spelt_out(scored_name(section.metrics))
    pick, score = section.roster.name(results.best[0]), conclusions.pick_score(results)
    say(f"\nSelected:   {pick} for {section.name}, with a {name} of {score}")
    beaten = conclusions.beaten_by(results)
    say(f"{'Best DBN:  ' if beaten else 'Best model:'} {root / conclusions.model_path(results)}")
    for line in beaten:
        say(line)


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
        *about_the_probabilities(results, section.experiment.calibrate),
    ]
    say("\n".join(lines))
    for warning in section.warnings:
        warn(warning)
    for step in section.next_steps:
        say(f"Next: {step}")


def _print_suite(section: Section) -> None:
    metrics, has_claims = section.metrics, suite_conclusions.bears_on_claims(section.metrics)
    for name in ["training", "ratios"] + ["claims"] * has_claims:
        print_table(section.tables[name])
        say("")
    say(suite_conclusions.how_to_read_ratios(metrics))
    say("\n".join(suite_conclusions.against_the_reference(metrics)))
