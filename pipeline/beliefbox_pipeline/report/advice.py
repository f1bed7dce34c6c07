"""What to try after an experiment. Backticks set off what is to be typed."""

import math
from collections.abc import Iterator
from itertools import islice

from beliefbox_pipeline.report.claims import FEWEST_SEEDS, NEVER_BOUND, flaw_of
from beliefbox_pipeline.report.conclusions import better_baselines
from beliefbox_pipeline.report.entry_names import EntryNames
from beliefbox_pipeline.report.trust import missed_bands
from beliefbox_pipeline.report.words import listed
from beliefbox_pipeline.stored.result_types import score_name
from beliefbox_pipeline.stored.results import Results
from beliefbox_pipeline.study.params import Experiment

_MOST_STEPS = 2
_FOLDS = 5
#: With more test rows than this, folds cost more than they tell.
_FEW_ROWS = 2000
#: A validation log loss that ends at this multiple of its lowest is a sign of overfitting.
_OVERFITTED = 1.1
#: On noisy tables this helps more often than fewer epochs do.
_DROPOUT, _MUCH_DROPOUT = 0.6, 0.5


def next_steps(results: Results, experiment: Experiment) -> list[str]:
    if not set(results.metrics["methods"]) <= set(experiment.methods):
        return ["Run `dvc repro`, as params.yaml has changed since these results."]
    return list(islice(_most_pressing_first(results, experiment), _MOST_STEPS))


def _most_pressing_first(results: Results, experiment: Experiment) -> Iterator[str]:
    if "validation_error" in results.entries[results.selected]:
        yield from _against_overfitting(results, experiment)
    if is_beaten := bool(better_baselines(results)):
        yield from _sweep(results, experiment)
    if not results.tested:
        yield "Once the settings are frozen, set `score_test: true`."
    if not experiment.baselines:
        yield "Set `baselines: true`, to see whether a simpler model does as well."
    data = experiment.data
    if missed_bands(results) and not (experiment.calibrate or data.refit or data.usual_class):
        yield "Set `calibrate: true`, to correct the probabilities on the validation rows."
    yield from _against_ties(results, experiment)
    yield from _tighter_boxes(results, experiment)
    if not is_beaten:
        yield from _sweep(results, experiment)


def _against_overfitting(results: Results, experiment: Experiment) -> Iterator[str]:
    best = results.selected
    losses = results.curve(best, "validation_log_loss", until_kept=True)[1]
    fitted, held = results.training_error(best), results.entries[best]["validation_error"]
    is_overfitted = fitted < held / 2 and losses[-1] > _OVERFITTED * losses.min()
    if is_overfitted and experiment.entry(best).recipe.get("dropout", 1) < _MUCH_DROPOUT:
        yield (
            f"{EntryNames(results.metrics).name(best)} overfits, "
            f"with an error of {fitted:.1%} on its "
            f"training rows and {held:.1%} on validation rows. "
            f"Set `dropout: {_DROPOUT}` for `{best}`."
        )


def _sweep(results: Results, experiment: Experiment) -> Iterator[str]:
    best, refit = results.selected, experiment.data.refit
    # With no validation mistake to remove, no trial can be seen to do better.
    if refit or results.entries[best][score_name("validation", results.metrics["metric"])]:
        first = ["unsetting `data.refit`"] * refit
        first += ["giving `sweep.ranges`"] * (not experiment.ranges_for(best))
        after = f", after {listed(first)} in params.yaml" if first else ""
        command = f"beliefbox sweep {results.name} {best} --apply"
        yield f"Tune the selected method with `{command}`{after}."


def _against_ties(results: Results, experiment: Experiment) -> Iterator[str]:
    compared, data = results.details.get("against_best", {}).values(), experiment.data
    if not any(each["verdict"] == "tied" and each["margin"] for each in compared):
        return
    # Each fold needs a group, and the test rows have more groups than degrees of freedom.
    units = max(each.get("freedom") or 0 for each in compared) + 1
    can_fold = not (data.folds or data.has_test_set) and (units >= _FOLDS or not data.group)
    if can_fold and results.metrics["test_rows"] < _FEW_ROWS:
        yield f"To narrow the intervals, test on more rows: set `folds: {_FOLDS}` under `data`."
    elif len(experiment.repeats) < FEWEST_SEEDS:
        seeds = list(dict.fromkeys([*experiment.seeds, *range(FEWEST_SEEDS)]))[:FEWEST_SEEDS]
        yield f"Set `seeds: {seeds}`, to see how much the scores owe to chance."


def _tighter_boxes(results: Results, experiment: Experiment) -> Iterator[str]:
    names, loose = EntryNames(results.metrics), dict[str, list[str]]()
    for key, entry in results.metrics["methods"].items():
        own = experiment.method_settings(key)
        never_bound = (flaw_of(entry, names.start(key)) or "").startswith(NEVER_BOUND)
        if never_bound and math.isfinite(own.delta):  # an infinite δ asks for no box
            setting = "relative_delta" if own.relative_delta else "delta"
            loose.setdefault(setting, []).append(names.name(key))
    for setting, titles in loose.items():
        yield f"Lower `{setting}` for {listed(titles)}: no weight reached the bound."
