"""An experiment's own tables: its methods, its classes, and a closer look at the pick."""

import csv
import statistics
from contextlib import suppress
from dataclasses import replace

import numpy as np

from beliefbox_pipeline.report import marks
from beliefbox_pipeline.report.judgement import (
    add_paper_error,
    difference_record,
    score_record,
    scored_name,
)
from beliefbox_pipeline.report.roster import Roster
from beliefbox_pipeline.report.tabular import Record, Row, Table
from beliefbox_pipeline.report.words import (
    as_change,
    as_difference,
    as_score,
    score_and_margin,
    spelt_out,
)
from beliefbox_pipeline.stored.results import Results
from beliefbox_pipeline.study.workspace import Workspace
from beliefbox_pipeline.tables.spreadsheet import as_text

_LINES_SHOWN = 10
_AGAINST = "Against the pick"


def method_table(results: Results, paper: str | None) -> Table:
    """The test score comes first, as a phone shows two columns."""
    roster, scored = Roster(results.metrics), scored_name(results.metrics)
    others = dict.fromkeys([f"validation_{results.metrics['metric']}", "test_error", "test_cost"])
    rows = []
    for key, entry in results.entrants.items():
        rows.append(row := marks.method_row(roster, key, entry))
        row.cells[spelt_out(scored).capitalize()] = score_and_margin(entry, scored)
        row.record.update(score_record(entry, scored))
        if results.tested:
            found = results.details["against_best"].get(key)
            row.cells[_AGAINST] = standing(results, key)
            row.record.update(difference_record(found))
            row.record["verdict"] = found["verdict"] if found else "the pick"
        for name in (each for each in others if each in entry and each != scored):
            row.cells[spelt_out(name).capitalize()] = as_score(entry[name], name)
            row.record[name] = entry[name]
        if paper and results.tested:
            add_paper_error(row, key, paper)
    return Table.of_rows(rows, footnotes=marks.footnotes(roster, results.entrants))


def standing(results: Results, key: str) -> str:
    """An entrant's verdict against the pick, with its difference."""
    if (found := results.details["against_best"].get(key)) is None:
        return "the pick"
    return f"{found['verdict']} ({gap_to_pick(results, key)})"


def gap_to_pick(results: Results, key: str) -> str:
    found = results.details["against_best"][key]
    if found["margin"]:
        return as_difference(found, results.metrics["metric"])
    return "kept its start" if marks.never_moved(results.entrants[key]) else "the same"


def class_table(results: Results) -> Table:
    details, rows = results.details, []
    shares: dict[tuple[str, str], list[float | None]] = {}
    if results.tested:
        confusion = np.sum(details["confusions"][results.best[0]], axis=0)
        for heading, axis in (("Recall", 1), ("Precision", 0)):
            pairs = zip(confusion.diagonal(), confusion.sum(axis=axis), strict=True)
            shares[heading, ".1%"] = [hits / total if total else None for hits, total in pairs]
    if found := details.get("probabilities"):
        shares["Mean probability", ".1%"] = found["mean"]
        shares["AUC", ".3f"] = found["auc"]
        shares["Average precision", ".3f"] = found["average_precision"]
    counts = {(f"{side.capitalize()} rows", ","): each for side, each in details["counts"].items()}
    for label, name in enumerate(details["classes"]):
        rows.append(row := Row({"Class": name}, {"class": name}))
        for (heading, form), values in (counts | shares).items():
            row.cells[heading] = "–" if values[label] is None else format(values[label], form)
            row.record[heading.lower().replace(" ", "_")] = values[label]
    return Table.of_rows(rows)


def insight_tables(results: Results) -> dict[str, Table]:
    """The wrong rows and the columns' importance. Only their CSV files have every line."""
    metric, tables = results.metrics["metric"], {}
    if lines := _lines(results, "wrong_rows"):
        rows = []
        for line in lines[:_LINES_SHOWN]:
            rows.append(Row({spelt_out(name).capitalize(): cell for name, cell in line.items()}))
            rows[-1].cells["Probability of label"] = f"{float(line['probability_of_label']):.2%}"
        records: list[Record] = [dict(each) for each in lines]
        tables["wrong-rows"] = _top(rows, records, ("Id", "Label", "Prediction"))
    if lines := _lines(results, "importance"):
        heading = f"Rise in {spelt_out(metric)}" + (", points" if "error" in metric else "")
        rows, records = [], []
        for line in lines:
            rise, cell = float(line["rise"]), as_change(float(line["rise"]), metric)
            records.append({"column": line["column"], f"rise_in_{metric}": rise})
            if "high" in line:  # earlier releases gave no interval
                records[-1] |= {end: float(line[end]) for end in ("low", "high")}
                cell = as_difference({"value": rise, "margin": float(line["high"]) - rise}, metric)
            rows.append(Row({"Column": line["column"], heading: cell}))
        tables["importance"] = _top(rows[:_LINES_SHOWN], records)
    return tables


def _top(rows: list[Row], records: list[Record], worded: tuple[str, ...] = ()) -> Table:
    note = f"The first {len(rows)} of {len(records):,}. The CSV file has them all."
    table = Table.of_rows(rows, worded, [note] * (len(rows) < len(records)))
    return replace(table, records=records)


def time_table(workspace: Workspace, results: Results) -> Table:
    roster, rows = Roster(results.metrics), []
    for key, jobs in results.details["keys"].items():
        seconds = []
        for job in jobs:
            with suppress(FileNotFoundError, ValueError):  # it was trained in another workspace
                seconds.append(float(workspace.timing(job).read_text()))
        if entry := results.entrants.get(key):
            row = marks.method_row(roster, key, entry)
        else:
            row = Row({"Method": roster.name(key)}, {"method": key, "title": roster.name(key)})
        mean = statistics.mean(seconds) if seconds else None
        row.cells["Seconds a run"] = "–" if mean is None else f"{mean:,.1f}"
        row.record["seconds"] = mean
        rows += [row] if jobs else []
    return Table.of_rows(rows, footnotes=marks.footnotes(roster, results.entrants))


def _lines(results: Results, stem: str) -> list[dict[str, str]]:
    if not (path := results.folder / "details" / f"{stem}.csv").is_file():
        return []
    with path.open(encoding="utf-8", newline="") as stream:
        lines = csv.DictReader(stream)
        return [{name: _unguarded(cell) for name, cell in line.items()} for line in lines]


def _unguarded(cell: str) -> str:
    """Without the apostrophe that kept a spreadsheet from running it."""
    return cell[1:] if as_text(cell[1:]) == cell else cell
