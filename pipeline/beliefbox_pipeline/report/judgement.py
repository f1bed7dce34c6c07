"""The tables that set each method against the reference and the paper, from metrics.json alone."""

from dataclasses import replace
from typing import Any

from beliefbox.statistics.paired import Difference
from beliefbox_pipeline.report import marks
from beliefbox_pipeline.report.claims import flaw_of, judge
from beliefbox_pipeline.report.paper import paper_errors
from beliefbox_pipeline.report.roster import Metrics, Roster
from beliefbox_pipeline.report.tabular import Record, Row, Table
from beliefbox_pipeline.report.words import (
    as_difference,
    as_score,
    in_units,
    score_and_margin,
    spelt_out,
    with_minus,
)
from beliefbox_pipeline.stored.likelihoods import STANDARD_ERRORS
from beliefbox_pipeline.study.claims import CLAIMS, REFERENCE


def judgement_tables(metrics: Metrics, paper: str | None) -> dict[str, Table]:
    tables, roster = {}, Roster(metrics)
    if metrics["test_rows"] and roster.reference in metrics["methods"]:
        tables["differences"] = _differences(metrics, roster, paper)
    if metrics["test_rows"] and REFERENCE in metrics["methods"]:
        tables["claims"] = _claims(metrics)
    if "delta_path" in metrics:
        tables["delta-path"] = _delta_path(metrics)
    if "label_curve" in metrics:
        tables["label-curve"] = _label_curve(metrics, roster)
    return tables


def scored_name(metrics: Metrics) -> str:
    return f"{'test' if metrics['test_rows'] else 'validation'}_{metrics['metric']}"


def seed_likelihoods(point: dict[str, Any]) -> list[float]:
    return [each["log_likelihood"] for each in point["seeds"].values() if "log_likelihood" in each]


def score_record(entry: dict[str, Any], name: str) -> Record:
    margin = {f"{name}_margin": entry["test_margin"]} if "test_margin" in entry else {}
    return {name: entry[name], **margin}


def difference_record(found: dict[str, float] | None) -> Record:
    if found is None:
        return dict.fromkeys(("difference", "margin", "low", "high"))
    value, margin = found["value"], found["margin"]
    return {"difference": value, "margin": margin, "low": value - margin, "high": value + margin}


def add_paper_error(row: Row, key: str, paper: str) -> None:
    percent = paper_errors(paper).get(key)
    row.cells["Paper"] = "" if percent is None else f"{percent:.2f}%"
    row.record["paper_error"] = None if percent is None else percent / 100


def _differences(metrics: Metrics, roster: Roster, paper: str | None) -> Table:
    entries, metric = metrics["methods"] | metrics.get("baselines", {}), metrics["metric"]
    rows, scored, minus = [], scored_name(metrics), f"Minus {roster.name(roster.reference)}"
    for key, entry in entries.items():
        rows.append(row := marks.method_row(roster, key, entry))
        row.cells[f"Test {spelt_out(metric)}"] = score_and_margin(entry, scored)
        row.record.update(score_record(entry, scored))
        if paper and metric == "error":
            add_paper_error(row, key, paper)
        found = entry.get("against", {}).get(roster.reference)
        row.cells.update({minus: "", "Detectable": ""})
        row.record.update(difference_record(found), detectable=None)
        if found and not found["margin"]:
            row.cells[minus] = "kept its start" if marks.never_moved(entry) else "the same"
        elif found:
            row.cells[minus] = as_difference(found, metric)
            row.cells["Detectable"] = in_units(found["detectable"], metric)
            row.record["detectable"] = found["detectable"]
        for part in ("seen", "unseen"):
            if (name := f"test_error_{part}") in entry:
                row.cells[f"{part.capitalize()} types"] = as_score(entry[name], name)
                row.record[name] = entry[name]
    return Table.of_rows(rows, footnotes=marks.footnotes(roster, entries))


