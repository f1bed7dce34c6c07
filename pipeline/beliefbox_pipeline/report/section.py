"""An experiment's or a suite's part of the report: tables and figures, by their files' names."""

from dataclasses import dataclass

import matplotlib as mpl

from beliefbox_pipeline.report import figures, heat_maps, summary
from beliefbox_pipeline.report.advice import next_steps
from beliefbox_pipeline.report.drawing import STYLE
from beliefbox_pipeline.report.entry_table import entry_table, has_named_entries
from beliefbox_pipeline.report.judgement import judgement_tables
from beliefbox_pipeline.report.latex import as_latex
from beliefbox_pipeline.report.problems import warnings_of
from beliefbox_pipeline.report.roster import Metrics, Roster
from beliefbox_pipeline.report.series_figures import series_figures
from beliefbox_pipeline.report.suite_figures import critical_difference_diagram, forest_plot
from beliefbox_pipeline.report.suite_tables import suite_tables
from beliefbox_pipeline.report.tabular import Table
from beliefbox_pipeline.stored.results import Results, read_results
from beliefbox_pipeline.study.params import Experiment
from beliefbox_pipeline.study.workspace import Workspace


@dataclass(frozen=True)
class Section:
    """A suite needs no more than this."""

    name: str
    about: str
    metrics: Metrics
    tables: dict[str, Table]
    figures: dict[str, bytes]

    @property
    def roster(self) -> Roster:
        return Roster(self.metrics)

    @property
    def files(self) -> dict[str, str | bytes]:
        files: dict[str, str | bytes] = {f"{name}.svg": svg for name, svg in self.figures.items()}
        for name, table in self.tables.items():
            files |= table_files(name, table)
        return files


@dataclass(frozen=True)
class ExperimentSection(Section):
    results: Results
    experiment: Experiment

    @property
    def next_steps(self) -> list[str]:
        return next_steps(self.results, self.experiment)

    @property
    def warnings(self) -> list[str]:
        return warnings_of(self.results, self.experiment)


def table_files(name: str, table: Table) -> dict[str, str]:
    return {f"{name}.csv": table.as_csv(), f"{name}.tex": as_latex(table)}


def experiment_section(
    workspace: Workspace, name: str, experiment: Experiment
) -> ExperimentSection:
    results = read_results(workspace, name)
    tables = {
        "methods": summary.method_table(results, experiment.paper),
        "classes": summary.class_table(results),
        **summary.insight_tables(results),
        **judgement_tables(results.metrics, experiment.paper),
    }
    if has_named_entries(experiment):
        tables["entries"] = entry_table(experiment, Roster(results.metrics))
    if experiment.show_times:
        tables["times"] = summary.time_table(workspace, results)
    with mpl.rc_context(STYLE):
        drawn = {"learning-curves": figures.learning_curves(results)}
        if results.details.get("against_best"):
            drawn["against-the-pick"] = figures.against_the_pick(results)
        for kind in ("filters", "samples"):
            if (results.folder / "details" / f"{kind}.npy").is_file():
                drawn[kind] = heat_maps.pictures(results, kind)
        if "probabilities" in results.details:
            drawn["reliability"] = figures.reliability(results)
        if results.tested:
            drawn["precision-recall"] = figures.precision_recall(results)
            drawn["confusions"] = heat_maps.confusions(results)
        drawn |= series_figures(results.metrics)
    about = experiment.about
    return ExperimentSection(name, about, results.metrics, tables, drawn, results, experiment)


def suite_section(name: str, about: str, metrics: Metrics) -> Section:
    drawn = {
        "forest-plot": forest_plot(metrics),
        "critical-differences": critical_difference_diagram(metrics),
    }
    return Section(name, about, metrics, suite_tables(metrics), drawn)
