"""The paper's own figures, and what one experiment says of its claims, from metrics.json alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from beliefbox.methods import REFERENCE
from beliefbox.statistics.across import mean_interval
from beliefbox.study.entries import is_stack
from beliefbox_pipeline.report.page import Table
from beliefbox_pipeline.report.words import Names, how_to_read, marked, with_minus
from beliefbox_pipeline.stored.results import Json, Results, score_table
from beliefbox_pipeline.workspace.claims import CLAIMS, MARGIN, Claim, Verdict, of_representation

FEWEST_REPEATS = 3
NEVER_BOUND = "no weight reached the bound"
PAPER_TITLES = {
    "mnist-shallow": "shallow MNIST",
    "mnist-deep": "deep MNIST",
    "kdd-20": "20% of the full KDD file",
    "kdd-30": "30% of the full KDD file",
    "kdd-40": "40% of the full KDD file",
    "isolet": "ISOLET",
}
#: Test errors in per cent from Koo and Klabjan (arXiv:1804.09812), one run each.
PAPER_ERRORS = pd.DataFrame(
    {
        "dbn-ffn": (1.17, 1.14, 7.41, 7.19, 7.31, 3.12),
        "dbn-loss": (1.61, 1.64, 7.29, 7.30, 7.35, 4.09),
        "el-dbn": (1.35, 1.30, 8.35, 7.69, 7.69, 3.38),
        "el-dbnopt": (1.17, 1.13, 7.34, 7.18, 7.31, 3.44),
        "ffn-dbn": (1.17, 1.29, 7.53, 7.45, 7.56, 3.12),
        "ffn-dbnopt": (1.16, 1.09, 7.32, 7.14, 7.31, 3.12),
        "bl": (1.61, 1.72, 7.19, 7.21, 7.08, 3.96),
    },
    list(PAPER_TITLES),
).T


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    evidence: str
    #: For the CSV file, a line for each comparison that the verdict rests on.
    lines: Sequence[Json]

    def withheld(self, reason: str) -> "Finding":
        return Finding("undecided", f"{reason} {self.evidence}", self.lines)


def finding_on(
    claim: Claim, verdict: Verdict, names: Names, tested: Mapping[str, tuple[str, Json]]
) -> Finding:
    """`tested` has a sentence and the numbers for those of the claim's methods that were run."""
    untested = f"was not tested against {names.name(claim.reference)}."
    sentences = [
        tested[method][0] if method in tested else f"{names.name(method)} {untested}"
        for method in claim.methods
    ]
    lines = [{"method": key, "against": claim.reference, **tested[key][1]} for key in tested]
    return Finding(verdict, " ".join(sentences), lines)


def claims_table(findings: dict[str, Finding], title: str, note: str) -> Table:
    """An experiment's or a suite's findings."""
    shown = [(claim, finding.verdict, finding.evidence) for claim, finding in findings.items()]
    lines = [
        {"claim": claim, "verdict": finding.verdict, **line, "evidence": finding.evidence}
        for claim, finding in findings.items()
        for line in finding.lines
    ]
    frames = pd.DataFrame(shown, columns=["Claim", "Verdict", "Evidence"]), pd.DataFrame(lines)
    return Table("claims", title, *frames, note, is_prose=True)


def claims_of(results: Results, is_of_the_paper: bool) -> list[Table]:
    """The table, if the study decides a claim or was made to test them."""
    findings = judge(results) if results.tested and REFERENCE in results.metrics["methods"] else {}
    is_asked_for = is_of_the_paper or "delta_path" in results.metrics
    if not any(is_asked_for or finding.verdict != "undecided" for finding in findings.values()):
        return []
    note = (
        "The figures are differences from DBN-FFN, and for the control of extra epochs from "
        f"DBN-FFN, longer. {how_to_read(results.metric)} {about_the_margin(results)}"
    )
    return [claims_table(findings, "Claims of the paper, on this data", note).with_mark_explained()]


