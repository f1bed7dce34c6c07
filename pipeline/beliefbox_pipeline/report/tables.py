"""An experiment's tables. Each has a data frame for its CSV file, and a view of that for people."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from beliefbox.core.decision import COVERAGE
from beliefbox.core.metrics import METRICS, metric_of
from beliefbox.study.entries import is_stack
from beliefbox_pipeline.report.claims import PAPER_ERRORS, PAPER_TITLES, flaw_of
from beliefbox_pipeline.report.page import Table, view
from beliefbox_pipeline.report.words import Names, heading, how_to_read, marked
from beliefbox_pipeline.stored.artifacts import STANDARD_ERRORS
from beliefbox_pipeline.stored.results import Results, score_table
from beliefbox_pipeline.workspace.params import Experiment
from beliefbox_pipeline.workspace.paths import Workspace

_OTHER_SCORES = ("error", "cost", "roc_auc", "average_precision", "mae", "coverage")
_DIFFERENCE = ["difference", "margin", "low", "high"]


def _score_texts(results: Results, scores: pd.DataFrame) -> list[str]:
    margins = scores.get("test_margin", [None] * len(scores))
    return list(map(results.metric.text, scores[results.score_name], margins))


def _score_data(results: Results, scores: pd.DataFrame) -> pd.DataFrame:
    data = scores.filter(["seeds_that_kept_start", results.score_name, "test_margin"])
    return data.rename(columns={"test_margin": f"{results.score_name}_margin"})


def _method_data(results: Results, scores: pd.DataFrame) -> pd.DataFrame:
    titles = scores.index.map(Names(results.metrics).name)
    return (
        scores.index.to_frame(name="method").assign(title=titles).join(_score_data(results, scores))
    )


def _difference_texts(results: Results, differences: pd.DataFrame) -> "pd.Series[str]":
    scores, texts = results.scores, {}
    for entry, value, margin in differences[["difference", "margin"]].itertuples():
        never_moved = scores["seeds_that_kept_start"][entry] == scores["seeds"][entry]
        without_margin = "kept its start" if never_moved else "the same"
        texts[entry] = results.metric.difference_text(value, margin) if margin else without_margin
    return pd.Series(texts, dtype=str)


def _by_method(
    results: Results,
    numbers: pd.DataFrame,
    texts: dict[str, Any],
    further_scores: list[str],
    paper: str | None,
) -> Table:
    """Each entry's score, then a comparison's `numbers` and `texts`, and any paper's errors."""
    scores, names = results.scores, Names(results.metrics)
    data = _method_data(results, scores).join(numbers)
    # A phone shows only the first two columns.
    columns = {
        "Method": list(map(marked, scores.index.map(names.title), data["seeds_that_kept_start"])),
        heading(results.score_name): _score_texts(results, scores),
        **texts,
    }
    for name in (name for name in further_scores if name in scores and name not in data):
        data[name] = scores[name]
        columns[heading(name)] = scores[name].map(metric_of(name).text, na_action="ignore")
    if paper and results.tested:
        data["paper_error"] = PAPER_ERRORS[paper] / 100
        columns["Paper"] = "{paper_error:.2%}"
    counts = [
        names.name(entry) + (f" in {kept} of {seeds} seeds" if seeds > 1 else "")
        for entry, kept, seeds in scores[["seeds_that_kept_start", "seeds"]].itertuples()
        if kept
    ]
    colours = list(map(names.colour, scores.index))
    table = Table("methods", "Methods", view(data, columns), data, colours=colours)
    return table.with_mark_explained(f"as no epoch of training improved on it: {'; '.join(counts)}")


