"""The report's section on an experiment: one that predicts a class, a number, or every column."""

from collections.abc import Iterator
from pathlib import PurePath

import numpy as np
import pandas as pd

from beliefbox.methods import PRETRAINED
from beliefbox.study.entries import Repeat
from beliefbox_pipeline.report import conclusions, figures, tables
from beliefbox_pipeline.report.claims import claims_of
from beliefbox_pipeline.report.page import Caution, Figure, Section, Table, view
from beliefbox_pipeline.report.pictures import picture_figures
from beliefbox_pipeline.report.words import Names, command, how_to_read, listed, marked
from beliefbox_pipeline.stored.results import Results, read_results
from beliefbox_pipeline.workspace.data_settings import DataSettings
from beliefbox_pipeline.workspace.params import Experiment
from beliefbox_pipeline.workspace.paths import Workspace

_COLUMNS_DRAWN = 40


def experiment_section(workspace: Workspace, name: str, experiment: Experiment) -> Section:
    results, data = read_results(workspace, name), experiment.data
    if not experiment.methods:
        return _columns_section(results, experiment)
    names, metric, model = Names(results.metrics), results.metric, results.model_path
    cautions = conclusions.cautions_of(results, experiment)
    beaten = [caution.problem for caution in cautions if caution.kind == conclusions.BEATEN]
    entry = results.entries[results.selected]
    score, margin = entry[results.score_name], entry.get("test_margin")
    score_text = metric.text(score, margin)
    low, high = (None, None) if margin is None else metric.ends(score, margin)
    title, baselines = names.name(results.selected), conclusions.against_baselines(results)
    kept_start = results.scores["seeds_that_kept_start"][results.selected]
    commands = [command("score", model)]
    if data.file:
        file = _file_arguments(data)
        commands = [command("predict", model, *file, "--output", "predictions.csv")]
    if results.details.get("handover") and (results.folder / "details" / "drawn.npy").is_file():
        given = f"label={results.details['classes'][0]}"
        commands.append(command("sample", model, "--given", given, "--output", "sheet.png"))
    predicted = f"the column {data.predicted!r}" if data.predicted else "the class"
    return Section(
        name,
        subject=f"Predicting {predicted} in {_source_of(data)}.",
        setup=_setup(results, experiment),
        title="The best DBN" if beaten else "The model to use",
        headline=f"{title}: {metric.title} {score_text}",
        summary={
            "Method": marked(title, kept_start),
            "Score": f"{metric.title} {score_text}",
            "Findings": " ".join(beaten + baselines) or "No baseline was tested.",
            "method": results.selected,
            "measure": results.score_name,
            "score": score,
            "low": low,
            "high": high,
        },
        blocks=list(_blocks(workspace, results, experiment)),
        lead=_lead(results),
        model=model,
        selected=f"{title} for {name}, with a {metric.title} of {score_text}",
        commands=commands,
        explanation=conclusions.why_selected(results) + conclusions.about_the_model(results),
        standings=[
            *conclusions.about_the_misses(results, str(data.target)),
            *baselines,
            *conclusions.against_methods(results),
            *conclusions.about_the_probabilities(results),
        ],
        cautions=cautions,
        next_steps=conclusions.next_steps(results, experiment),
        printed=["methods"],
        how_to_read=how_to_read(metric) if results.tested else "",
        entries=[(names.name(key), names.colour(key), names.about(key)) for key in results.entries],
    )


def _setup(results: Results, experiment: Experiment) -> str:
    details, lines = results.details, [experiment.about]
    layers, seeds = "-".join(map(str, details["sizes"][1:-1])), details["seeds"]
    unless = ", unless an entry has its own" if _has_named_entries(experiment) else ""
    lines.append(f"The hidden layers have {layers} units{unless}.")
    if len(seeds) > 1:
        lines.append(f"Scores are means over the seeds {', '.join(map(str, seeds))}.")
    if folds := results.metrics.get("folds"):
        lines.append(f"The test rows are those of {folds} folds together.")
    elif experiment.data.test_file:
        lines.append(f"The test rows are those of {experiment.data.test_file}.")
    if details["unlabelled_rows"]:
        lines.append(f"Pretraining also has {details['unlabelled_rows']:,} unlabelled rows.")
    return " ".join(filter(None, lines))


