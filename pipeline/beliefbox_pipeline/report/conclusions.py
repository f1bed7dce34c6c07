"""An experiment in sentences: what it found, the cautions with their remedies, and what to try."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
import pandas as pd

from beliefbox.core.baselines import BASELINES, MAJORITY
from beliefbox.core.decision import COVERAGE
from beliefbox.core.metrics import METRICS, metric_of
from beliefbox.statistics.paired import FOR_FEW_ROWS, few_rows_notice
from beliefbox.training.health import NO_BETTER, Majority
from beliefbox_pipeline.report.claims import FEWEST_REPEATS, NEVER_BOUND
from beliefbox_pipeline.report.page import Caution
from beliefbox_pipeline.report.words import (
    Names,
    are,
    command,
    listed,
    seed_count,
    shortened,
    verdict_sentences,
)
from beliefbox_pipeline.stored.results import Json, Results
from beliefbox_pipeline.workspace.params import Experiment

# Many rows can reveal an error that is too small to matter. This factor in the odds matters.
_ODDS_FACTOR = 1.25
# A band with this share of the rows needs an interval that reaches no further than `_REACH`.
_MAIN_SHARE, _REACH = 0.1, 0.12
# Small probabilities are confirmed only where this many are expected to come true.
_SMALL, _FEWEST_EXPECTED = 0.1, 5
#: The kind of the caution that stands beside the model's path.
BEATEN = "beaten"
_MOST_STEPS, _MOST_NAMED = 2, 12
_FOLDS = 5
# With more test rows than this, folds cost more than they tell.
_FEW_ROWS = 2000
# A validation log loss that ends at this multiple of its lowest is a sign of overfitting.
_OVERFITTED = 1.1
# On noisy tables this helps more often than fewer epochs do.
_DROPOUT, _MUCH_DROPOUT = 0.6, 0.5
# Many rows can reveal a shortfall in coverage that is too small to matter.
_POOR_COVERAGE = COVERAGE - 0.03


def why_selected(results: Results) -> list[str]:
    """With any tie on the validation rows, and what broke it."""
    names, selected = Names(results.metrics), results.selected
    title, reference = names.name(selected), results.details["best"].get("usual")
    if len(results.metrics["methods"]) == 1:
        return []
    if results.details["refit"]:
        return [
            f"The selected method is {title}. With `data.refit` the validation rows were trained "
            "on, so they cannot choose."
        ]
    name = f"validation_{results.metrics['metric']}"
    metric, scores = metric_of(name), results.scores.drop(results.baselines)
    value, rivals = scores[name][selected], scores[name].drop(selected)
    if selected == reference:
        lines = [f"The selected method is {title}: no other clearly beats it on {metric.title}."]
        best = min(rivals, key=metric.as_loss)
        if metric.as_loss(best) <= metric.as_loss(value):
            leaders = listed(list(map(names.name, rivals.index[rivals == best])))
            lines.append(
                f"There its {metric.text(value)} is tied with the {metric.text(best)} of "
                f"{leaders}, and a tie goes to {title} as the reference."
            )
        return lines
    reason = f": it clearly beats {names.name(reference)} on" if reference else ", by"
    lines = [f"The selected method is {title}{reason} {metric.title}."]
    if level := list(map(names.name, rivals.index[rivals == value])):
        lines.append(
            f"It is level with {listed(level)} at {metric.text(value)}. Such a tie goes to the "
            "lower validation log loss, and then to the first in the table."
        )
    return lines


def about_the_model(results: Results) -> list[str]:
    """What the file is, and how the selected method's score applies to it."""
    seed, seeds, lines = results.best_repeat.seed, results.entries[results.selected]["seeds"], []
    if results.details.get("handover"):
        lines.append(
            "The final model was trained on all labelled rows outside any separate test set."
        )
    elif "folds" in results.metrics:
        lines.append(f"The model is the first fold's, of seed {seed}. The score is over all folds.")
    elif len(seeds) > 1:
        which = "first" if results.details["refit"] else "best on the validation rows"
        score = results.metric.text(seeds[str(seed)][results.score_name])
        lines.append(
            f"The model is seed {seed}, the {which} of {len(seeds)}. Its own "
            f"{results.metric.title} is {score}."
        )
    if kept := results.scores["seeds_that_kept_start"][results.selected]:
        lines.append(f"The selected method kept its start in {kept} of {seed_count(len(seeds))}.")
    if results.details.get("decides_by_costs"):
        lines.append("Every classifier predicts the class of least expected cost.")
    return lines


