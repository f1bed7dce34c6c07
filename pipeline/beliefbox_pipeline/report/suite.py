"""The report's section on a suite, from its metrics.json alone."""

import math
from collections import Counter
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from beliefbox.core.metrics import METRICS
from beliefbox_pipeline.report import figures
from beliefbox_pipeline.report.claims import Finding, claims_table, finding_on
from beliefbox_pipeline.report.page import Figure, Section, Table, view
from beliefbox_pipeline.report.words import (
    KEPT_START,
    Names,
    listed,
    marked,
    seed_count,
    verdict_sentences,
    with_minus,
)
from beliefbox_pipeline.stored.results import Json
from beliefbox_pipeline.workspace.claims import CLAIMS, FEWEST_TABLES, standing
from beliefbox_pipeline.workspace.suites import Suite

_RATIO = ["ratio", "low", "high", "wins", "ties", "losses"]
_COUNTS = "{wins}/{ties}/{losses}"
_DIVERGED = "‡"
# The mark needs half of the runs, as it would otherwise be on nearly every row.
_OFTEN, _OFTEN_IN_WORDS = 0.5, "in half of its runs or more"


def suite_section(name: str, suite: Suite, metrics: Json) -> Section:
    names, rows, findings = Names(metrics), ranked_rows(metrics), _findings(metrics)
    best, reference, tables = rows.iloc[0], names.name(metrics["reference"]), len(metrics["tables"])
    counts = Counter(finding.verdict for finding in findings.values()).most_common()
    claims = "Claims: " + ", ".join(f"{count} {verdict}" for verdict, count in counts) + "."
    how_to_read = (
        f"A ratio is a method's {_loss_of(metrics)} divided by that of {reference}, on a typical "
        "table. Below 1 is better, and the 95% interval is in brackets. Wins/ties/losses count "
        f"tables. A difference within the margin of {100 * metrics['margin']:g}% does not matter."
    )
    score, against = f"{_loss_of(metrics)} ratio 1", "It is the reference."
    if best.name != metrics["reference"]:
        score = f"{_loss_of(metrics)} ratio {as_ratio(dict(best))}"
        against = f"Against {reference}: {best['verdict']}."
    blocks: list[Table | Figure] = [_ratio_table(metrics, rows)]
    if findings:
        note = (
            "The figures are ratios to DBN-FFN, and for the control of extra epochs to DBN-FFN, "
            "longer. Each claim has a 95% of its own, so these intervals are narrower than those "
            f"above. “No worse” means worse by less than {100 * metrics['margin']:g}%."
        )
        table = claims_table(findings, "Claims of the paper, across the tables", note)
        blocks.append(table.with_mark_explained(_OFTEN_IN_WORDS))
    if len(rows) > 1:
        note = (
            "The best method on a table has rank 1. A bar joins methods that cannot be told apart, "
            "by Wilcoxon’s signed-rank test on each pair with Holm’s correction."
        )
        svg = figures.critical_differences(rows, metrics["cliques"])
        blocks.append(Figure("critical-differences", "Critical differences", svg, note))
    note = "The 95% intervals are simultaneous. One inside the band is no difference that matters."
    folds = f" and {metrics['folds']} folds" if metrics["folds"] else ""
    return Section(
        name,
        subject=_subject(suite),
        setup=f"{suite.about} Each of the {tables} tables counts as one observation, with "
        f"{seed_count(len(metrics['seeds']))}{folds}.".strip(),
        title="The lowest ratio",
        headline=f"{best['title']}: {score}",
        summary={
            "Method": marked(best["title"], best["kept_start"]),
            "Score": score,
            "Findings": f"{against} {claims}" if findings else against,
            "method": best.name,
            "measure": f"{metrics['metric']}_ratio",
            "score": best["ratio"],
            "low": best["low"],
            "high": best["high"],
        },
        blocks=[*blocks, _training_table(metrics), _score_table(metrics)],
        lead=Figure("forest-plot", "Forest plot", forest_plot(metrics), note),
        standings=verdict_sentences(dict(rows.set_index("title")["verdict"]), reference, most=6)
        + ([claims] if findings else []),
        printed=["training", "ratios", "claims"],
        how_to_read=how_to_read,
        explanation=[how_to_read],
        entries=[
            (names.name(key), names.colour(key), names.about(key)) for key in metrics["methods"]
        ],
    )


