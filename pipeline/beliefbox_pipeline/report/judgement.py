"""The tables that set each method against DBN-FFN and the paper. They read metrics.json alone."""

from typing import Any

from beliefbox.statistics.paired import Difference
from beliefbox_pipeline.report.claims import Metrics, flaw_of, judge
from beliefbox_pipeline.report.paper import paper_errors
from beliefbox_pipeline.report.tabular import Table
from beliefbox_pipeline.report.words import as_score, in_units, spelt_out, title_of
from beliefbox_pipeline.study.claims import REFERENCE


def judgement_tables(metrics: Metrics, paper: str | None) -> dict[str, Table]:
    tables = {}
    if metrics["test_rows"] and REFERENCE in metrics["methods"]:
        tables["differences"] = _differences(metrics, paper)
        rows = [[claim, each.verdict, each.evidence] for claim, each in judge(metrics).items()]
        tables["claims"] = Table(["Claim", "Verdict", "Evidence"], rows)
    if "delta_path" in metrics:
        tables["delta-path"] = _delta_path(metrics)
    if "label_curve" in metrics:
        tables["label-curve"] = _label_curve(metrics)
    return tables


def scored_name(metrics: Metrics) -> str:
    return f"{'test' if metrics['test_rows'] else 'validation'}_{metrics['metric']}"


def seed_likelihoods(point: dict[str, Any]) -> list[float]:
    return [each["log_likelihood"] for each in point["seeds"].values() if "log_likelihood" in each]


def _differences(metrics: Metrics, paper: str | None) -> Table:
    entries, metric = metrics["methods"] | metrics.get("baselines", {}), metrics["metric"]
    columns = {"Method": list(map(title_of, entries))}
    columns[f"Test {spelt_out(metric)}"] = [_score(metrics, each) for each in entries.values()]
    if paper and metric == "error":
        errors = paper_errors(paper)
        columns["Paper"] = [f"{errors[key]:.2f}%" if key in errors else "" for key in entries]
    found = [each.get("against", {}).get(REFERENCE) for each in entries.values()]
    columns["Minus DBN-FFN"] = [_difference(each, metric) for each in found]
    columns["Detectable"] = [in_units(each["detectable"], metric) if each else "" for each in found]
    for part in ("seen", "unseen"):
        if (name := f"test_error_{part}") in entries[REFERENCE]:
            cells = [as_score(each[name], name) for each in entries.values()]
            columns[f"{part.capitalize()} types"] = cells
    return Table.of_columns(columns)


def _delta_path(metrics: Metrics) -> Table:
    points = metrics["delta_path"]["points"]
    columns = {"δ": [label.replace("inf", "∞") for label in points]}
    heading = spelt_out(scored_name(metrics)).capitalize()
    columns[heading] = [_score(metrics, each) for each in points.values()]
    for heading, form in {
        "At the wall": "{share_at_wall:.1%}",
        "Log-likelihood": "{log_likelihood:.2f} ± {log_likelihood_error:.2f}",
        "Kept": "{likelihood_kept:.0%}",
    }.items():
        name = form[1:].partition(":")[0]
        columns[heading] = [
            form.format(**each) if name in each else "–" for each in points.values()
        ]
    # Chains that all miss a mode agree with one another, so their error alone would flatter.
    by_seed = list(map(seed_likelihoods, points.values()))
    if all(len(each) > 1 for each in by_seed):
        columns["Seeds’ log-likelihoods"] = [f"{min(e):.1f} to {max(e):.1f}" for e in by_seed]
    return Table.of_columns(columns)


def _label_curve(metrics: Metrics) -> Table:
    curve = metrics["label_curve"]
    columns = {"Method": list(map(title_of, next(iter(curve.values()))))}
    for label, entries in curve.items():
        heading = f"{int(label):,} labels" if label.isdigit() else "All labels"
        columns[heading] = [_score(metrics, e) + _mark(key, e) for key, e in entries.items()]
    return Table.of_columns(columns)


def _score(metrics: Metrics, entry: dict[str, Any]) -> str:
    name = scored_name(metrics)
    margin = f" ± {in_units(entry['test_margin'], name)}" if "test_margin" in entry else ""
    return as_score(entry[name], name) + margin


def _difference(found: dict[str, float] | None, metric: str) -> str:
    if found is None:
        return ""
    return f"{in_units(found['value'], metric, '+')} ± {in_units(found['margin'], metric)}"


def _mark(method: str, entry: dict[str, Any]) -> str:
    if flaw_of(method, entry):
        return " (tests nothing)"
    found = entry.get("against", {}).get(REFERENCE)
    verdict = Difference(**found).verdict if found else "tied"
    return "" if verdict == "tied" else f" ({verdict})"