def about_the_misses(results: Results, target: str) -> list[str]:
    """In regression, how far off a prediction usually is."""
    misses, number = results.details.get("misses"), METRICS["mae"].number
    if not misses:
        return []
    return [
        f"The typical miss is {number(misses['typical_miss'])}: half of the predictions are closer "
        f"than that to the true {target!r}.",
        f"The {COVERAGE:.0%} intervals are usually {number(misses['typical_width'])} wide, and "
        f"held {misses['coverage']:.1%} of the test rows' targets{_first_seed(results)}.",
    ]


def _first_seed(results: Results) -> str:
    """The table has the mean over the seeds."""
    seeds = results.details["seeds"]
    return f", with seed {seeds[0]}" if len(seeds) > 1 else ""


def against_baselines(results: Results) -> list[str]:
    """Those that are no better than the selected method. The others get a caution."""
    verdicts, lines = results.against_selected["verdict"], []
    verdicts = verdicts[verdicts.index.isin(results.baselines) & (verdicts != "better")]
    if MAJORITY in verdicts:
        clearly = "clearly" if verdicts.pop(MAJORITY) == "worse" else "not clearly"
        lines.append(f"The selected method is {clearly} better than predicting the majority class.")
    by_name = dict(verdicts.rename(Names(results.metrics).name))
    return lines + verdict_sentences(by_name, "the selected method")


def against_methods(results: Results) -> list[str]:
    if not results.tested:
        return ["The test rows were not scored (score_test: false)."]
    verdicts = results.against_selected["verdict"].drop(results.baselines)
    verdicts = verdicts.rename(Names(results.metrics).name)
    apart = verdict_sentences(dict(verdicts[verdicts != "tied"]), "the selected method")
    lines = [f"On the test rows {sentence}" for sentence in apart]
    if tied := list(verdicts.index[verdicts == "tied"]):
        share = "all" if len(tied) == len(verdicts) else f"{len(tied)} of the"
        who = f"{share} {len(verdicts)} other methods" if len(tied) > 2 else listed(tied)
        lines.append(
            f"The selected method is tied with {who}: {results.metrics['test_rows']:,} test rows "
            f"and {seed_count(len(results.details['seeds']))} cannot tell them apart."
        )
    return lines


def about_the_probabilities(results: Results) -> list[str]:
    """Unless they are clearly wrong, which `wrong_probabilities` tells."""
    bands, rows = _bands(results), results.metrics["test_rows"]
    if not bands or wrong_probabilities(results):
        return []
    main = [band for band in bands if band["cases"] >= _MAIN_SHARE * rows]
    if any(band["high"] - band["low"] > 2 * _REACH for band in main):
        return [f"{rows:,} test rows are too few to tell whether the probabilities can be trusted."]
    trusted = f"The probabilities can be trusted, as far as {rows:,} test rows can tell"
    for band in bands:
        if band["to"] <= _SMALL and band["cases"] * band["stated"] >= _FEWEST_EXPECTED:
            return [f"{trusted}: {_evidence(results, band)}."]
    return [f"{trusted}, but those under {_SMALL:.0%}{_of_class(results)} are too few to check."]


def wrong_probabilities(results: Results) -> str | None:
    missed = [
        band
        for band in _bands(results)
        if not band["low"] <= band["stated"] <= band["high"] and _odds_factor(band) > _ODDS_FACTOR
    ]
    if not missed:
        return None
    worst = max(missed, key=_odds_factor)
    return f"The probabilities cannot be taken at face value: {_evidence(results, worst)}."


def _bands(results: Results) -> list[Json]:
    """There are none if the test rows were not scored, and in older results."""
    return list(results.details.get("probabilities", {}).get("bands", []))


def _odds_factor(band: Json) -> float:
    """The factor between the stated and observed odds. Adding half a case keeps it finite."""
    half = 0.5 / band["cases"]
    stated, observed = ((p + half) / (1 - p + half) for p in (band["stated"], band["observed"]))
    return float(max(stated / observed, observed / stated))


def _of_class(results: Results) -> str:
    label = results.details["probabilities"]["reliability_class"]
    return "" if label is None else f" for class {shortened(results.details['classes'][label])!r}"


def _evidence(results: Results, band: Json) -> str:
    form = ".2%" if band["to"] - band["from"] < 0.05 else ".1%"
    return (
        f"those of {band['from']:.0%} to {band['to']:.0%}{_of_class(results)} averaged "
        f"{band['stated']:{form}}, and came true {band['observed']:{form}} of the time "
        f"(95% interval {band['low']:{form}} to {band['high']:{form}})"
    )