def _has_named_entries(experiment: Experiment) -> bool:
    return any(
        entry.method or entry.layers or entry.pretrain for entry in experiment.methods.values()
    )


def _lead(results: Results) -> Figure | None:
    if results.against_selected.empty:
        return None
    note = "A hollow dot is tied with the selected method. Each line is a 95% interval."
    svg = figures.against_the_selected(results)
    return Figure("against-the-pick", "Against the selected method", svg, note)


def _blocks(
    workspace: Workspace, results: Results, experiment: Experiment
) -> Iterator[Table | Figure]:
    """What a user decides by comes first, and how the training went comes last."""
    yield tables.method_table(results, experiment.paper)
    if results.tested and not results.against(results.reference).empty:
        yield tables.difference_table(results, experiment.paper)
    is_current = set(results.metrics["methods"]) <= set(experiment.methods)
    if is_current and _has_named_entries(experiment):
        yield tables.entry_table(experiment, Names(results.metrics))
    yield from claims_of(results, bool(experiment.paper))
    yield from _of_series(results)
    yield from picture_figures(results)
    if experiment.data.target:
        yield from _of_a_number(results, experiment.data.target)
    else:
        yield from _of_classes(results)
    yield from tables.insight_tables(results)
    note = (
        "Means over the runs, of which one that stopped early stays at its last value. Each run "
        "keeps its best epoch, unless it has `keep: last` or `data.refit`."
    )
    yield Figure("learning-curves", "Learning curves", figures.learning_curves(results), note)
    if experiment.show_times:
        yield from tables.time_table(workspace, results, experiment.threads)


def _of_series(results: Results) -> Iterator[Table | Figure]:
    names = Names(results.metrics)
    if path := results.metrics.get("delta_path"):
        note = (
            f"{names.name(path['method'])} from a frozen DBN to no box. The grey line is the "
            "experiment’s own δ. The likelihood is the first RBM’s, in nats a validation row, and "
            "higher is better. Its 95% interval is that of its estimate, and each dash is a seed."
        )
        yield Figure("delta-path", "Delta path", figures.delta_path(results), note)
        yield tables.delta_table(results)
    if "label_curve" in results.metrics:
        note = "Each seed draws its own labels, and every training row serves as unlabelled data."
        yield Figure("label-curve", "Label curve", figures.label_curve(results), note)
        yield tables.label_table(results)


def _of_a_number(results: Results, target: str) -> Iterator[Table | Figure]:
    if "misses" in results.details:
        yield tables.band_table(results, target)
    if "predicted" in results.details:
        note = "The predictions for up to 500 test rows. A perfect one lies on the line."
        svg = figures.predicted_against_true(results, target)
        yield Figure("predicted", "Predicted and true values", svg, note)


def _of_classes(results: Results) -> Iterator[Table | Figure]:
    seeds = results.details["seeds"]
    confusions = [results.confusion_of(results.selected, Repeat(seed)) for seed in seeds]
    yield tables.class_table(results, [counts for counts in confusions if counts is not None])
    if confusions[0] is None:
        return
    note = "The selected method’s test rows" + (f" with seed {seeds[0]}" if len(seeds) > 1 else "")
    note += ". Bold counts are right, and a mistake is shaded by its share of the true class."
    if len(confusions[0]) > figures.MOST_CONFUSED:
        note += f" Only the {figures.MOST_CONFUSED} classes with the commonest mistakes are shown."
    yield Figure("confusions", "Confusions", figures.confusions(confusions[0]), note)
    note = "Each class against the rest, with its number of test rows."
    if len(confusions[0]) > figures.MOST_CURVES:
        note += f" Only the {figures.MOST_CURVES} rarest classes are shown."
    yield Figure("precision-recall", "Precision–recall", figures.precision_recall(results), note)
    if "probabilities" in results.details:
        note = (
            "The selected method’s test rows in ten bins of probability, with 95% intervals. Well "
            "calibrated probabilities lie on the diagonal."
        )
        yield Figure("reliability", "Reliability", figures.reliability(results), note)


