"""A suite's metrics.json: every entry against the reference, with a table as one observation."""

import math
from functools import cache

import numpy as np
import pandas as pd

from beliefbox.core import metrics
from beliefbox.core.data import Array
from beliefbox.statistics.across import (
    FLOOR,
    cliques,
    log_scores,
    mean_ranks,
    robust_interval,
    told_apart,
)
from beliefbox.study.entries import is_stack
from beliefbox.trained.likelihood import exact_gain
from beliefbox.trained.model_file import load_model
from beliefbox.trained.partition import is_enumerable
from beliefbox_pipeline.evaluation.result_files import write_results
from beliefbox_pipeline.stored.results import VERSION, Json
from beliefbox_pipeline.stored.split_files import read_splits, read_test_rows
from beliefbox_pipeline.workspace.claims import CLAIMS, FEWEST_TABLES, Claim, of_representation
from beliefbox_pipeline.workspace.params import Experiment
from beliefbox_pipeline.workspace.paths import Workspace

_TIE = 1e-9
# Nats a row. A start that gains less over independent inputs has nothing to keep.
_LEAST_GAIN = 0.1

#: The entries of each row of the report. Those that differ only in δ form a path.
Paths = dict[str, list[str]]
#: What `evaluate_table` gave for each table.
Tables = dict[str, Json]


def evaluate_table(
    home: Workspace, table: str, experiment: Experiment, diverged: list[str]
) -> Json:
    """Score one table as any experiment is, and give what the suite needs of its results."""
    trained = {name: entry for name, entry in experiment.methods.items() if name not in diverged}
    labels = read_test_rows(home, table).labels.codes
    scores = dict.fromkeys(diverged, _scores_of_guessing(labels)[experiment.metric])
    kept_start, never_bound = {}, {}
    if trained:
        results = write_results(home, table, experiment.model_copy(update={"methods": trained}))
        scores = {
            name: entry[results.score_name] for name, entry in results.entries.items()
        } | scores
        for name in trained:
            runs = pd.DataFrame([results.scores_of(name, repeat) for repeat in experiment.repeats])
            moved = runs["best_epoch"] > 0
            kept_start[name] = float((~moved).mean())
            if "most_at_wall" in runs:
                never_bound[name] = float((moved & (runs["most_at_wall"] == 0)).mean())
    return {
        "rows": len(labels),
        "scores": scores,
        "diverged": diverged,
        "kept_start": kept_start,
        "never_bound": never_bound,
        "likelihood_kept": _likelihoods_kept(home, table, experiment, list(trained)),
    }


def _scores_of_guessing(labels: Array) -> dict[str, float]:
    """The scores of a classifier that gives every row the classes' shares as probabilities."""
    logs = np.log(np.maximum(np.bincount(labels), 1) / len(labels))
    return metrics.scores(np.tile(logs, (len(labels), 1)), labels, metric="roc_auc")


def _likelihoods_kept(
    home: Workspace, table: str, experiment: Experiment, entries: list[str]
) -> dict[str, float]:
    """The share of its start's gain in likelihood that each entry keeps, where that is exact."""
    if experiment.hidden_units != "sigmoid" or experiment.data.categories == "softmax":
        return {}
    splits = read_splits(home, table, experiment)
    width = next(iter(splits.values())).preprocessing.width

    @cache
    def gain(entry: str) -> float:
        gains = [
            exact_gain(load_model(home.artifact(table, entry, repeat)).rbms[0], split.data)
            for repeat, split in splits.items()
        ]
        return float(np.mean(gains))

    kept = {}
    for name in entries:
        start = experiment.start_of(name) or ""
        is_exact = is_enumerable(width, experiment.entry(name).layers[0])
        if is_stack(start) and is_exact and gain(start) > _LEAST_GAIN:
            kept[name] = gain(name) / gain(start)
    return kept


def suite_metrics(experiment: Experiment, tables: Tables, margin: float) -> Json:
    """`experiment` is that of any one table, as they all have the same entries."""
    entries = {name: experiment.entry(name).description for name in experiment.jobs}
    for name, description in entries.items():
        description["relative_delta"] = experiment.entry(name).recipe.get("relative_delta")
    paths, logs, rows = _log_scores(experiment, tables)
    reference = next(name for name, path in paths.items() if experiment.reference in path)
    scores = np.array(list(rows.values()))
    ranks = mean_ranks(scores)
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
            name: ratio_of(row - rows[reference], max(len(rows) - 1, 1))
            | {"rank": rank, "entries": paths[name]}
            for (name, row), rank in zip(rows.items(), ranks.tolist(), strict=True)
        },
        "cliques": [[list(rows)[at] for at in run] for run in cliques(ranks, told_apart(scores))],
        "methods": {
            name: ratio_of(row - rows[reference], max(len(logs) - 1, 1)) | _training(name, tables)
            for name, row in logs.items()
        },
        "entries": entries,
        "tables": tables,
    }