def cautions_of(results: Results, experiment: Experiment) -> list[Caution]:
    cautions = [*_of_baselines(results), *_of_layers(results)]
    if experiment.data.target:
        return [*cautions, *_of_coverage(results, experiment)]
    cautions += [*_of_scores(results, experiment), *_of_probabilities(results, experiment)]
    rows = zip(results.details["classes"], results.details["counts"].get("test", []), strict=False)
    if notice := few_rows_notice(experiment.metric, dict(rows)):
        cautions.append(Caution("few rows", notice, FOR_FEW_ROWS))
    return cautions


def _of_baselines(results: Results) -> Iterator[Caution]:
    differences, metric, names = results.against_selected, results.metric, Names(results.metrics)
    winners = differences[
        differences.index.isin(results.baselines) & differences["verdict"].eq("better")
    ]
    if winners.empty:
        return
    best, *others = winners["difference"].abs().sort_values(ascending=False).index
    theirs, ours = (results.entries[name][results.score_name] for name in (best, results.selected))
    difference = metric.difference_text(winners["difference"][best], winners["margin"][best])
    problem = (
        f"{names.name(best)} is clearly better than this model: its {metric.title} is "
        f"{metric.text(theirs)} against {metric.text(ours)} ({difference})."
    )
    if others:
        problem += (
            f" So {'is' if len(others) == 1 else 'are'} {listed(list(map(names.name, others)))}."
        )
    name = results.metrics["metric"]
    arguments = f'["{best}"], metric="{name}"' + (", costs=costs" if name == "cost" else "")
    remedy = (
        "Beliefbox saves only the DBN. To use that model instead, fit it in Python with "
        f"`beliefbox.compare(X, y, {arguments}).best_`."
    )
    if BASELINES[best].is_constant:
        remedy = "Do not use this model. Train it for longer, or add columns that predict better."
    yield Caution(BEATEN, problem, remedy)


def _of_layers(results: Results) -> Iterator[Caution]:
    """One for each kind of fault, which names the entries that have it."""
    # Earlier releases kept sentences in place of these records.
    for sentence in results.details.get("warnings", [])[:_MOST_STEPS]:
        yield Caution("layer", f"{sentence}.", "Run `dvc repro` to judge these results again.")
    faults = pd.DataFrame(results.details.get("layer_faults", []))
    if faults.empty:
        return
    names = Names(results.metrics)
    repeats = len(results.details["seeds"]) * results.metrics.get("folds", 1)
    for (state, remedy), alike in faults.groupby(["state", "remedy"], sort=False):
        entries = [
            names.name(str(entry)) + (f" ({runs} of {repeats} runs)" if runs < repeats else "")
            for entry, runs in alike["entry"].value_counts(sort=False).items()
        ]
        layers = " or ".join(map(str, sorted(set(alike["layer"]))))
        problem = f"Hidden layer {layers} is {state} in {listed(entries, _MOST_NAMED)}."
        yield Caution("layer", problem, f"{remedy}.")


def _of_scores(results: Results, experiment: Experiment) -> Iterator[Caution]:
    """Judge the scores over all seeds and folds, as one fold has too few validation rows."""
    data, names = experiment.data, Names(results.metrics)
    counts = np.array(results.details["counts"]["test" if results.tested else "validation"])
    counts *= 1 if results.tested else results.metrics.get("folds", 1)
    is_weighted = data.class_weights != "none" or bool(data.class_factors)
    majority = Majority.of(counts, results.metrics["metric"], is_weighted)
    name, by_remedy = f"{results.side}_{majority.name}", defaultdict(list)
    if MAJORITY in results.baselines:  # its class is the training rows' commonest
        majority = replace(majority, error=results.entries[MAJORITY][name])
    metric = metric_of(name)
    for key, entry in results.metrics["methods"].items():
        scores = {"training_error": results.training_error(key)} | entry
        if remedy := majority.remedy(scores, results.side):
            by_remedy[remedy].append(f"{names.name(key)} ({metric.text(entry[name])})")
    for remedy, entries in by_remedy.items():
        problem = f"{are(entries, _MOST_NAMED)} {NO_BETTER}, whose {metric.title} is "
        yield Caution("majority", f"{problem}{metric.text(majority.error)}.", f"{remedy}.")


def _of_probabilities(results: Results, experiment: Experiment) -> Iterator[Caution]:
    problem, data = wrong_probabilities(results), experiment.data
    remedy = "Use them to rank rows, and check any threshold on new rows with the command `score`."
    if not (experiment.calibrate or data.refit or data.usual_class):
        remedy = "Set `calibrate: true`, to correct them on the validation rows."
    elif experiment.calibrate and experiment.handover:
        remedy = f"The final model is calibrated afresh, which may correct some of that. {remedy}"
    if problem:
        yield Caution("probabilities", problem, remedy)