def _subject(suite: Suite) -> str:
    if suite.table_set:
        return f"Predicting the class in each table of {suite.table_set}."
    tables = [
        f"{data.get('label')!r} in {PurePath(data['file']).name}"
        for data in suite.data_by_table.values()
    ]
    return f"Predicting {listed(tables, 8)}."


def _loss_of(metrics: Json) -> str:
    metric = METRICS[metrics["metric"]]
    return metric.title if metric.sign > 0 else f"1 − {metric.title}"


def ranked_rows(metrics: Json) -> pd.DataFrame:
    """A row for each method or path of δ, the lowest ratio first."""
    names, rows = Names(metrics), pd.DataFrame.from_dict(metrics["rows"], orient="index")
    rows = rows.astype({"low": float, "high": float}).sort_values("ratio", kind="stable")
    lows, highs = np.log(rows["low"]).tolist(), np.log(rows["high"]).tolist()
    margin = math.log1p(metrics["margin"])
    rows["verdict"] = [standing(low, high, margin) for low, high in zip(lows, highs, strict=True)]
    rows.loc[metrics["reference"], "verdict"] = "the reference"
    rows["kept_start"] = [
        np.mean([metrics["methods"][entry].get("kept_start", 0) for entry in path]) >= _OFTEN
        for path in rows["entries"]
    ]
    short = list(map(marked, rows.index.map(names.short), rows["kept_start"]))
    return rows.assign(
        title=rows.index.map(names.name), short=short, colour=rows.index.map(names.colour)
    )


def forest_plot(metrics: Json) -> bytes:
    label = (
        f"Test {_loss_of(metrics)} divided by that of {Names(metrics).short(metrics['reference'])}"
    )
    return figures.forest_plot(ranked_rows(metrics), metrics["margin"], label)


def as_ratio(ratio: Mapping[Any, Any]) -> str:
    if pd.isna(ratio["low"]) or pd.isna(ratio["high"]):
        return f"{ratio['ratio']:.3f}"
    return f"{ratio['ratio']:.3f} ({ratio['low']:.3f} to {ratio['high']:.3f})"


def as_share(interval: Json) -> str:
    return with_minus("{mean:z.0%} ({low:z.0%} to {high:z.0%})".format_map(interval))


def _findings(metrics: Json) -> dict[str, Finding]:
    """On those claims that an entry bears on."""
    names, kept_start, findings = Names(metrics), ranked_rows(metrics)["kept_start"], {}
    for statement, claim in CLAIMS.items():
        verdict, evidence = (metrics["verdicts"][statement][key] for key in ("verdict", "evidence"))
        if evidence and claim:
            tested = {}
            for method, ratio in evidence.items():
                title = marked(names.name(method), kept_start[method])
                sentence = f"{title} {as_ratio(ratio)}, {_COUNTS.format_map(ratio)}."
                tested[method] = (sentence, {key: ratio[key] for key in _RATIO})
            findings[statement] = finding_on(claim, verdict, names, tested)
            if len(metrics["tables"]) < FEWEST_TABLES:
                findings[statement] = findings[statement].withheld("Too few tables to decide.")
        elif evidence:
            line = {
                f"{key}_{end}": at for key in ("kept", "lead") for end, at in evidence[key].items()
            }
            sentence = (
                f"On {evidence['tables']} tables the box keeps {as_share(evidence['kept'])} of the "
                f"start's gain in likelihood. Its lead over no box is {as_share(evidence['lead'])}."
            )
            findings[statement] = Finding(verdict, sentence, [line])
    return findings