def _claims(metrics: Metrics) -> Table:
    """Its CSV file has a line for each comparison that a claim rests on."""
    findings, records = judge(metrics), list[Record]()
    for statement, finding in findings.items():
        claim = CLAIMS[statement]
        for method in claim.methods if claim else [metrics.get("delta_path", {}).get("method")]:
            against = claim.reference if claim else None
            found = metrics["methods"].get(method, {}).get("against", {}).get(against)
            record: Record = {"claim": statement, "verdict": finding.verdict, "method": method}
            record |= {"against": against, **difference_record(found)}
            records.append(record | {"evidence": finding.evidence})
    rows = [[statement, each.verdict, each.evidence] for statement, each in findings.items()]
    is_marked = any(marks.KEPT_START in each.evidence for each in findings.values())
    footnotes = [f"{marks.MEANING}."] * is_marked
    headings = ["Claim", "Verdict", "Evidence"]
    return Table(headings, rows, records, worded=headings, footnotes=footnotes)


def _delta_path(metrics: Metrics) -> Table:
    points, name, rows = metrics["delta_path"]["points"], scored_name(metrics), []
    for label, point in points.items():
        cells = {"δ": marks.marked(label.replace("inf", "∞"), point)}
        cells[spelt_out(name).capitalize()] = score_and_margin(point, name)
        record: Record = {"delta": float(label), "seeds_that_kept_start": marks.starts_kept(point)}
        record |= score_record(point, name)
        known = dict(point)
        if "log_likelihood_error" in point:
            known["log_likelihood_margin"] = STANDARD_ERRORS * point["log_likelihood_error"]
        # Chains that all miss a mode agree with one another, so their error alone would flatter.
        if len(by_seed := seed_likelihoods(point)) > 1:
            known |= {"lowest_seed": min(by_seed), "highest_seed": max(by_seed)}
        for heading, form, keys in (
            ("At the wall", "{:.1%}", ["share_at_wall"]),
            ("Log-likelihood", "{:.2f} ± {:.2f}", ["log_likelihood", "log_likelihood_margin"]),
            ("Kept", "{:.0%}", ["likelihood_kept"]),
            ("Seeds’ log-likelihoods", "{:.1f} to {:.1f}", ["lowest_seed", "highest_seed"]),
        ):
            values = [known.get(key) for key in keys]
            record |= dict(zip(keys, values, strict=True))
            if None not in values:
                cells[heading] = with_minus(form.format(*values))
            elif "lowest_seed" not in keys:
                cells[heading] = "–"
        rows.append(Row(cells, record))
    is_marked = any(map(marks.starts_kept, points.values()))
    return Table.of_rows(rows, footnotes=[f"{marks.MEANING}."] * is_marked)


def _label_curve(metrics: Metrics, roster: Roster) -> Table:
    """Its CSV file has a line for each method and number of labels."""
    rows, records, name = dict[str, Row](), list[Record](), scored_name(metrics)
    for label, entries in metrics["label_curve"].items():
        heading = f"{int(label):,} labels" if label.isdigit() else "All labels"
        for key, entry in entries.items():
            found = entry.get("against", {}).get(roster.reference)
            verdict: str | None = Difference(**found).verdict if found else None
            verdict = "tests nothing" if flaw_of(entry, roster.start(key)) else verdict
            row = rows.setdefault(key, Row({"Method": roster.title(key)}, {}, roster.colour(key)))
            remark = "" if verdict in (None, "tied") else f" ({verdict})"
            row.cells[heading] = marks.marked(score_and_margin(entry, name), entry) + remark
            record = marks.method_row(roster, key, entry).record
            record |= {"labels": int(label) if label.isdigit() else None}
            record |= score_record(entry, name) | difference_record(found)
            records.append(record | {"verdict": verdict})
    is_marked = any(each["seeds_that_kept_start"] for each in records)
    table = Table.of_rows(list(rows.values()), footnotes=[f"{marks.MEANING}."] * is_marked)
    return replace(table, records=records)
