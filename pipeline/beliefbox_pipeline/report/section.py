"""An experiment's part of the report: its tables and figures, by the names of their files."""

import statistics
from contextlib import suppress
from dataclasses import dataclass

import matplotlib as mpl

from beliefbox_pipeline.report import figures, summary
from beliefbox_pipeline.report.drawing import STYLE
from beliefbox_pipeline.report.judgement import judgement_tables
from beliefbox_pipeline.report.series_figures import series_figures
from beliefbox_pipeline.report.tabular import Table
from beliefbox_pipeline.report.words import title_of
from beliefbox_pipeline.stored.results import Results, read_results
from beliefbox_pipeline.study.params import Experiment
from beliefbox_pipeline.study.workspace import Workspace


@dataclass(frozen=True)
class Section:
    results: Results
    experiment: Experiment
    tables: dict[str, Table]
    figures: dict[str, bytes]

    @property
    def files(self) -> dict[str, str | bytes]:
        files: dict[str, str | bytes] = {f"{name}.svg": svg for name, svg in self.figures.items()}
        for name, table in self.tables.items():
            files |= {f"{name}.csv": table.as_csv(), f"{name}.tex": table.as_latex()}
        return files


def section_of(workspace: Workspace, name: str, experiment: Experiment) -> Section:
    results = read_results(workspace, name)
    tables = {
        "methods": summary.method_table(results, experiment.paper),
        "classes": summary.class_table(results),
        **summary.insight_tables(results),
        **judgement_tables(results.metrics, experiment.paper),
    }
    if experiment.show_times:
        tables["times"] = _times(workspace, results)
    with mpl.rc_context(STYLE):
        drawn = {"learning-curves": figures.learning_curves(results)}
        for kind in ("filters", "samples"):
            if (results.folder / "details" / f"{kind}.npy").is_file():
                drawn[kind] = figures.pictures(results, kind)
        if "probabilities" in results.details:
            drawn["reliability"] = figures.reliability(results)
        if results.tested:
            drawn["precision-recall"] = figures.precision_recall(results)
            drawn["confusions"] = figures.confusions(results)
        drawn |= series_figures(results.metrics)
    return Section(results, experiment, tables, drawn)


def _times(workspace: Workspace, results: Results) -> Table:
    rows = []
    for method, keys in results.details["keys"].items():
        seconds = []
        for key in keys:
            with suppress(FileNotFoundError, ValueError):  # it was trained in another workspace
                seconds.append(float(workspace.timing(key).read_text()))
        if keys:
            rows.append([title_of(method), f"{statistics.mean(seconds):,.1f}" if seconds else "–"])
    return Table(["Method", "Seconds a seed"], rows)
