"""The report's section on a study without labels."""

import matplotlib as mpl

from beliefbox.methods import PRETRAINED
from beliefbox_pipeline.report import conclusions
from beliefbox_pipeline.report.drawing import COLOURS, STYLE, Estimate, as_svg, interval_plot
from beliefbox_pipeline.report.tabular import Row, Table
from beliefbox_pipeline.report.words import listed, shortened
from beliefbox_pipeline.stored.result_types import ColumnScores
from beliefbox_pipeline.stored.results import read_results
from beliefbox_pipeline.study.params import Experiment
from beliefbox_pipeline.study.workspace import Workspace

_MOST_DRAWN, _LONGEST_NAME = 40, 24


class ColumnsSection:
    def __init__(self, workspace: Workspace, name: str, experiment: Experiment) -> None:
        self.name, self.about = name, experiment.about
        results = read_results(workspace, name)
        self.metrics, self.model_path = results.metrics, conclusions.model_path(results)
        self.score = results.entries[PRETRAINED]["test_relative_error"]
        self.headline = f"A filled cell has {self.score:.0%} of the median's or mode's error."
        columns = dict(
            sorted(self.metrics["columns"].items(), key=lambda e: e[1]["relative_error"])
        )
        weak = [repr(k) for k, v in columns.items() if v["relative_error"] + v["margin"] >= 1]
        self.finding = (
            f"The other columns do not clearly help to fill {listed(weak, 6)}."
            if weak
            else "The other columns clearly help to fill every column that varies."
        )
        rows = [_row(*each) for each in columns.items()]
        self.tables = {"columns": Table.of_rows(rows, ("Error measured as",))} if rows else {}
        self.figures = {"columns": _figure(columns)} if rows else {}

    def summary_row(self) -> Row:
        row = Row({"Study": self.name}, {"study": self.name, "measure": "test_relative_error"})
        row.add("Method", "A model of the columns", method=PRETRAINED)
        row.add("Score", f"test relative error {self.score:.2%}", score=self.score)
        row.add("Findings", self.finding, model=self.model_path)
        return row


def _row(name: str, scores: ColumnScores) -> Row:
    row, is_number = Row({"Column": name}, {"column": name}), scores["kind"] == "number"
    form, ratio, margin = ",.4g" if is_number else ".1%", scores["relative_error"], scores["margin"]
    row.add("Relative error", f"{ratio:.0%} ± {100 * margin:.0f}", relative_error=ratio)
    row.record.update(low=ratio - margin, high=ratio + margin)
    row.add("Error", f"{scores['error']:{form}}", error=scores["error"])
    baseline = scores["baseline_error"]
    row.add("Median's or mode's", f"{baseline:{form}}", baseline_error=baseline)
    row.add(
        "Error measured as", "mean distance" if is_number else "share wrong", kind=scores["kind"]
    )
    row.add("Test cells", f"{scores['rows']:,}", rows=scores["rows"])
    return row


@mpl.rc_context(STYLE)
def _figure(columns: dict[str, ColumnScores]) -> bytes:
    estimates = []
    for name, each in list(columns.items())[:_MOST_DRAWN]:
        value, margin = 100 * each["relative_error"], 100 * each["margin"]
        ends = (max(value - margin, 0), value + margin)
        estimates.append(Estimate(shortened(name, _LONGEST_NAME), COLOURS[0], value, *ends))
    label = "Error, as a percentage of the median’s or mode’s.\nLeft is better"
    return as_svg(interval_plot(estimates, 100, label)[0])
