"""A suite's tables, from its metrics.json alone."""

from dataclasses import replace
from statistics import mean
from typing import Any

from beliefbox_pipeline.report import marks
from beliefbox_pipeline.report.roster import Metrics, Roster
from beliefbox_pipeline.report.tabular import Record, Row, Table
from beliefbox_pipeline.report.words import as_score, spelt_out, with_minus
from beliefbox_pipeline.study.claims import CLAIMS, Verdict, of_all

Ratio = dict[str, Any]

_DIVERGED = "‡"
_OFTEN_KEPT = f"{marks.KEPT_START} Kept its start in half of its runs or more."
_COUNTS = ("wins", "ties", "losses")
_ENDS = ("mean", "low", "high")


def suite_tables(metrics: Metrics) -> dict[str, Table]:
    roster = Roster(metrics)
    return {
        "claims": _claims(metrics, roster),
        "ratios": _ratios(metrics, roster),
        "training": _training(metrics, roster),
        "scores": _scores(metrics, roster),
    }


def ranked_rows(metrics: Metrics) -> list[str]:
    """The lowest ratio first."""
    return sorted(metrics["rows"], key=lambda key: metrics["rows"][key]["ratio"])


def row_mark(metrics: Metrics, key: str) -> str:
    return _mark(metrics, metrics["rows"][key]["entries"])


def row_verdict(metrics: Metrics, key: str) -> str:
    low, high = (metrics["rows"][key][end] for end in ("low", "high"))
    if key == metrics["reference"]:
        return "the reference"
    if low is None or high is None:
        return "tied"
    if 1 / (1 + metrics["margin"]) < low and high < 1 + metrics["margin"]:
        return "no difference that matters"
    return "better" if high < 1 else "worse" if low > 1 else "tied"


def as_ratio(found: Ratio) -> str:
    if found["low"] is None or found["high"] is None:
        return f"{found['ratio']:.3f}"
    return f"{found['ratio']:.3f} ({found['low']:.3f} to {found['high']:.3f})"


def _mark(metrics: Metrics, entries: list[str]) -> str:
    kept = mean(metrics["methods"][each].get("kept_start", 0) for each in entries)
    return f" {marks.KEPT_START}" if kept >= 0.5 else ""


def _ratio_record(found: Ratio) -> Record:
    return {name: found.get(name) for name in ("ratio", "low", "high", *_COUNTS)}


def _footnotes(rows: list[Row]) -> list[str]:
    return [_OFTEN_KEPT] * any(marks.KEPT_START in "".join(each.cells.values()) for each in rows)


def _claims(metrics: Metrics, roster: Roster) -> Table:
    """Its CSV file has a line for each comparison that a claim rests on."""
    rows, records = [], list[Record]()
    for statement, found in metrics["verdicts"].items():
        common: Record = {"claim": statement, "verdict": found["verdict"]}
        if "against" in found:
            evidence = _comparisons(metrics, roster, statement)
            records += [
                common | {"method": key, "against": found["against"]} | _ratio_record(each)
                for key, each in found["evidence"].items()
            ] or [common]
        else:
            evidence = likelihood_kept(found["evidence"])
            for name in ("kept", "lead") if found["evidence"] else ():
                common |= {f"{name}_{end}": at for end, at in found["evidence"][name].items()}
            records.append(common)
        rows.append(Row({"Claim": statement, "Verdict": found["verdict"], "Evidence": evidence}))
    return replace(Table.of_rows(rows, ("Verdict", "Evidence"), _footnotes(rows)), records=records)


def _comparisons(metrics: Metrics, roster: Roster, statement: str) -> str:
    found, claim, lines = metrics["verdicts"][statement], CLAIMS.get(statement), []
    verdicts: list[Verdict] = []
    for key in claim.methods if claim else found["evidence"]:
        if each := found["evidence"].get(key):
            counts = "/".join(str(each[name]) for name in _COUNTS)
            lines.append(f"{roster.name(key)}{row_mark(metrics, key)} {as_ratio(each)}, {counts}.")
        else:
            against = roster.name(found["against"])
            lines.append(f"{roster.name(key)} was not tested against {against}.")
        verdicts.append(each["verdict"] if each else "undecided")
    is_withheld = of_all(verdicts) != found["verdict"]
    return " ".join(["Too few tables to decide."] * is_withheld + lines)


