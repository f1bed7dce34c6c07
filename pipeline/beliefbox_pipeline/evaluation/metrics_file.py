"""The contents of metrics.json: every number that a verdict rests on."""

from dataclasses import asdict
from functools import partial
from typing import Any

from beliefbox.core.data import Array
from beliefbox.statistics.paired import mean_margin, paired_difference
from beliefbox_pipeline.evaluation.entrants import Entrant, Field
from beliefbox_pipeline.stored.results import BASELINES, VERSION
from beliefbox_pipeline.study.claims import LONGER, MARGIN, REFERENCE
from beliefbox_pipeline.study.params import Experiment
from beliefbox_pipeline.study.series import DELTA_PATH, LABEL_CURVE, delta_label


def metrics_of(experiment: Experiment, field: Field, groups: Array | None) -> dict[str, Any]:
    """`groups` numbers the distinct test inputs, and is None if the test rows stay closed."""
    metrics: dict[str, Any] = {"version": VERSION, "reference": experiment.reference}
    metrics["entries"] = {name: experiment.entry(name).description for name in experiment.jobs}
    metrics["test_rows"] = 0 if groups is None else len(groups)
    metrics["metric"], folds = experiment.metric, experiment.data.folds
    metrics |= {"folds": folds} if folds else {}
    entries_of = partial(_entries, experiment, groups, field.test.folds if field.test else None)
    for key, entry in entries_of(field.entrants).items():
        metrics.setdefault("baselines" if key in BASELINES else "methods", {})[key] = entry
    if groups is not None and REFERENCE in field.entrants:
        usual = metrics["methods"][REFERENCE][f"test_{experiment.metric}"]
        metrics["tolerance"] = experiment.tolerance or MARGIN * usual
    if path := experiment.delta_path:
        points = {label: each[path.method] for label, each in field.series[DELTA_PATH].items()}
        for entrant in points.values():
            _add_likelihood_kept(entrant, start=points[delta_label(0)])
        metrics["delta_path"] = {
            "method": path.method,
            "delta": delta_label(experiment.methods[path.method].delta),
            "points": entries_of(points),
        }
    if experiment.label_curve:
        points_by_label = field.series[LABEL_CURVE].items()
        metrics["label_curve"] = {label: entries_of(each) for label, each in points_by_label}
    return metrics


def _entries(
    experiment: Experiment, groups: Array | None, folds: Array | None, entrants: dict[str, Entrant]
) -> dict[str, dict[str, Any]]:
    entries: dict[str, dict[str, Any]] = {key: each.means for key, each in entrants.items()}
    if groups is not None:
        for key, entrant in entrants.items():
            entries[key]["test_margin"] = mean_margin(entrant.losses, groups, folds)
        pairs = _comparisons(list(entrants), experiment)
        for key, other in pairs:
            found = paired_difference(
                entrants[key].losses, entrants[other].losses, groups, len(pairs), folds
            )
            entries[key].setdefault("against", {})[other] = asdict(found)
    for key, entrant in entrants.items():
        entries[key]["seeds"] = {str(seed): each.scores for seed, each in entrant.seeds.items()}
    return entries


def _comparisons(keys: list[str], experiment: Experiment) -> list[tuple[str, str]]:
    """Everything against the reference, and what carries on from DBN-FFN against that alone."""
    continued = [k for k in keys if k in experiment.methods and experiment.start_of(k) == REFERENCE]
    pairs = [(key, experiment.reference) for key in keys] + [(key, LONGER) for key in continued]
    return [(key, other) for key, other in pairs if key != other and other in keys]


def _add_likelihood_kept(entrant: Entrant, start: Entrant) -> None:
    """The share kept of the start's gain over independent inputs, if it had any."""
    for seed, scored in entrant.seeds.items():
        own, first = scored.scores, start.seeds[seed].scores
        if "log_likelihood" in own and "log_likelihood" in first:
            floor = first["independent_log_likelihood"]
            if (gain := first["log_likelihood"] - floor) > first["log_likelihood_error"]:
                own["likelihood_kept"] = (own["log_likelihood"] - floor) / gain