def _source_of(data: DataSettings) -> str:
    """The file or the data set, for a sentence."""
    if not data.file:
        return f"the data set {data.source}"
    sheet = f", sheet {data.sheet!r}" if data.sheet else ""
    return PurePath(data.file).name + sheet


def _file_arguments(data: DataSettings) -> list[str]:
    """The words that name a study's own file to a command that reads a table."""
    file = data.test_file or str(data.file)
    words = [f"./{file}" if file.startswith("-") else file]
    if not data.test_file:
        words += ["--sheet", data.sheet] if data.sheet else []
        words += ["--skip-rows", ",".join(map(str, data.skip_rows))] if data.skip_rows else []
        words += [] if data.skip_footer is None else ["--skip-footer", str(data.skip_footer)]
    return words


def _columns_section(results: Results, experiment: Experiment) -> Section:
    """Of a study without labels."""
    model, score = results.model_path, results.entries[PRETRAINED][results.score_name]
    commands = [command("sample", model, "--rows", "100", "--output", "drawn.csv")]
    if experiment.data.file:
        file = _file_arguments(experiment.data)
        commands.insert(0, command("impute", model, *file, "--output", "filled.csv"))
        commands.insert(1, command("predict", model, *file, "--output", "suspect.csv"))
    section = Section(
        results.name,
        subject=f"Predicting each column of {_source_of(experiment.data)} from the others.",
        setup=experiment.about,
        title="The model",
        headline=f"A filled cell has {score:.0%} of the median's or mode's error.",
        summary={
            "Method": "A model of the columns",
            "Score": f"{results.metric.title} {results.metric.text(score)}",
            "method": PRETRAINED,
            "measure": results.score_name,
            "score": score,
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
    data = columns[["relative_error", "low", "high", "error", "baseline_error", "kind", "rows"]]
    is_number = data["kind"] == "number"
    forms = np.where(is_number, "{:,.4g}", "{:.1%}")
    shown = {
        "Column": data.index,
        "Relative error": "{relative_error:.0%} ({low:.0%} to {high:.0%})",
        "Error": list(map(str.format, forms, data["error"])),
        "Median's or mode's": list(map(str.format, forms, data["baseline_error"])),
        "Error measured as": np.where(is_number, "mean distance", "share wrong"),
        "Test cells": "{rows:,}",
    }
    note = (
        "Each cell of each test row was hidden in turn, and predicted from the rest of its row. "
        "The intervals are 95%. A column whose test cells all hold its usual value is left out."
    )
    frames = view(data, shown), data.reset_index(names="column")
    section.blocks = [Table("columns", "Columns", *frames, note, words=["Error measured as"])]
    note = "The best columns come first, with 95% intervals. A hollow dot’s interval holds 100%."
    svg = figures.column_errors(columns.head(_COLUMNS_DRAWN))
    section.lead = Figure("columns", "How well each column is predicted", svg, note)
    finding = "The other columns clearly help to fill every column that varies."
    if weak := list(map(repr, columns.index[columns["high"] >= 1])):
        finding = f"The other columns do not clearly help to fill {listed(weak, 6)}."
        remedy = "Treat a filled cell there as a guess, or add columns that bear on it."
        section.cautions = [Caution("weak columns", finding, remedy)]
    else:
        section.explanation.append(finding)
    section.summary["Findings"] = finding
