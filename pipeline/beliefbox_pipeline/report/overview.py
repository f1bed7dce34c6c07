"""The table that opens a report of several experiments or suites."""

from beliefbox_pipeline.report import marks
from beliefbox_pipeline.report.conclusions import (
    against_baselines,
    beaten_by,
    model_path,
    pick_score,
)
from beliefbox_pipeline.report.judgement import scored_name
from beliefbox_pipeline.report.section import ExperimentSection, Section
from beliefbox_pipeline.report.suite_conclusions import bears_on_claims, verdict_counts
from beliefbox_pipeline.report.suite_tables import as_ratio, ranked_rows, row_mark, row_verdict
from beliefbox_pipeline.report.tabular import Record, Row, Table
from beliefbox_pipeline.report.words import spelt_out


def overview_table(sections: list[Section]) -> Table:
    rows = [
        _of_experiment(each) if isinstance(each, ExperimentSection) else _of_suite(each)
        for each in sections
    ]
    is_marked = any(marks.KEPT_START in each.cells["Method"] for each in rows)
    return Table.of_rows(rows, ("Method", "Score", "Findings"), [f"{marks.MEANING}."] * is_marked)


def _of_experiment(section: ExperimentSection) -> Row:
    results, name = section.results, scored_name(section.metrics)
    best = results.best[0]
    entry = results.entrants[best]
    verdicts = beaten_by(results) + against_baselines(results)
    cells = {
        "Study": section.name,
        "Method": marks.marked(section.roster.name(best), entry),
        "Score": f"{spelt_out(name)} {pick_score(results)}",
        "Findings": " ".join(verdicts) or "No baseline was tested.",
    }
    record: Record = {"study": section.name, "method": best, "measure": name, "score": entry[name]}
    margin = entry.get("test_margin")
    record |= {"low": margin and entry[name] - margin, "high": margin and entry[name] + margin}
    return Row(cells, record | {"model": model_path(results)})


def _of_suite(section: Section) -> Row:
    metrics, roster = section.metrics, section.roster
    best, measure = ranked_rows(metrics)[0], f"{metrics['metric']}_ratio"
    found, is_reference = metrics["rows"][best], best == roster.reference
    standing = f"Against {roster.name(roster.reference)}: {row_verdict(metrics, best)}."
    claims = [f"Claims: {verdict_counts(metrics)}."] * bears_on_claims(metrics)
    cells = {
        "Study": section.name,
        "Method": roster.name(best) + row_mark(metrics, best),
        "Score": f"{spelt_out(measure)} {1 if is_reference else as_ratio(found)}",
        "Findings": " ".join(["It is the reference." if is_reference else standing, *claims]),
    }
    record: Record = {"study": section.name, "method": best, "measure": measure}
    return Row(
        cells, record | {"score": found["ratio"], "low": found["low"], "high": found["high"]}
    )
