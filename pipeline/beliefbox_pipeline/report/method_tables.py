"""An experiment's tables of its methods: their scores, differences and settings, and its series."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from beliefbox.core.metrics import METRICS, metric_of
from beliefbox.core.target import COVERAGE
from beliefbox.study.entries import is_stack
from beliefbox_pipeline.report import figures
from beliefbox_pipeline.report.claims import PAPER_ERRORS, PAPER_TITLES, flaws
from beliefbox_pipeline.report.section import (
    Figure,
    Table,
)
from beliefbox_pipeline.report.words import Names, heading, how_to_read, marked, with_minus
from beliefbox_pipeline.stored.artifacts import STANDARD_ERRORS
from beliefbox_pipeline.stored.results import Results, score_table
from beliefbox_pipeline.workspace.params import Experiment

_OTHER_SCORES = ("error", "cost", "roc_auc", "average_precision", "mae", "coverage")
_DIFFERENCE = ["difference", "margin", "low", "high"]


def as_texts(values: "pd.Series[float]", form: Callable[[float], str]) -> "pd.Series[str]":
    return values.map(form, na_action="ignore")


def _score_texts(results: Results, scores: pd.DataFrame) -> list[str]:
    margins = scores.get("test_margin", [None] * len(scores))
    return list(map(results.metric.text, scores[results.score_name], margins))


def _by_method(results: Results, scores: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The first columns of a table of methods, as text and as data. A phone shows only these."""
    names, name, kept = Names(results.metrics), results.score_name, scores["seeds_that_kept_start"]
    titles = [marked(names.title(entry), kept[entry]) for entry in scores.index]
    shown = pd.DataFrame(
        {"Method": titles, heading(name): _score_texts(results, scores)}, scores.index
    )
    data = pd.DataFrame(
        {"method": scores.index, "title": scores.index.map(names.name)}, scores.index
    )
    data = data.join(scores.filter(["seeds_that_kept_start", name, "test_margin"]))
    return shown, data.rename(columns={"test_margin": f"{name}_margin"})


def _difference_texts(results: Results, differences: pd.DataFrame) -> "pd.Series[str]":
    scores, texts = results.scores, {}
    for entry in differences.index:
        value, margin = differences["difference"][entry], differences["margin"][entry]
        never_moved = scores["seeds_that_kept_start"][entry] == scores["seeds"][entry]
        without_margin = "kept its start" if never_moved else "the same"
        texts[entry] = results.metric.difference_text(value, margin) if margin else without_margin
    return pd.Series(texts, dtype=str)


def _finished(results: Results, table: Table, others: list[str], paper: str | None) -> Table:
    """Add further scores, the paper's errors, colours and the mark's meaning."""
    scores, names = results.scores, Names(results.metrics)
    shown, data = table.shown.copy(), table.data.copy()
    for name in (name for name in others if name in scores and name != results.score_name):
        shown[heading(name)] = as_texts(scores[name], metric_of(name).text)
        data[name] = scores[name]
    if paper and results.tested:
        shown["Paper"] = as_texts(PAPER_ERRORS[paper], "{:.2f}%".format)
        data["paper_error"] = PAPER_ERRORS[paper] / 100
    counts = [
        names.name(entry) + (f" in {kept} of {seeds} seeds" if seeds > 1 else "")
        for entry, kept, seeds in scores[["seeds_that_kept_start", "seeds"]].itertuples()
        if kept
    ]
    table = replace(table, shown=shown, data=data, colours=list(map(names.colour, scores.index)))
    return table.with_mark_explained(f"as no epoch of training improved on it: {'; '.join(counts)}")


def method_table(results: Results, paper: str | None) -> Table:
    shown, data = _by_method(results, results.scores)
    rising = [
        METRICS[name].title
        for name in ("roc_auc", "average_precision")
        if f"{results.side}_{name}" in results.scores
    ]
    notes = ["Lower is better" + (f", but a higher {' or '.join(rising)} is." if rising else ".")]
    if "test_coverage" in results.scores:
        notes.append(
            f"Coverage is the share of the targets that the {COVERAGE:.0%} intervals held."
        )
    if results.tested:
        differences = results.against_selected
        verdicts = differences["verdict"].astype(str)
        # An interval with both its ends has brackets of its own.
        sizes = _difference_texts(results, differences).str.replace(" (", ", ").str.rstrip(")")
        texts = verdicts + " (" + sizes + ")"
        shown["Against selected method"] = texts.reindex(shown.index, fill_value="selected")
        data = data.join(differences[_DIFFERENCE]).assign(
            verdict=verdicts.reindex(data.index, fill_value="selected")
        )
        notes.append(
            f"{how_to_read(results.metric)} The differences are paired row by row, so their "
            "intervals can be narrower than those of the scores. They are simultaneous."
        )
        if paper:
            notes.append(f"“Paper” is Koo and Klabjan’s one run on {PAPER_TITLES[paper]}.")
    others = [
        f"validation_{results.metrics['metric']}",
        *(f"test_{name}" for name in _OTHER_SCORES),
    ]
    return _finished(
        results, Table("methods", "Methods", shown, data, " ".join(notes)), others, paper
    )


