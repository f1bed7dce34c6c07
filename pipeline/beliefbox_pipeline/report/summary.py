"""An experiment's tables and conclusions as text, for the terminal and the page alike."""

import csv
import statistics
from collections.abc import Callable
from itertools import islice

import numpy as np

from beliefbox.methods import METHODS
from beliefbox_pipeline.report.paper import paper_errors
from beliefbox_pipeline.report.tabular import Table
from beliefbox_pipeline.report.words import as_score, in_units, seed_count, spelt_out, title_of
from beliefbox_pipeline.stored.results import BASELINES, Results

_LINES_SHOWN = 10


def metric_words(results: Results) -> str:
    return spelt_out(results.metrics["metric"])


def method_table(results: Results, paper: str | None) -> Table:
    metric = results.details["metric"]
    shown = [f"validation_{metric}"]
    if results.tested:
        shown += dict.fromkeys([f"test_{metric}", "test_error"])
        if "test_cost" in next(iter(results.entrants.values())) and metric != "cost":
            shown.append("test_cost")
    columns: dict[str, Callable[[str], str]] = {"Method": title_of}
    for name in shown:
        heading = spelt_out(name).capitalize()
        columns[heading] = lambda key, name=name: _mean_and_spread(results, key, name)  # type: ignore[misc]
    if paper and results.tested:
        errors = paper_errors(paper)
        columns["Paper"] = lambda key: f"{errors[key]:.2f}%" if key in errors else ""
    if results.tested:
        columns["Against the pick"] = lambda key: _comparison(results, key)
    rows = [[cell(key) for cell in columns.values()] for key in results.entrants]
    return Table(list(columns), rows)


def class_table(results: Results) -> Table:
    details, (best, _) = results.details, results.best
    columns = {"Class": details["classes"]}
    for side, counts in details["counts"].items():
        columns[f"{side.capitalize()} rows"] = [f"{count:,}" for count in counts]
    if results.tested:
        confusion = np.sum(details["confusions"][best], axis=0)
        for name, totals in (
            ("Recall", confusion.sum(axis=1)),
            ("Precision", confusion.sum(axis=0)),
        ):
            pairs = zip(confusion.diagonal(), totals, strict=True)
            columns[name] = [f"{hits / total:.1%}" if total else "–" for hits, total in pairs]
    if found := details.get("probabilities"):
        columns["Mean probability"] = [f"{each:.1%}" for each in found["mean"]]
        for heading, key in (("AUC", "auc"), ("Average precision", "average_precision")):
            columns[heading] = ["–" if each is None else f"{each:.3f}" for each in found[key]]
    return Table.of_columns(columns)


def insight_tables(results: Results) -> dict[str, Table]:
    """The first lines of the files that list the wrong rows and the columns' importance."""
    tables: dict[str, Table] = {}
    metric = results.metrics["metric"]
    for stem in ("wrong_rows", "importance"):
        if (path := results.folder / "details" / f"{stem}.csv").is_file():
            with path.open(encoding="utf-8", newline="") as stream:
                headings, *rows = islice(csv.reader(stream), 1 + _LINES_SHOWN)
            if stem == "importance":
                headings[1] = f"rise in {metric}" + (", points" if "error" in metric else "")
                rows = [[name, in_units(float(rise), metric, "+")] for name, rise in rows]
            titles = [spelt_out(each).capitalize() for each in headings]
            tables |= {stem.replace("_", "-"): Table(titles, rows)} if rows else {}
    return tables


def model_path(results: Results) -> str:
    """Within the workspace."""
    if results.details.get("handover"):
        return f"models/{results.name}.safetensors"
    return f"artifacts/{results.name}/{results.best[0]}/{results.best_draw.stem}.safetensors"


def conclusions(results: Results) -> list[str]:
    best, words = results.best[0], metric_words(results)
    usual = results.details["best"].get("usual")
    reason = f", by validation {words}"
    if usual == best:
        reason = f": no other method clearly beats it on validation {words}"
    elif usual:
        reason = f": it clearly beats {title_of(usual)} on validation {words}"
    lines = [f"The pick is {title_of(best)}{reason}."]
    if results.details.get("decides_by_costs"):
        lines.append("Every classifier answers with the class of least expected cost.")
    if results.details["refit"]:
        lines.append("With data.refit the validation rows were trained on, so it means little.")
    if not results.tested:
        return [*lines, "The test rows were not scored (score_test: false)."]
    compared = results.details["against_best"]
    verdicts = {key: each["verdict"] for key, each in compared.items() if key in METHODS}
    if better := [title_of(key) for key, verdict in verdicts.items() if verdict == "better"]:
        lines.append(f"On the test rows it loses to {', '.join(better)}.")
    if tied := sum(verdict == "tied" for verdict in verdicts.values()):
        lines.append(
            f"It is tied with {tied} of the {len(verdicts)} other methods: "
            f"{results.metrics['test_rows']:,} test rows and "
            f"{seed_count(len(results.details['seeds']))} cannot tell them apart."
        )
    for key in (key for key in BASELINES if key in compared):
        lead = "is ahead of the pick, but by too little to be sure"
        outcome = {
            "better": "wins: it beats the pick",
            "worse": "loses to the pick",
            "tied": lead if compared[key]["value"] < 0 else "is tied with the pick",
        }[compared[key]["verdict"]]
        lines.append(f"{title_of(key)} {outcome}.")
    return lines


def _mean_and_spread(results: Results, key: str, name: str) -> str:
    entrant = results.entrants[key]
    values = [scores[name] for scores in entrant["seeds"].values()]
    mean = as_score(entrant[name], name)
    if len(values) < 2 or not name.startswith("test_"):
        return mean
    return f"{mean} ± {in_units(statistics.stdev(values), name)}"


def _comparison(results: Results, key: str) -> str:
    found, metric = results.details["against_best"].get(key), results.details["metric"]
    if found is None:
        return "the pick"
    value, margin = in_units(found["value"], metric, "+"), in_units(found["margin"], metric)
    return f"{found['verdict']} ({value} ± {margin})"
