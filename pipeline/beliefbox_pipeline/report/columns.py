"""The report's section on a study without labels."""

import pandas as pd

from beliefbox.methods import PRETRAINED
from beliefbox_pipeline.report import figures
from beliefbox_pipeline.report.section import (
    Caution,
    Figure,
    Section,
    Table,
    command,
    file_arguments,
    source_of,
)
from beliefbox_pipeline.report.words import listed
from beliefbox_pipeline.stored.results import read_results
from beliefbox_pipeline.workspace.params import Experiment
from beliefbox_pipeline.workspace.paths import Workspace

_MOST_DRAWN = 40


def columns_section(workspace: Workspace, name: str, experiment: Experiment) -> Section:
    results = read_results(workspace, name)
    model, score = results.model_path, results.entries[PRETRAINED][results.score_name]
    commands = [command("sample", model, "--rows", "100", "--output", "drawn.csv")]
    if experiment.data.file:
        file = file_arguments(experiment.data)
        commands.insert(0, command("impute", model, *file, "--output", "filled.csv"))
        commands.insert(1, command("predict", model, *file, "--output", "suspect.csv"))
    section = Section(
        name,
        subject=f"Predicting each column of {source_of(experiment.data)} from the others.",
        setup=experiment.about,
        title="The model",
        headline=f"A filled cell has {score:.0%} of the median's or mode's error.",
        summary={
            "Method": "A model of the columns",
            "Score": f"{results.metric.title} {results.metric.text(score)}",
            "method": PRETRAINED,
            "measure": results.score_name,
            "score": score,
            "model": model,
        },
        blocks=[],
        model=model,
        commands=commands,
        explanation=[
            f"The score is the columns' mean, on {results.metrics['test_rows']:,} test rows.",
            "The model fills missing cells, finds suspect ones, and draws new rows.",
        ],
        printed=["columns"],
    )
    if results.metrics["columns"]:
        _add_columns(section, pd.DataFrame.from_dict(results.metrics["columns"], orient="index"))
    return section


def _add_columns(section: Section, columns: pd.DataFrame) -> None:
    columns = columns.sort_values("relative_error", kind="stable")
    ratios, margins = columns["relative_error"], columns["margin"]
    columns = columns.assign(low=(ratios - margins).clip(lower=0), high=ratios + margins)
    forms = ["{:,.4g}" if kind == "number" else "{:.1%}" for kind in columns["kind"]]
    shown = {
        "Column": columns.index,
        "Relative error": list(
            map("{:.0%} ({:.0%} to {:.0%})".format, ratios, columns["low"], columns["high"])
        ),
        "Error": list(map(str.format, forms, columns["error"])),
        "Median's or mode's": list(map(str.format, forms, columns["baseline_error"])),
        "Error measured as": [
            "mean distance" if k == "number" else "share wrong" for k in columns["kind"]
        ],
        "Test cells": columns["rows"].map("{:,}".format),
    }
    data = columns[["relative_error", "low", "high", "error", "baseline_error", "kind", "rows"]]
    note = (
        "Each cell of each test row was hidden in turn, and predicted from the rest of its row. "
        "The intervals are 95%. A column whose test cells all hold its usual value is left out."
    )
    frames = pd.DataFrame(shown), data.reset_index(names="column")
    section.blocks = [Table("columns", "Columns", *frames, note, words=["Error measured as"])]
    note = "The best columns come first, with 95% intervals. A hollow dot’s interval holds 100%."
    svg = figures.column_errors(columns.head(_MOST_DRAWN))
    section.lead = Figure("columns", "How well each column is predicted", svg, note)
    finding = "The other columns clearly help to fill every column that varies."
    if weak := list(map(repr, columns.index[columns["high"] >= 1])):
        finding = f"The other columns do not clearly help to fill {listed(weak, 6)}."
        remedy = "Treat a filled cell there as a guess, or add columns that bear on it."
        section.cautions = [Caution("weak columns", finding, remedy)]
    else:
        section.explanation.append(finding)
    section.summary["Findings"] = finding