def method_table(results: Results, paper: str | None) -> Table:
    scores, numbers, texts = results.scores, pd.DataFrame(), {}
    rising = [
        METRICS[name].title
        for name in ("roc_auc", "average_precision")
        if f"{results.side}_{name}" in scores
    ]
    note = "Lower is better" + (f", but a higher {' or '.join(rising)} is." if rising else ".")
    if "test_coverage" in scores:
        note += f" Coverage is the share of the targets that the {COVERAGE:.0%} intervals held."
    if results.tested:
        differences = results.against_selected
        numbers = differences[[*_DIFFERENCE, "verdict"]].reindex(scores.index)
        numbers = numbers.fillna({"verdict": "selected"})
        # An interval with both its ends has brackets of its own.
        sizes = _difference_texts(results, differences).str.replace(" (", ", ").str.rstrip(")")
        verdicts = differences["verdict"].astype(str) + " (" + sizes + ")"
        texts["Against selected method"] = verdicts.reindex(scores.index, fill_value="selected")
        note += (
            f" {how_to_read(results.metric)} The differences are paired row by row, so their "
            "intervals can be narrower than those of the scores. They are simultaneous."
        )
        if paper:
            note += f" “Paper” is Koo and Klabjan’s one run on {PAPER_TITLES[paper]}."
    further = [f"validation_{results.metrics['metric']}", *(f"test_{n}" for n in _OTHER_SCORES)]
    return replace(_by_method(results, numbers, texts, further, paper), note=note)


def difference_table(results: Results, paper: str | None) -> Table:
    reference = Names(results.metrics).name(results.reference)
    differences = results.against(results.reference)
    detectable = differences["detectable"].where(differences["margin"] > 0)
    numbers = differences[_DIFFERENCE].assign(detectable=detectable)
    texts = {
        f"Minus {reference}": _difference_texts(results, differences),
        "Detectable": detectable.map(results.metric.number, na_action="ignore"),
    }
    comparable = paper if results.metrics["metric"] == "error" else None
    return replace(
        _by_method(results, numbers, texts, ["test_error_seen", "test_error_unseen"], comparable),
        name="differences",
        title=f"Differences from {reference}",
        note=f"{how_to_read(results.metric)} The intervals are simultaneous. "
        "“Detectable” is the smallest true difference that would be found four times in five.",
        # It would otherwise repeat the table before it.
        is_folded=results.reference == results.selected and not paper,
    )


def entry_table(experiment: Experiment, names: Names) -> Table:
    """Each entry's method and layers, and the settings in which it differs from the reference."""
    usual, lines = _settings(experiment, experiment.reference), []
    for name in names.entries:
        entry, settings = experiment.entry(name), _settings(experiment, name)
        if settings.get("relative_delta"):
            del settings["delta"]
        changes = [f"{key} {value}" for key, value in settings.items() if value != usual.get(key)]
        lines.append((name, entry.method, "-".join(map(str, entry.layers)), ", ".join(changes)))
    data = pd.DataFrame(lines, columns=["entry", "method", "layers", "settings"])
    shown = data.assign(entry=data["entry"].map(names.title))
    shown.columns = ["Entry", "Method", "Hidden layers", "Unlike the reference"]
    note = f"What each name stands for. The reference is {names.name(experiment.reference)}."
    colours = list(map(names.colour, names.entries))
    return Table("entries", "Entries", shown, data, note, colours, is_prose=True)


def _settings(experiment: Experiment, name: str) -> dict[str, object]:
    first = experiment.lineage(name)[0]
    pretraining = experiment.settings_of(first) if is_stack(first) else experiment.pretrain
    settings = {
        key: value for key, value in experiment.entry(name).recipe.items() if key != "layers"
    }
    return settings | {f"pretrain.{key}": value for key, value in pretraining.as_json().items()}


def delta_table(results: Results) -> Table:
    points = results.metrics["delta_path"]["points"]
    scores = score_table(points)
    data = _score_data(results, scores).assign(
        share_at_wall=scores.get("share_at_wall"),
        log_likelihood=scores.get("log_likelihood"),
        log_likelihood_margin=STANDARD_ERRORS * scores.get("log_likelihood_error", np.nan),
        likelihood_kept=scores.get("likelihood_kept"),
    )
    data.insert(0, "delta", scores.index.astype(float))
    # Chains that all miss a mode agree with one another, so their error alone is too small.
    for delta, point in points.items():
        seeds = pd.Series([seed.get("log_likelihood") for seed in point["seeds"].values()]).dropna()
        ends = (seeds.min(), seeds.max()) if len(seeds) > 1 else np.nan
        data.loc[delta, ["lowest_seed", "highest_seed"]] = ends
    deltas = scores.index.str.replace("inf", "∞")
    columns = {
        "δ": list(map(marked, deltas, scores["seeds_that_kept_start"])),
        heading(results.score_name): _score_texts(results, scores),
        "At the bound": "{share_at_wall:.1%}",
        "Log-likelihood": "{log_likelihood:.2f} ± {log_likelihood_margin:.2f}",
        "Kept": "{likelihood_kept:.0%}",
        "Seeds’ log-likelihoods": "{lowest_seed:.1f} to {highest_seed:.1f}",
    }
    note = "“Kept” is the share that is left of the start’s gain over independent inputs."
    table = Table("delta-path", "Delta path in figures", view(data, columns), data, note)
    return table.with_mark_explained()