def _log_scores(
    experiment: Experiment, tables: Tables
) -> tuple[Paths, dict[str, Array], dict[str, Array]]:
    """The paths, then each entry's scores on the tables, then each path's."""
    scores = pd.DataFrame([table["scores"] for table in tables.values()]).dropna(axis=1)
    as_loss = np.vectorize(metrics.METRICS[experiment.metric].as_loss)
    paths = _paths(experiment)
    paths |= {name: [name] for name in scores.columns if name not in experiment.methods}
    logs = {name: log_scores(as_loss(scores[name])) for path in paths.values() for name in path}
    rows = {name: np.mean([logs[entry] for entry in path], axis=0) for name, path in paths.items()}
    return paths, logs, rows


def _paths(experiment: Experiment) -> Paths:
    """Entries that differ only in `relative_delta` are judged together, by their mean."""
    alike: dict[str, list[str]] = {}
    for entry in (experiment.entry(name) for name in experiment.jobs if not is_stack(name)):
        rest = [entry.method, entry.start, entry.recipe | {"relative_delta": None}]
        key = repr(rest) if entry.recipe.get("relative_delta") else entry.name
        alike.setdefault(key, []).append(entry.name)
    return {
        next((name for name in path if name == experiment.method_of(name)), path[0]): path
        for path in alike.values()
    }


def ratio_of(differences: Array, comparisons: int) -> Json:
    """One score divided by another on a typical table, from the differences of their logarithms."""
    interval = robust_interval(differences, comparisons)
    low, high = (math.exp(end) if abs(end) < 700 else None for end in (interval.low, interval.high))
    wins, losses = int((differences < -_TIE).sum()), int((differences > _TIE).sum())
    return {
        "ratio": math.exp(interval.mean),
        "low": low,
        "high": high,
        "wins": wins,
        "losses": losses,
        "ties": len(differences) - wins - losses,
        "worst": math.exp(differences.max()),
    }


def _training(entry: str, tables: Tables) -> dict[str, float]:
    """On how many tables an entry diverged, and the shares of its runs that tested nothing."""
    summary = {"diverged": sum(entry in table["diverged"] for table in tables.values())}
    shares = {
        name: [table[name][entry] for table in tables.values() if entry in table[name]]
        for name in ("kept_start", "never_bound")
    }
    return summary | {name: float(np.mean(values)) for name, values in shares.items() if values}


def verdicts_of(experiment: Experiment, tables: Tables, margin: float) -> dict[str, Json]:
    """Each claim was stated in advance, so it has its own 95%, which its intervals share."""
    paths, _, rows = _log_scores(experiment, tables)

    def judged(claim: Claim) -> Json:
        ends, evidence = {}, {}
        for method in claim.methods:
            if method in rows and claim.reference in rows:
                differences = rows[method] - rows[claim.reference]
                interval = robust_interval(differences, len(claim.methods))
                ends[method] = (interval.low, interval.high)
                verdict = claim.of_one(*ends[method], math.log1p(margin))
                evidence[method] = ratio_of(differences, len(claim.methods)) | {"verdict": verdict}
        verdict = claim.verdict(ends if len(tables) >= FEWEST_TABLES else {}, math.log1p(margin))
        return {"verdict": verdict, "against": claim.reference, "evidence": evidence}

    return {
        statement: judged(claim) if claim else _representation(paths, experiment, tables)
        for statement, claim in CLAIMS.items()
    }


def _representation(paths: Paths, experiment: Experiment, tables: Tables) -> Json:
    """Compare FFN-DBN's path with DBN-FFN, on a network whose likelihood can be summed exactly."""
    shares = pd.DataFrame([table["likelihood_kept"] for table in tables.values()])
    exact = [path for path in paths.values() if path[0] in shares]
    boxed, free = (
        next((path for path in exact if experiment.method_of(path[0]) == method), [])
        for method in ("ffn-dbn", "dbn-ffn")
    )
    # Losing all the gain counts as 0, however far below independent inputs it falls.
    shares = shares.reindex(columns=[*boxed, *free]).dropna().clip(0, 1)
    if not (boxed and free) or len(shares) < FEWEST_TABLES:
        return {"verdict": "undecided", "evidence": {}}
    in_box, without = (shares[path].mean(axis=1).to_numpy() for path in (boxed, free))
    kept, lead = robust_interval(in_box, 2), robust_interval(in_box - without, 2)
    evidence = {"tables": len(shares), "kept": vars(kept), "lead": vars(lead)}
    return {
        "verdict": of_representation(kept, lead),
        "evidence": evidence | {"by_entry": shares.mean().to_dict()},
    }
