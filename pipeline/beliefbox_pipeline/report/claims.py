"""The paper's five claims and the controls' two questions, judged from metrics.json alone.

docs/comparing.md states these rules in words.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from beliefbox.methods import METHODS
from beliefbox.statistics.paired import margin_over_seeds
from beliefbox_pipeline.report.words import in_units, title_of
from beliefbox_pipeline.stored.results import LONGER, REFERENCE

Verdict = Literal["supported", "contradicted", "undecided"]
Metrics = dict[str, Any]

FEWEST_SEEDS = 3
#: A representation is good if it keeps this share of its start's gain over independent inputs.
GOOD_SHARE = 0.5


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    evidence: str


def judge(metrics: Metrics) -> dict[str, Finding]:
    """By statement: the paper's claims in its order, then the controls'."""
    tolerance = metrics.get("tolerance", 0.0)

    def is_worse(low: float, high: float) -> Verdict:
        return _verdict(low > 0, high < 0)

    def is_better(low: float, high: float) -> Verdict:
        return _verdict(high < 0, low > 0)

    def is_no_worse(low: float, high: float) -> Verdict:
        return _verdict(high < tolerance, low > tolerance)

    from_pretrained, from_tuned = ["ffn-dbn", "el-dbn"], ["ffn-dbnopt", "el-dbnopt"]
    findings = {
        "1. DBN+loss is worse than DBN-FFN": _compare(metrics, ["dbn-loss"], is_worse),
        "2. A box around the pretrained θ* is worse": _compare(metrics, from_pretrained, is_worse),
        "3. A box around the fine-tuned θ* is no worse": _compare(metrics, from_tuned, is_no_worse),
        "4. BL is better": _compare(metrics, ["bl"], is_better),
        "5. The box keeps a good representation": _representation(metrics),
        "Control: pretraining helps": _compare(metrics, ["ffn"], is_worse),
        "Control: DBNOPT beats extra epochs": _compare(metrics, from_tuned, is_better, LONGER),
    }
    if (
        len(next(iter(metrics["methods"].values()))["seeds"]) * metrics.get("folds", 1)
        >= FEWEST_SEEDS
    ):
        return findings
    return {
        statement: Finding("undecided", f"Fewer than {FEWEST_SEEDS} seeds. {each.evidence}")
        for statement, each in findings.items()
    }


def _verdict(supported: bool, contradicted: bool) -> Verdict:
    return "supported" if supported else "contradicted" if contradicted else "undecided"


def _compare(
    metrics: Metrics,
    methods: list[str],
    rule: Callable[[float, float], Verdict],
    reference: str = REFERENCE,
) -> Finding:
    """A claim about several methods needs them all, and falls with any one."""
    verdicts: list[Verdict] = []
    evidence = []
    for method in methods:
        entry, title = metrics["methods"].get(method, {}), METHODS[method].title
        found = entry.get("against", {}).get(reference)
        if found is None:
            verdicts.append("undecided")
            evidence.append(f"{title} was not tested against {METHODS[reference].title}.")
        elif flaw := flaw_of(method, entry):
            verdicts.append("undecided")
            evidence.append(f"{title} tests nothing: {flaw}.")
        else:
            value, margin, metric = found["value"], found["margin"], metrics["metric"]
            verdicts.append(rule(value - margin, value + margin))
            evidence.append(f"{title} {in_units(value, metric, '+')} ± {in_units(margin, metric)}.")
    verdict = _verdict(set(verdicts) == {"supported"}, "contradicted" in verdicts)
    return Finding(verdict, " ".join(evidence))


def flaw_of(method: str, entry: dict[str, Any]) -> str | None:
    """Why a method's runs say nothing about the method, if that is so for half its seeds."""
    seeds = list(entry["seeds"].values())
    flaws = {"best_epoch": "it never left its start"}
    flaws |= {"most_at_wall": "its box never bound"} if METHODS[method].boxed else {}
    for name, flaw in flaws.items():
        if 2 * (count := sum(not each.get(name) for each in seeds)) >= len(seeds):
            return f"{flaw} in {count} of {len(seeds)} seeds"
    return None


def _representation(metrics: Metrics) -> Finding:
    if not (path := metrics.get("delta_path")):
        return Finding("undecided", "It needs the δ path (the setting delta_path).")
    boxed, free = (path["points"][label] for label in (path["delta"], "inf"))
    subject = f"{title_of(path['method'])} at δ = {path['delta']}"
    if flaw := flaw_of(path["method"], boxed):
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
    verdict = _verdict(
        kept.mean() - margin > GOOD_SHARE and (kept - unboxed).mean() > gain_margin,
        kept.mean() + margin < GOOD_SHARE,
    )
    interval = f" ± {100 * margin:.0f}" if len(kept) > 1 else ""
    return Finding(
        verdict,
        f"{subject} keeps {kept.mean():.0%}{interval} of its start's gain in likelihood, "
        f"and {unboxed.mean():.0%} without a box.",
    )
