"""A suite's tables, from its metrics.json alone."""

from statistics import mean
from typing import cast

from beliefbox_pipeline.report import marks
from beliefbox_pipeline.report.claims import Finding, claims_table, not_tested
from beliefbox_pipeline.report.entry_names import EntryNames
from beliefbox_pipeline.report.tabular import Record, Row, Table
from beliefbox_pipeline.report.words import as_score, spelt_out, with_minus
from beliefbox_pipeline.stored.result_types import (
    ComparisonClaim,
    LikelihoodEvidence,
    Ratio,
    RepresentationClaim,
    SuiteMetrics,
)
from beliefbox_pipeline.study.claims import CLAIMS, of_all

_DIVERGED = "‡"


def suite_tables(metrics: SuiteMetrics) -> dict[str, Table]:
    names = EntryNames(metrics)
    findings = {statement: _finding(metrics, names, statement) for statement in CLAIMS}
    return {
        "claims": claims_table(findings, marks.OFTEN_KEPT),
        "ratios": _ratios(metrics, names),
        "training": _training(metrics, names),
        "scores": _scores(metrics, names),
    }


def ranked_rows(metrics: SuiteMetrics) -> list[str]:
    """The lowest ratio first."""
    return sorted(metrics["rows"], key=lambda key: metrics["rows"][key]["ratio"])


def row_mark(metrics: SuiteMetrics, key: str) -> str:
    return _mark(metrics, metrics["rows"][key]["entries"])


def row_verdict(metrics: SuiteMetrics, key: str) -> str:
    low, high = metrics["rows"][key]["low"], metrics["rows"][key]["high"]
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


def _mark(metrics: SuiteMetrics, entries: list[str]) -> str:
    kept = mean(metrics["methods"][each].get("kept_start", 0) for each in entries)
    return f" {marks.KEPT_START}" if kept >= 0.5 else ""


def _ratio_record(found: Ratio) -> Record:
    return {name: found[name] for name in ("ratio", "low", "high", "wins", "ties", "losses")}


def _counts(found: Ratio) -> str:
    return f"{found['wins']}/{found['ties']}/{found['losses']}"


def _finding(metrics: SuiteMetrics, names: EntryNames, statement: str) -> Finding:
    if not (claim := CLAIMS[statement]):
        kept = cast(RepresentationClaim, metrics["verdicts"][statement])
        ends = {"kept": kept["evidence"].get("kept", {}), "lead": kept["evidence"].get("lead", {})}
        record: Record = {f"{k}_{end}": at for k, own in ends.items() for end, at in own.items()}
        return Finding(kept["verdict"], likelihood_kept(kept["evidence"]), [record])
    found = cast(ComparisonClaim, metrics["verdicts"][statement])
    evidence, against = found["evidence"], found["against"]
    lines = [
        f"{names.name(key)}{row_mark(metrics, key)} {as_ratio(each)}, {_counts(each)}."
        if (each := evidence.get(key))
        else not_tested(names, key, against)
        for key in claim.methods
    ]
    verdicts = [evidence[k]["verdict"] if k in evidence else "undecided" for k in claim.methods]
    if of_all(verdicts) != found["verdict"]:
        lines.insert(0, "Too few tables to decide.")
    records = [{"method": k, "against": against, **_ratio_record(e)} for k, e in evidence.items()]
    return Finding(found["verdict"], " ".join(lines), records)


def likelihood_kept(evidence: LikelihoodEvidence) -> str:
    if not evidence:
        return "It needs FFN-DBN and DBN-FFN with few enough sigmoid units for an exact likelihood."
    kept, lead = (
        with_minus(
            "{:.0f} ({:.0f} to {:.0f})".format(*(100 * each[k] for k in ("mean", "low", "high")))
        )
        for each in (evidence["kept"], evidence["lead"])
    )
    return (
        f"On {evidence['tables']} tables the box keeps {kept} per cent of the start's gain in "
        f"likelihood, which is {lead} points more than without a box."
    )


def _ratios(metrics: SuiteMetrics, names: EntryNames) -> Table:
    rows, heading = [], f"{spelt_out(metrics['metric']).capitalize()} ratio"
    for key in ranked_rows(metrics):
        found, verdict = metrics["rows"][key], row_verdict(metrics, key)
        path = f", mean of {len(found['entries'])} δ" * (len(found["entries"]) > 1)
        is_rival = key != metrics["reference"]
        rows.append(row := Row({}, {"method": key, "title": names.name(key)}, names.colour(key)))
        row.add("Method", names.title(key) + path + row_mark(metrics, key))
        row.add(heading, as_ratio(found) if is_rival else "1", **_ratio_record(found))
        row.add("Wins, ties, losses", _counts(found) * is_rival)
        if worst := found.get("worst"):
            row.add("Worst table", f"{worst:.2f}" * is_rival, worst=worst)
        row.add("Mean rank", f"{found['rank']:.1f}", mean_rank=found["rank"])
        row.add("Verdict", verdict, verdict=verdict)
    return Table.of_rows(rows, ("Verdict",), marks.footnote(rows, marks.OFTEN_KEPT))


def _training(metrics: SuiteMetrics, names: EntryNames) -> Table:
    rows = []
    for key in (each for each in metrics["methods"] if each in metrics["entries"]):
        found, delta = metrics["methods"][key], metrics["entries"][key].get("relative_delta")
        kept, loose = found.get("kept_start"), found.get("never_bound")
        rows.append(row := Row({}, {"entry": key, "title": names.name(key)}, names.colour(key)))
        row.add("Entry", names.title(key) + _mark(metrics, [key]))
        row.add("Kept its start", "" if kept is None else f"{kept:.0%}", kept_start=kept)
        row.add("Never at the bound", "" if loose is None else f"{loose:.0%}", never_bound=loose)
        row.add("Diverged", str(found["diverged"]), diverged=found["diverged"])
        row.cells.update({"Relative δ": f"{delta:g}"} if delta else {})
        row.add("Ratio", f"{found['ratio']:.3f}", relative_delta=delta, **_ratio_record(found))
    return Table.of_rows(rows, footnotes=marks.footnote(rows, marks.OFTEN_KEPT))


def _scores(metrics: SuiteMetrics, names: EntryNames) -> Table:
    """Its CSV file has a line for each table and entry."""
    rows, records, metric = [], list[Record](), metrics["metric"]
    for name, table in metrics["tables"].items():
        cells = {"Table": name, "Test rows": f"{table['rows']:,}"}
        for key in metrics["methods"]:
            kept, has_diverged = table["kept_start"].get(key), key in table["diverged"]
            mark = _DIVERGED if has_diverged else marks.KEPT_START * ((kept or 0) >= 0.5)
            cells[names.name(key)] = f"{mark} {as_score(table['scores'][key], metric)}".strip()
            record: Record = {"table": name, "rows": table["rows"], "entry": key}
            record |= {f"test_{metric}": table["scores"][key], "kept_start": kept}
            record |= {"never_bound": table["never_bound"].get(key), "diverged": int(has_diverged)}
            records.append(record)
        rows.append(Row(cells))
    footnotes = marks.footnote(rows, marks.OFTEN_KEPT)
    if any(each["diverged"] for each in records):
        footnotes.append(f"{_DIVERGED} Diverged, and is scored as a guess that ignores the inputs.")
    return Table.of_rows(rows, footnotes=footnotes, records=records)