def label_table(results: Results) -> Table:
    """Its CSV file has a line for each method and number of labels."""
    names, columns, lines = Names(results.metrics), {}, []
    for labels, entries in results.metrics["label_curve"].items():
        scores, differences = score_table(entries), results.against(results.reference, entries)
        data = _method_data(results, scores).join(differences[[*_DIFFERENCE, "verdict"]])
        data.insert(3, "labels", int(labels) if labels.isdigit() else np.nan)
        is_flawed = [bool(flaw_of(scores, key, names.entries[key]["start"])) for key in entries]
        data["verdict"] = data["verdict"].astype(object).mask(np.array(is_flawed), "tests nothing")
        cells = map(marked, _score_texts(results, scores), scores["seeds_that_kept_start"])
        columns[f"{int(labels):,} labels" if labels.isdigit() else "All labels"] = [
            f"{cell} ({verdict})" if verdict in ("better", "worse", "tests nothing") else cell
            for cell, verdict in zip(cells, data["verdict"], strict=True)
        ]
        lines.append(data)
    shown = pd.DataFrame({"Method": list(map(names.title, entries)), **columns})
    note = f"“Better” and “worse” are against {names.name(results.reference)} with as many labels."
    colours = list(map(names.colour, entries))
    table = Table("label-curve", "Label curve in figures", shown, pd.concat(lines), note, colours)
    return table.with_mark_explained()


def band_table(results: Results, target: str) -> Table:
    data = pd.DataFrame(results.details["misses"]["bands"])
    texts = data.map(METRICS["mae"].number)
    columns = {
        f"True {target}": texts["lowest"] + " to " + texts["highest"],
        "Typical miss": texts["typical_miss"],
        "Test rows": "{rows:,.0f}",
        "Mean true value": texts["mean_target"],
        "Mean prediction": texts["mean_prediction"],
        "Usual width of interval": texts["typical_width"],
    }
    note = (
        "The test rows in order of their true value. The typical miss and the usual width are "
        "medians. Any model predicts its lowest rows too high, and its highest too low."
    )
    return Table("bands", "Bands of the target", view(data, columns), data, note)


def class_table(results: Results, confusions: list[pd.DataFrame]) -> Table:
    details, notes = results.details, []
    data = pd.DataFrame({"class": details["classes"], **details["counts"]})
    data = data.rename(columns={side: f"{side}_rows" for side in details["counts"]})
    if confusions:
        counts = pd.DataFrame(np.sum(confusions, axis=0))
        right = np.diag(counts)
        data = data.assign(recall=right / counts.sum(axis=1), precision=right / counts.sum(axis=0))
        notes.append("Recall and precision are the selected method’s, on the test rows.")
    if probabilities := details.get("probabilities"):
        data["mean_probability"] = probabilities["mean"]
        data = data.assign(**{name: probabilities[name] for name in ("auc", "average_precision")})
        notes.append("If it is calibrated, a class’s mean probability is its share of the rows.")
    if "folds" in results.metrics:
        notes.append("The training and validation rows are those of the last fold.")
    columns = {
        "Class": data["class"],
        **{f"{side.capitalize()} rows": f"{{{side}_rows:,}}" for side in details["counts"]},
        "Recall": "{recall:.1%}",
        "Precision": "{precision:.1%}",
        "Mean probability": "{mean_probability:.1%}",
        "AUC": "{auc:.3f}",
        "Average precision": "{average_precision:.3f}",
    }
    shown = view(data, columns).dropna(axis=1, how="all").fillna("–")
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
        means = list(map(np.mean, seconds.values()))
        data = pd.DataFrame({"method": list(seconds), "title": titles, "seconds": means})
        shown = view(data, {"Method": titles, "Seconds a run": "{seconds:,.1f}"})
        note = f"A worker’s time for one seed or fold with `threads: {threads}`, without its start."
        yield Table("times", "Times", shown, data, note)