def _of_coverage(results: Results, experiment: Experiment) -> Iterator[Caution]:
    misses = results.details.get("misses")
    if not misses or misses["highest_coverage"] >= COVERAGE or misses["coverage"] >= _POOR_COVERAGE:
        return
    problem = (
        f"The {COVERAGE:.0%} intervals are too narrow: they held only "
        f"{METRICS['coverage'].text(misses['coverage'])} of the test rows' targets"
        f"{_first_seed(results)}."
    )
    remedy = "Set `calibrate: true`, to fit them to the validation rows."
    if experiment.calibrate:
        remedy = (
            "The test rows differ from those that calibrated them, so train on rows more like the "
            "new ones, or give `predict` a wider `--interval`, such as 0.99."
        )
    yield Caution("coverage", problem, remedy)


def next_steps(results: Results, experiment: Experiment) -> list[str]:
    if not set(results.metrics["methods"]) <= set(experiment.methods):
        return ["Run `dvc repro`, as params.yaml has changed since these results."]
    return list(islice(_most_pressing_first(results, experiment), _MOST_STEPS))


def _most_pressing_first(results: Results, experiment: Experiment) -> Iterator[str]:
    if "validation_error" in results.entries[results.selected]:
        yield from _against_overfitting(results, experiment)
    is_beaten = any(_of_baselines(results))
    if is_beaten:
        yield from _sweep(results, experiment)
    if not results.tested:
        yield "Once the settings are frozen, set `score_test: true`."
    if not experiment.baselines:
        yield "Set `baselines: true`, to see whether a simpler model does as well."
    yield from _against_ties(results, experiment)
    yield from _tighter_boxes(results, experiment)
    if not is_beaten:
        yield from _sweep(results, experiment)


def _against_overfitting(results: Results, experiment: Experiment) -> Iterator[str]:
    best = results.selected
    losses = results.curve(best, "validation_log_loss", until_kept=True)
    fitted, held_out = results.training_error(best), results.entries[best]["validation_error"]
    is_overfitted = fitted < held_out / 2 and losses.iloc[-1] > _OVERFITTED * losses.min()
    if is_overfitted and experiment.entry(best).recipe.get("dropout", 1) < _MUCH_DROPOUT:
        yield (
            f"{Names(results.metrics).name(best)} overfits, with an error of {fitted:.1%} on its "
            f"training rows and {held_out:.1%} on validation rows. "
            f"Set `dropout: {_DROPOUT}` for `{best}`."
        )


def _sweep(results: Results, experiment: Experiment) -> Iterator[str]:
    best, refit, metric = results.selected, experiment.data.refit, results.metrics["metric"]
    if experiment.data.tuned:  # a sweep has been applied
        return
    # With no validation mistake to remove, no trial can be seen to do better.
    if not (refit or METRICS[metric].as_loss(results.entries[best].get(f"validation_{metric}", 1))):
        return
    first = ["unsetting `data.refit`"] if refit else []
    first += [] if experiment.ranges_for(best) else ["giving `sweep.ranges`"]
    after = f", after {listed(first)} in params.yaml" if first else ""
    sweep = command("sweep", results.name, best, "--apply")
    yield f"Tune the selected method with `{sweep}`{after}."


def _against_ties(results: Results, experiment: Experiment) -> Iterator[str]:
    differences, data = results.against_selected, experiment.data
    if not (differences["verdict"].eq("tied") & differences["margin"].gt(0)).any():
        return
    # Each fold needs a group, and the test rows have more groups than degrees of freedom.
    has_groups_enough = not data.group or differences["freedom"].astype(float).max() + 1 >= _FOLDS
    can_fold = has_groups_enough and not (data.folds or data.has_test_set)
    if can_fold and results.metrics["test_rows"] < _FEW_ROWS:
        yield f"To narrow the intervals, test on more rows: set `folds: {_FOLDS}` under `data`."
    elif len(experiment.repeats) < FEWEST_REPEATS:
        seeds = list(dict.fromkeys([*experiment.seeds, *range(FEWEST_REPEATS)]))[:FEWEST_REPEATS]
        yield f"Set `seeds: {seeds}`, to see how much the scores owe to chance."


def _tighter_boxes(results: Results, experiment: Experiment) -> Iterator[str]:
    scores, loose = results.scores, defaultdict(list)
    for entry in scores.index[2 * scores["seeds_never_at_bound"] >= scores["seeds"]]:
        settings = experiment.method_settings(entry)
        if math.isfinite(settings.delta):  # an infinite δ asks for no box
            setting = "relative_delta" if settings.relative_delta else "delta"
            loose[setting].append(Names(results.metrics).name(entry))
    for setting, titles in loose.items():
        yield f"Lower `{setting}` for {listed(titles)}: {NEVER_BOUND}."
