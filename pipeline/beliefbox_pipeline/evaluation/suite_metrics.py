"""A suite's metrics.json: every entry against the reference, with a table as one draw."""

import math
from typing import Any

import numpy as np

from beliefbox.core.data import Array
from beliefbox.statistics.across import (
    FLOOR,
    cliques,
    log_scores,
    mean_interval,
    mean_ranks,
    told_apart,
)
from beliefbox_pipeline.evaluation.suite_table import TableResult
from beliefbox_pipeline.stored.results import BASELINES, VERSION
from beliefbox_pipeline.study.claims import CLAIMS, GOOD_SHARE, Claim, Verdict, either, of_all
from beliefbox_pipeline.study.entries import is_stack
from beliefbox_pipeline.study.params import Experiment

FEWEST_TABLES = 5
_TIE = 1e-9

Paths = dict[str, list[str]]


def suite_metrics(
    experiment: Experiment, tables: dict[str, TableResult], margin: float
) -> dict[str, Any]:
    """`experiment` is any one table's: they share their entries."""
    entries = {name: _description(experiment, name) for name in experiment.jobs}
    paths, logs, rows = _log_scores(experiment, tables)
    reference = next(key for key, own in paths.items() if experiment.reference in own)
    others = max(len(rows) - 1, 1)
    ranks = mean_ranks(scores := np.array(list(rows.values())))
    return {
        "version": VERSION,
        "suite": True,
        "metric": experiment.metric,
        "folds": experiment.data.folds,
        "seeds": experiment.seeds,
        "margin": margin,
        "floor": FLOOR,
        "reference": reference,
        "verdicts": verdicts_of(experiment, tables, margin),
        "rows": {
            key: _ratio(own - rows[reference], others)
            | {"rank": float(rank), "entries": paths[key]}
            for (key, own), rank in zip(rows.items(), ranks, strict=True)
        },
        "cliques": [[list(rows)[at] for at in own] for own in cliques(ranks, told_apart(scores))],
        "methods": {
            key: _ratio(own - rows[reference], max(len(logs) - 1, 1)) | _health(key, tables)
            for key, own in logs.items()
        },
        "entries": entries,
        "tables": {name: each.as_json(exclude={"key"}) for name, each in tables.items()},
    }


def _log_scores(
    experiment: Experiment, tables: dict[str, TableResult]
) -> tuple[Paths, dict[str, Array], dict[str, Array]]:
    """The paths, then each entry's scores on the tables, then each path's."""
    paths = _paths(experiment)
    paths |= {key: [key] for key in BASELINES if all(key in t.scores for t in tables.values())}
    logs = {
        key: log_scores(np.array([t.scores[key] for t in tables.values()]))
        for own in paths.values()
        for key in own
    }
    rows = {key: np.mean([logs[each] for each in own], axis=0) for key, own in paths.items()}
    return paths, logs, rows


def _description(experiment: Experiment, name: str) -> dict[str, Any]:
    entry = experiment.entry(name)
    return entry.description | {"relative_delta": entry.recipe.get("relative_delta")}


def _paths(experiment: Experiment) -> Paths:
    """Entries that differ only in `relative_delta` are judged together, by their mean."""
    alike: dict[str, list[str]] = {}
    for entry in (experiment.entry(name) for name in experiment.jobs if not is_stack(name)):
        rest = [entry.method, entry.start, entry.recipe | {"relative_delta": None}]
        key = repr(rest) if entry.recipe.get("relative_delta") else entry.name
        alike.setdefault(key, []).append(entry.name)
    return {
        next((each for each in own if each == experiment.method_of(each)), own[0]): own
        for own in alike.values()
    }


def _ratio(gaps: Array, comparisons: int) -> dict[str, Any]:
    found = mean_interval(gaps, comparisons)
    ends = [math.exp(end) if abs(end) < 700 else None for end in (found.low, found.high)]
    wins, losses = int((gaps < -_TIE).sum()), int((gaps > _TIE).sum())
    counts = {"wins": wins, "losses": losses, "ties": len(gaps) - wins - losses}
    return {"ratio": math.exp(found.mean), "low": ends[0], "high": ends[1], **counts}


def _health(entry: str, tables: dict[str, TableResult]) -> dict[str, Any]:
    found: dict[str, Any] = {"diverged": sum(entry in each.diverged for each in tables.values())}
    for name in ("kept_start", "never_bound"):
        shares = [own[entry] for each in tables.values() if entry in (own := getattr(each, name))]
        found |= {name: float(np.mean(shares))} if shares else {}
    return found


def verdicts_of(
    experiment: Experiment, tables: dict[str, TableResult], margin: float
) -> dict[str, Any]:
    paths, _, rows = _log_scores(experiment, tables)
    # Claim 5 has two intervals.
    comparisons = sum(len(claim.methods) if claim else 2 for claim in CLAIMS.values())

    def judged(claim: Claim) -> dict[str, Any]:
        verdicts: list[Verdict] = []
        evidence = {}
        for method in claim.methods:
            if method not in rows or claim.reference not in rows:
                verdicts.append("undecided")
                continue
            found = mean_interval(gaps := rows[method] - rows[claim.reference], comparisons)
            verdicts.append(claim.of_one(found.low, found.high, math.log1p(margin)))
            evidence[method] = _ratio(gaps, comparisons) | {"verdict": verdicts[-1]}
        verdict = of_all(verdicts) if len(tables) >= FEWEST_TABLES else "undecided"
        return {"verdict": verdict, "against": claim.reference, "evidence": evidence}

    return {
        statement: judged(claim)
        if claim
        else _representation(paths, experiment, tables, comparisons)
        for statement, claim in CLAIMS.items()
    }


def _representation(
    paths: Paths, experiment: Experiment, tables: dict[str, TableResult], comparisons: int
) -> dict[str, Any]:
    """Along FFN-DBN's path, and beside DBN-FFN, on a network small enough to sum exactly."""
    summed = {name for each in tables.values() for name in each.likelihood_kept}
    boxed, free = (
        next(
            (
                own
                for own in paths.values()
                if own[0] in summed and experiment.method_of(own[0]) == method
            ),
            [],
        )
        for method in ("ffn-dbn", "dbn-ffn")
    )
    usable = [
        own for each in tables.values() if {*boxed, *free} <= set(own := each.likelihood_kept)
    ]
    if not (boxed and free) or len(usable) < FEWEST_TABLES:
        return {"verdict": "undecided", "evidence": {}}

    def kept(entries: list[str]) -> Array:
        """Losing all the gain counts as 0, however far below independent inputs it falls."""
        return np.asarray(np.clip([[own[k] for k in entries] for own in usable], 0, 1).mean(axis=1))

    share, lead = (mean_interval(e, comparisons) for e in (kept(boxed), kept(boxed) - kept(free)))
    return {
        "verdict": either(share.low > GOOD_SHARE and lead.low > 0, share.high < GOOD_SHARE),
        "evidence": {
            "tables": len(usable),
            "kept": vars(share),
            "lead": vars(lead),
            "by_entry": {each: float(kept([each]).mean()) for each in (*boxed, *free)},
        },
    }