def judge(results: Results) -> dict[str, Finding]:
    """The findings on those of the paper's claims and the controls that an entry bears on."""
    repeats = results.scores["seeds"].iloc[0] * results.metrics.get("folds", 1)
    findings = {}
    for statement, claim in CLAIMS.items():
        finding = _compare(results, claim) if claim else _representation(results)
        if finding:
            too_few = finding.withheld(f"Fewer than {FEWEST_REPEATS} seeds.")
            findings[statement] = finding if repeats >= FEWEST_REPEATS else too_few
    return findings


def _margin(results: Results, reference: str) -> float:
    return MARGIN * results.metric.as_loss(results.entries[reference][results.score_name])


def about_the_margin(results: Results) -> str:
    margin, tolerance = _margin(results, REFERENCE), results.metrics["tolerance"]
    usual = (
        f"A difference does not matter if it is under the margin, {MARGIN:.0%} of the error that "
        f"it is compared with: {results.metric.number(margin)} for DBN-FFN."
    )
    if np.isclose(margin, tolerance):
        return f"{usual} “No worse” means worse by less than that."
    return (
        f"{usual} “No worse” instead means worse by less than {results.metric.number(tolerance)}, "
        "the `tolerance` that this experiment was scored with."
    )


def _compare(results: Results, claim: Claim) -> Finding | None:
    names, metric, scores = Names(results.metrics), results.metric, results.scores
    differences = results.against(claim.reference).filter(claim.methods, axis=0)
    if differences.empty:
        return None
    intervals, tested = {}, {}
    for method in differences.index:
        line = {key: differences[key][method] for key in ("difference", "margin", "low", "high")}
        kept, seeds = scores["seeds_that_kept_start"][method], scores["seeds"][method]
        if flaw := flaw_of(scores, method, names.entries[method]["start"]):
            outcome = f"tests nothing: {flaw}"
        else:
            loss = metric.sign * line["difference"]
            intervals[method] = (loss - line["margin"], loss + line["margin"])
            outcome = metric.difference_text(line["difference"], line["margin"])
            if kept == seeds and not line["margin"]:
                outcome = "gained nothing"
            outcome += f", and kept its start in {kept} of {seeds} seeds" if kept else ""
        tested[method] = (f"{marked(names.name(method), kept)} {outcome}.", line)
    margin = _margin(results, claim.reference)
    if claim.relation == "no worse":
        margin = results.metrics["tolerance"]
    return finding_on(claim, claim.verdict(intervals, margin), names, tested)


def flaw_of(scores: pd.DataFrame, row: str, start: str | None) -> str | None:
    """Why a row's runs say nothing about a method with this start, if half of them don't.

    If a method continues a trained classifier, keeping its start is a result: it gained nothing.
    """
    seeds, kept = scores["seeds"][row], scores["seeds_that_kept_start"][row]
    if 2 * kept >= seeds and (start is None or is_stack(start)):
        return f"it never left its start in {kept} of {seeds} seeds"
    loose = scores["seeds_never_at_bound"][row]
    return f"{NEVER_BOUND} in {loose} of {seeds} seeds" if 2 * loose >= seeds else None


def _representation(results: Results) -> Finding | None:
    path, names = results.metrics.get("delta_path"), Names(results.metrics)
    if not path:
        return None
    subject = f"{names.name(path['method'])} at δ = {path['delta']}"
    lines = [{"method": path["method"]}]
    start = names.entries[path["method"]]["start"]
    if flaw := flaw_of(score_table(path["points"]), path["delta"], start):
        return Finding("undecided", f"{subject} tests nothing: {flaw}.", lines)
    if "likelihood_kept" not in path["points"][path["delta"]]:
        reason = "Its start models the inputs no better than independent ones."
        return Finding("undecided", reason, lines)
    boxed, free = (
        np.array([seed["likelihood_kept"] for seed in path["points"][delta]["seeds"].values()])
        for delta in (path["delta"], "inf")
    )
    kept, lead = mean_interval(boxed, 1), mean_interval(boxed - free, 1)
    interval = f" ± {100 * (kept.high - kept.mean):.0f}" if len(boxed) > 1 else ""
    share, free_share = (with_minus(f"{shares.mean():.0%}") for shares in (boxed, free))
    evidence = (
        f"{subject} keeps {share}{interval} of its start's gain in likelihood, "
        f"and {free_share} without a box."
    )
    return Finding(of_representation(kept, lead), evidence, lines)
