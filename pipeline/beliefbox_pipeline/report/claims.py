"""The verdicts on one experiment, from its metrics.json alone."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from beliefbox.statistics.paired import margin_over_seeds
from beliefbox_pipeline.report.marks import marked, never_moved, starts_kept
from beliefbox_pipeline.report.roster import Metrics, Roster
from beliefbox_pipeline.report.words import as_difference, in_units, with_minus
from beliefbox_pipeline.study.claims import (
    CLAIMS,
    GOOD_SHARE,
    MARGIN,
    REFERENCE,
    Claim,
    Verdict,
    either,
    of_all,
)
from beliefbox_pipeline.study.entries import is_stack

FEWEST_SEEDS = 3
NEVER_BOUND = "its box never bound"


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    evidence: str


def judge(metrics: Metrics) -> dict[str, Finding]:
    """By statement: the paper's claims in its order, then the controls'."""
    findings = {
        statement: _compare(metrics, claim) if claim else _representation(metrics)
        for statement, claim in CLAIMS.items()
    }
    seeds = len(next(iter(metrics["methods"].values()))["seeds"])
    if seeds * metrics.get("folds", 1) >= FEWEST_SEEDS:
        return findings
    return {
        statement: Finding("undecided", f"Fewer than {FEWEST_SEEDS} seeds. {each.evidence}")
        for statement, each in findings.items()
    }


def margin_of(metrics: Metrics, reference: str) -> float:
    return MARGIN * float(metrics["methods"][reference][f"test_{metrics['metric']}"])


def about_the_margin(metrics: Metrics) -> str:
    margin, tolerance, metric = (
        margin_of(metrics, REFERENCE),
        metrics["tolerance"],
        metrics["metric"],
    )
    usual = (
        f"A difference does not matter if it is under the margin, {MARGIN:.0%} of the score that "
        f"it is set against: {in_units(margin, metric)} for DBN-FFN."
    )
    if np.isclose(margin, tolerance):
        return f"{usual} “No worse” means worse by less than that."
    return (
        f"{usual} “No worse” instead means worse by less than {in_units(tolerance, metric)}, the "
        "`tolerance` that this experiment was scored with, which says how much "
        "loss is acceptable on this data."
    )


def _compare(metrics: Metrics, claim: Claim) -> Finding:
    verdicts: list[Verdict] = []
    evidence, metric, roster = [], metrics["metric"], Roster(metrics)
    for method in claim.methods:
        entry, title = metrics["methods"].get(method, {}), roster.name(method)
        found = entry.get("against", {}).get(claim.reference)
        if found is None:
            verdicts.append("undecided")
            evidence.append(f"{title} was not tested against {roster.name(claim.reference)}.")
        elif flaw := flaw_of(entry, roster.start(method)):
            verdicts.append("undecided")
            evidence.append(f"{marked(title, entry)} tests nothing: {flaw}.")
        else:
            value, reach = found["value"], found["margin"]
            margin = margin_of(metrics, claim.reference)
            margin = metrics["tolerance"] if claim.relation == "no worse" else margin
            verdicts.append(claim.of_one(value - reach, value + reach, margin))
            is_its_start = never_moved(entry) and not reach
            gap = "gained nothing" if is_its_start else as_difference(found, metric)
            kept, seeds = starts_kept(entry), len(entry["seeds"])
            evidence.append(
                f"{marked(title, entry)} {gap}"
                + (f", and kept its start in {kept} of {seeds} seeds." if kept else ".")
            )
    return Finding(of_all(verdicts), " ".join(evidence))


def flaw_of(entry: dict[str, Any], start: str | None) -> str | None:
    """Why a method's runs say nothing about the method, if that is so for half its seeds.

    For one that carries on from a classifier, keeping its start is a result: it gained nothing.
    """
    seeds = list(entry["seeds"].values())
    moved = [each for each in seeds if each.get("best_epoch")]
    flawed = {NEVER_BOUND: sum(each.get("most_at_wall") == 0 for each in moved)}
    if start is None or is_stack(start):
        flawed["it never left its start"] = len(seeds) - len(moved)
    for flaw, count in flawed.items():
        if 2 * count >= len(seeds):
            return f"{flaw} in {count} of {len(seeds)} seeds"
    return None


def _representation(metrics: Metrics) -> Finding:
    if not (path := metrics.get("delta_path")):
        return Finding("undecided", "It needs the δ path (the setting delta_path).")
    boxed, free = (path["points"][label] for label in (path["delta"], "inf"))
    roster = Roster(metrics)
    subject = f"{roster.name(path['method'])} at δ = {path['delta']}"
    if flaw := flaw_of(boxed, roster.start(path["method"])):
        return Finding("undecided", f"{subject} tests nothing: {flaw}.")
    if "likelihood_kept" not in boxed:
        return Finding("undecided", "Its start models the inputs no better than independent ones.")
    kept, unboxed = (
        np.array([seed["likelihood_kept"] for seed in each["seeds"].values()])
        for each in (boxed, free)
    )
    margin, gain_margin = (
        margin_over_seeds(each) if len(each) > 1 else np.inf for each in (kept, kept - unboxed)
    )
    verdict = either(
        kept.mean() - margin > GOOD_SHARE and (kept - unboxed).mean() > gain_margin,
        kept.mean() + margin < GOOD_SHARE,
    )
    interval = f" ± {100 * margin:.0f}" if len(kept) > 1 else ""
    share, unboxed_share = (with_minus(f"{each.mean():.0%}") for each in (kept, unboxed))
    return Finding(
        verdict,
        f"{subject} keeps {share}{interval} of its start's gain in likelihood, "
        f"and {unboxed_share} without a box.",
    )