def _ratio_table(metrics: Json, rows: pd.DataFrame) -> Table:
    names, reference = Names(metrics), metrics["reference"]
    data = rows.filter(["title", *_RATIO, "worst", "rank", "verdict"])
    paths = [f", mean of {len(path)} δ" if len(path) > 1 else "" for path in rows["entries"]]
    columns = {
        "Method": list(map(marked, rows.index.map(names.title) + paths, rows["kept_start"])),
        "Ratio": list(map(as_ratio, data.to_dict("records"))),
        "Wins, ties, losses": _COUNTS,
        "Worst table": "{worst:.2f}",
        "Mean rank": "{rank:.1f}",
        "Verdict": data["verdict"],
    }
    shown = view(data, columns)
    shown.loc[reference, ["Ratio", "Wins, ties, losses", "Worst table"]] = ["1", "", ""]
    note = (
        "A few tables cannot sway a ratio, so look at the worst table too. "
        f"{METRICS[metrics['metric']].text(metrics['floor'])} is added to both sides of a ratio, "
        "so that two errors against one on an easy table do not count as twice as bad. Entries "
        "that differ only in `relative_delta` share a row, and are judged by their mean."
    )
    data = data.rename(columns={"rank": "mean_rank"}).reset_index(names="method")
    title = f"Ratios to {names.name(reference)}"
    table = Table("ratios", title, shown, data, note, list(rows["colour"]), words=["Verdict"])
    return table.with_mark_explained(_OFTEN_IN_WORDS)


def _training_table(metrics: Json) -> Table:
    names = Names(metrics)
    entries = {key: entry | metrics["methods"][key] for key, entry in names.entries.items()}
    columns = ["title", "kept_start", "never_bound", "diverged", "relative_delta", *_RATIO]
    data = pd.DataFrame.from_dict(entries, orient="index").reindex(columns=columns)
    shown = {
        "Entry": list(map(marked, data.index.map(names.title), data["kept_start"] >= _OFTEN)),
        "Kept its start": "{kept_start:.0%}",
        "Never at the bound": "{never_bound:.0%}",
        "Diverged": data["diverged"],
        "Relative δ": "{relative_delta:g}",
        "Ratio": "{ratio:.3f}",
    }
    note = (
        "The share of an entry’s runs that kept their start, which counts as no gain, and in which "
        "no weight reached the bound. “Diverged” counts tables."
    )
    frames = view(data, shown), data.reset_index(names="entry")
    table = Table("training", "Training", *frames, note, list(map(names.colour, entries)))
    return table.with_mark_explained(_OFTEN_IN_WORDS)


def _score_table(metrics: Json) -> Table:
    """Its CSV file has a line for each table and entry."""
    names, metric, shown, lines = Names(metrics), METRICS[metrics["metric"]], [], []
    for name, table in metrics["tables"].items():
        cells = {"Table": name, "Test rows": f"{table['rows']:,}"}
        for entry in metrics["methods"]:
            score, kept = table["scores"][entry], table["kept_start"].get(entry)
            mark = f"{KEPT_START} " if (kept or 0) >= _OFTEN else ""
            mark = f"{_DIVERGED} " if entry in table["diverged"] else mark
            cells[names.name(entry)] = mark + metric.text(score)
            lines.append(
                {
                    "table": name,
                    "rows": table["rows"],
                    "entry": entry,
                    f"test_{metrics['metric']}": score,
                    "kept_start": kept,
                    "never_bound": table["never_bound"].get(entry),
                    "diverged": int(entry in table["diverged"]),
                }
            )
        shown.append(cells)
    note = f"Test {metric.title}. {'Lower' if metric.sign > 0 else 'Higher'} is better."
    scores = Table("scores", "Scores by table", pd.DataFrame(shown), pd.DataFrame(lines), note)
    if scores.data["diverged"].any():
        scores.footnotes.append(
            f"{_DIVERGED} Diverged, and is scored as a guess that ignores the inputs."
        )
    return scores.with_mark_explained(_OFTEN_IN_WORDS)
