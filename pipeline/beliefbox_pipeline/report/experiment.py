"""The report's section on an experiment that predicts a class or a number."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from beliefbox.core.data import Array
from beliefbox.core.metrics import METRICS
from beliefbox.study.entries import Repeat
from beliefbox_pipeline.report import advice, figures, findings
from beliefbox_pipeline.report.claims import claims_of
from beliefbox_pipeline.report.method_tables import (
    as_texts,
    difference_table,
    entry_table,
    method_table,
    series_blocks,
)
from beliefbox_pipeline.report.pictures import picture_figures
from beliefbox_pipeline.report.section import (
    Figure,
    Section,
    Table,
    command,
    file_arguments,
    source_of,
)
from beliefbox_pipeline.report.words import Names, how_to_read, marked
from beliefbox_pipeline.stored.results import Results, read_results
from beliefbox_pipeline.workspace.params import Experiment
from beliefbox_pipeline.workspace.paths import Workspace


def experiment_section(workspace: Workspace, name: str, experiment: Experiment) -> Section:
    results, data = read_results(workspace, name), experiment.data
    names, metric, model = Names(results.metrics), results.metric, results.model_path
    cautions = advice.cautions_of(results, experiment)
    beaten = [caution.problem for caution in cautions if caution.kind == advice.BEATEN]
    entry = results.entries[results.selected]
    score, margin = entry[results.score_name], entry.get("test_margin")
    low, high = (None, None) if margin is None else metric.ends(score, margin)
    title, baselines = names.name(results.selected), findings.against_baselines(results)
    kept_start = results.scores["seeds_that_kept_start"][results.selected]
    commands = [command("score", model)]
    if data.file:
        commands = [command("predict", model, *file_arguments(data), "--output", "predictions.csv")]
    if results.details.get("handover") and (results.folder / "details" / "drawn.npy").is_file():
        given = f"label={results.details['classes'][0]}"
        commands.append(command("sample", model, "--given", given, "--output", "sheet.png"))
    predicted = f"the column {data.predicted!r}" if data.predicted else "the class"
    return Section(
        name,
        subject=f"Predicting {predicted} in {source_of(data)}.",
        setup=_setup(results, experiment),
        title="The best DBN" if beaten else "The model to use",
        headline=f"{title}: {metric.title} {metric.text(score, margin)}",
        summary={
            "Method": marked(title, kept_start),
            "Score": f"{metric.title} {metric.text(score, margin)}",
            "Findings": " ".join(beaten + baselines) or "No baseline was tested.",
            "method": results.selected,
            "measure": results.score_name,
            "score": score,
            "low": low,
            "high": high,
            "model": model,
        },
        blocks=list(_blocks(workspace, results, experiment)),
        lead=_lead(results),
        model=model,
        selected=f"{title} for {name}, with a {metric.title} of {metric.text(score, margin)}",
        commands=commands,
        explanation=findings.why_selected(results) + findings.about_the_model(results),
        standings=[
            *findings.about_the_misses(results, str(data.target)),
            *baselines,
            *findings.against_methods(results),
            *findings.about_the_probabilities(results),
        ],
        cautions=cautions,
        next_steps=advice.next_steps(results, experiment),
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
        lines.append(f"Each row is tested in one of {folds} folds.")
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
    yield method_table(results, experiment.paper)
    if results.tested and not results.against(results.reference).empty:
        yield difference_table(results, experiment.paper)
    is_current = set(results.metrics["methods"]) <= set(experiment.methods)
    if is_current and _has_named_entries(experiment):
        yield entry_table(experiment, Names(results.metrics))
    yield from claims_of(results, bool(experiment.paper))
    yield from series_blocks(results)
    yield from picture_figures(results)
    if experiment.data.target:
        yield from _of_a_number(results, experiment.data.target)
    else:
        yield from _of_classes(results)
    yield from insight_tables(results)
    note = "Each run keeps its best epoch, unless it has `keep: last` or `data.refit`."
    yield Figure("learning-curves", "Learning curves", figures.learning_curves(results), note)
    if experiment.show_times:
        yield from time_table(workspace, results, experiment.threads)


def _of_a_number(results: Results, target: str) -> Iterator[Table | Figure]:
    if "misses" in results.details:
        data, number = pd.DataFrame(results.details["misses"]["bands"]), METRICS["mae"].number
        texts = data.map(number)
        shown = {
            f"True {target}": texts["lowest"] + " to " + texts["highest"],
            "Typical miss": texts["typical_miss"],
            "Test rows": data["rows"].map("{:,}".format),
            "Mean true value": texts["mean_target"],
            "Mean prediction": texts["mean_prediction"],
            "Usual width of interval": texts["typical_width"],
        }
        note = (
            "The test rows in order of their true value. The typical miss and the usual width are "
            "medians. Any model predicts its lowest rows too high, and its highest too low."
        )
        yield Table("bands", "Bands of the target", pd.DataFrame(shown), data, note)
    if "predicted" in results.details:
        note = "The predictions for up to 500 test rows. A perfect one lies on the line."
        svg = figures.predicted_against_true(results, target)
        yield Figure("predicted", "Predicted and true values", svg, note)


def _of_classes(results: Results) -> Iterator[Table | Figure]:
    seeds = results.details["seeds"]
    confusions = [results.confusion_of(results.selected, Repeat(seed)) for seed in seeds]
    yield _class_table(results, [counts.to_numpy() for counts in confusions if counts is not None])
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


def _class_table(results: Results, confusions: list[Array]) -> Table:
    details, notes = results.details, []
    data = pd.DataFrame({"class": details["classes"]})
    shown = pd.DataFrame({"Class": details["classes"]})

    def add(title: str, values: Any, form: str) -> None:
        column = data[title.lower().replace(" ", "_")] = pd.Series(values, dtype=float)
        shown[title] = as_texts(column, form.format).fillna("–")

    for side, counts in details["counts"].items():
        add(f"{side.capitalize()} rows", counts, "{:,.0f}")
    if confusions:
        confusion = np.sum(confusions, axis=0)
        for title, axis in (("Recall", 1), ("Precision", 0)):
            add(title, pd.Series(confusion.diagonal()) / confusion.sum(axis=axis), "{:.1%}")
        notes.append("Recall and precision are the selected method’s, on the test rows.")
    if probabilities := details.get("probabilities"):
        add("Mean probability", probabilities["mean"], "{:.1%}")
        add("AUC", probabilities["auc"], "{:.3f}")
        add("Average precision", probabilities["average_precision"], "{:.3f}")
        notes.append("If it is calibrated, a class’s mean probability is its share of the rows.")
    if "folds" in results.metrics:
        notes.append("The training and validation rows are those of the last fold.")
    return Table("classes", "Classes", shown, data, " ".join(notes))


def insight_tables(results: Results) -> Iterator[Table]:
    """The selected method's mistakes, and the columns that it uses."""
    lines, metric = results.lines("wrong_rows"), METRICS[results.metrics["metric"]]
    if len(lines):
        shown = lines.rename(columns=lambda name: name.replace("_", " ").capitalize())
        if "target" in lines:
            title, note = "Largest misses", "Check these rows, as the true value is often mistyped."
            numbers = lines[["target", "prediction"]].astype(float)
            shown[["Target", "Prediction"]] = numbers.map(metric.number)
        else:
            title, note = "Wrong rows", "The most confident mistakes, which are often wrong labels."
            probabilities = lines["probability_of_label"].astype(float)
            shown["Probability of label"] = probabilities.map("{:.2%}".format)
        words = ["Id"] if "target" in lines else ["Id", "Label", "Prediction"]
        yield Table("wrong-rows", title, shown, lines, note, words=words).first_lines()
    lines = results.lines("importance")
    if len(lines):
        data = lines.astype(dict.fromkeys(lines.columns.drop("column"), float))
        texts = [metric.number(rise, "+") for rise in data["rise"]]
        if "high" in data:  # older results have no interval
            texts = list(map(metric.difference_text, data["rise"], data["high"] - data["rise"]))
        title = f"{'Rise' if metric.sign > 0 else 'Fall'} in {metric.title}"
        title += ", points" if metric.scale == 100 else ""
        note = (
            "What the selected method loses when one column is shuffled among the test rows. An "
            "interval that holds zero may be noise. Columns that repeat one another each look less "
            "important than they are."
        )
        shown = pd.DataFrame({"Column": data["column"], title: texts})
        data = data.rename(columns={"rise": f"rise_in_{results.metrics['metric']}"})
        yield Table("importance", "Importance", shown, data, note).first_lines()


def time_table(workspace: Workspace, results: Results, threads: int) -> Iterator[Table]:
    seconds: dict[str, list[float]] = {}
    for entry, keys in results.details["keys"].items():
        for key in keys:
            with suppress(FileNotFoundError, ValueError):  # it was trained in another workspace
                timing = float(workspace.timing(key).read_text())
                seconds.setdefault(entry, []).append(timing)
    if seconds:
        titles = list(map(Names(results.metrics).name, seconds))
        means = pd.Series([np.mean(values) for values in seconds.values()])
        data = pd.DataFrame({"method": list(seconds), "title": titles, "seconds": means})
        shown = pd.DataFrame({"Method": titles, "Seconds a run": means.map("{:,.1f}".format)})
        note = f"A worker’s time for one seed or fold with `threads: {threads}`, without its start."
        yield Table("times", "Times", shown, data, note)