def difference_table(results: Results, paper: str | None) -> Table:
    shown, data = _by_method(results, results.scores)
    reference = Names(results.metrics).name(results.reference)
    differences = results.against(results.reference)
    detectable = differences["detectable"].where(differences["margin"] > 0)
    shown[f"Minus {reference}"] = _difference_texts(results, differences)
    shown["Detectable"] = as_texts(detectable, results.metric.number)
    data = data.join(differences[_DIFFERENCE]).assign(detectable=detectable)
    note = (
        f"{how_to_read(results.metric)} The intervals are simultaneous. "
        "“Detectable” is the smallest true difference that would be found four times in five."
    )
    # It would otherwise repeat the table before it.
    is_folded = results.reference == results.selected and not paper
    table = Table(
        "differences", f"Differences from {reference}", shown, data, note, is_folded=is_folded
    )
    paper = paper if results.metrics["metric"] == "error" else None
    return _finished(results, table, ["test_error_seen", "test_error_unseen"], paper)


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


def series_blocks(results: Results) -> Iterator[Table | Figure]:
    names = Names(results.metrics)
    if path := results.metrics.get("delta_path"):
        note = (
            f"{names.name(path['method'])} from a frozen DBN to no box. The grey line is the "
            "experiment’s own δ. The likelihood is the first RBM’s, in nats a validation row, and "
            "higher is better. Its 95% interval is that of its estimate, and each dash is a seed."
        )
        yield Figure("delta-path", "Delta path", figures.delta_path(results), note)
        yield delta_table(results)
    if "label_curve" in results.metrics:
        note = "Each seed draws its own labels, and every training row serves as unlabelled data."
        yield Figure("label-curve", "Label curve", figures.label_curve(results), note)
        yield label_table(results)


def delta_table(results: Results) -> Table:
    points, name = results.metrics["delta_path"]["points"], results.score_name
    scores = score_table(points)
    further = ["share_at_wall", "log_likelihood", "log_likelihood_error", "likelihood_kept"]
    data = scores.filter(["seeds_that_kept_start", name, "test_margin"]).join(
        scores.reindex(columns=further)
    )
    data["log_likelihood_error"] *= STANDARD_ERRORS
    data = data.rename(
        columns={"test_margin": f"{name}_margin", "log_likelihood_error": "log_likelihood_margin"}
    )
    data.insert(0, "delta", scores.index.astype(float))
    # Chains that all miss a mode agree with one another, so their error alone is too small.
    by_seed = pd.DataFrame(
        [
            [seed.get("log_likelihood") for seed in point["seeds"].values()]
            for point in points.values()
        ],
        scores.index,
        dtype=float,
    )
    by_seed = by_seed[by_seed.count(axis=1) > 1]
    data = data.assign(lowest_seed=by_seed.min(axis=1), highest_seed=by_seed.max(axis=1))

    def texts(form: str, *columns: str) -> list[str]:
        rows = data[list(columns)].to_numpy(float)
        return ["" if np.isnan(row).any() else with_minus(form.format(*row)) for row in rows]

    shown = {
        "δ": list(
            map(marked, scores.index.str.replace("inf", "∞"), scores["seeds_that_kept_start"])
        ),
        heading(name): _score_texts(results, scores),
        "At the bound": texts("{:.1%}", "share_at_wall"),
        "Log-likelihood": texts("{:.2f} ± {:.2f}", "log_likelihood", "log_likelihood_margin"),
        "Kept": texts("{:.0%}", "likelihood_kept"),
        "Seeds’ log-likelihoods": texts("{:.1f} to {:.1f}", "lowest_seed", "highest_seed"),
    }
    note = "“Kept” is the share that is left of the start’s gain over independent inputs."
    table = Table("delta-path", "Delta path in figures", pd.DataFrame(shown), data, note)
    return table.with_mark_explained()


def label_table(results: Results) -> Table:
    """Its CSV file has a line for each method and number of labels."""
    names, columns, lines = Names(results.metrics), {}, []
    for labels, entries in results.metrics["label_curve"].items():
        scores, differences = score_table(entries), results.against(results.reference, entries)
        _, data = _by_method(results, scores)
        data = data.join(differences[[*_DIFFERENCE, "verdict"]])
        data.insert(3, "labels", int(labels) if labels.isdigit() else np.nan)
        is_flawed = [
            flaws(scores, names.entries[entry]["start"])[entry] is not None for entry in entries
        ]
        data["verdict"] = data["verdict"].astype(object).mask(np.array(is_flawed), "tests nothing")
        remarks = [
            f" ({v})" if v in ("better", "worse", "tests nothing") else "" for v in data["verdict"]
        ]
        cells = map(marked, _score_texts(results, scores), scores["seeds_that_kept_start"])
        title = f"{int(labels):,} labels" if labels.isdigit() else "All labels"
        columns[title] = [cell + remark for cell, remark in zip(cells, remarks, strict=True)]
        lines.append(data)
    shown = pd.DataFrame({"Method": list(map(names.title, entries)), **columns})
    note = f"“Better” and “worse” are against {names.name(results.reference)} with as many labels."
    colours = list(map(names.colour, entries))
    table = Table("label-curve", "Label curve in figures", shown, pd.concat(lines), note, colours)
    return table.with_mark_explained()