def likelihood_kept(evidence: dict[str, Any]) -> str:
    if not evidence:
        return "It needs FFN-DBN and DBN-FFN with few enough sigmoid units for an exact likelihood."
    kept, lead = (
        with_minus("{:.0f} ({:.0f} to {:.0f})".format(*(100 * each[k] for k in _ENDS)))
        for each in (evidence["kept"], evidence["lead"])
    )
    return (
        f"On {evidence['tables']} tables the box keeps {kept} per cent of the start's gain in "
        f"likelihood, which is {lead} points more than without a box."
    )


def _ratios(metrics: Metrics, roster: Roster) -> Table:
    rows, heading = [], f"{spelt_out(metrics['metric']).capitalize()} ratio"
    for key in ranked_rows(metrics):
        found, verdict = metrics["rows"][key], row_verdict(metrics, key)
        path = f", mean of {len(found['entries'])} δ" * (len(found["entries"]) > 1)
        cells = {"Method": roster.title(key) + path + row_mark(metrics, key)}
        is_rival = key != metrics["reference"]
        cells[heading] = as_ratio(found) if is_rival else "1"
        cells["Wins, ties, losses"] = "/".join(str(found[name]) for name in _COUNTS) * is_rival
        cells |= {"Mean rank": f"{found['rank']:.1f}", "Verdict": verdict}
        record: Record = {"method": key, "title": roster.name(key), **_ratio_record(found)}
        record |= {"mean_rank": found["rank"], "verdict": verdict}
        rows.append(Row(cells, record, roster.colour(key)))
    return Table.of_rows(rows, ("Verdict",), _footnotes(rows))


def _training(metrics: Metrics, roster: Roster) -> Table:
    rows = []
    for key, found in metrics["methods"].items():
        if entry := metrics["entries"].get(key):
            cells = {"Entry": roster.title(key) + _mark(metrics, [key])}
            record: Record = {"entry": key, "title": roster.name(key)}
            for heading, name in (
                ("Kept its start", "kept_start"),
                ("Never touched its box", "never_bound"),
            ):
                cells[heading] = f"{found[name]:.0%}" if name in found else ""
                record[name] = found.get(name)
            cells["Diverged"], record["diverged"] = str(found["diverged"]), found["diverged"]
            if delta := entry.get("relative_delta"):
                cells["Relative δ"] = f"{delta:g}"
            record |= {"relative_delta": delta, **_ratio_record(found)}
            cells["Ratio"] = f"{found['ratio']:.3f}"
            rows.append(Row(cells, record, roster.colour(key)))
    return Table.of_rows(rows, footnotes=_footnotes(rows))


def _scores(metrics: Metrics, roster: Roster) -> Table:
    """Its CSV file has a line for each table and entry."""
    rows, records, metric = [], list[Record](), metrics["metric"]
    for name, table in metrics["tables"].items():
        cells = {"Table": name, "Test rows": f"{table['rows']:,}"}
        for key in metrics["methods"]:
            kept, has_diverged = table["kept_start"].get(key), key in table["diverged"]
            mark = _DIVERGED if has_diverged else marks.KEPT_START * ((kept or 0) >= 0.5)
            cells[roster.name(key)] = f"{mark} {as_score(table['scores'][key], metric)}".strip()
            record: Record = {"table": name, "rows": table["rows"], "entry": key}
            record |= {f"test_{metric}": table["scores"][key], "kept_start": kept}
            record |= {"never_bound": table["never_bound"].get(key), "diverged": int(has_diverged)}
            records.append(record)
        rows.append(Row(cells))
    footnotes = _footnotes(rows)
    if any(each["diverged"] for each in records):
        footnotes.append(f"{_DIVERGED} Diverged, and is scored as a guess that ignores the inputs.")
    return replace(Table.of_rows(rows, footnotes=footnotes), records=records)
