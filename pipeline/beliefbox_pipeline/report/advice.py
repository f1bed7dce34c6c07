"""What to try after an experiment. Backticks set off what is to be typed."""

from collections.abc import Iterator
from itertools import islice

from beliefbox_pipeline.report.claims import FEWEST_SEEDS
from beliefbox_pipeline.report.marks import never_moved
from beliefbox_pipeline.report.roster import Roster
from beliefbox_pipeline.report.words import listed
from beliefbox_pipeline.stored.results import BASELINES, Results

_MOST_STEPS = 2
#: With more test rows than this, folds cost more than they tell.
_FEW_ROWS = 2000


def next_steps(results: Results, has_ranges: bool) -> list[str]:
    return list(islice(_most_pressing_first(results, has_ranges), _MOST_STEPS))


def _most_pressing_first(results: Results, has_ranges: bool) -> Iterator[str]:
    metrics, roster, best = results.metrics, Roster(results.metrics), results.best[0]
    methods, compared = metrics["methods"], results.details.get("against_best", {})
    sweep = f"`beliefbox sweep {results.name} {best}`"
    first = ["unsetting `data.refit`"] * results.details["refit"]
    first += ["giving `sweep.ranges`"] * (not has_ranges)
    sweep += f", after {listed(first)} in params.yaml" if first else ""
    winners = [BASELINES[k] for k in BASELINES if compared.get(k, {}).get("verdict") == "better"]
    if results.details["warnings"]:
        yield "Deal with the warnings first."
    if winners:
        yield f"Use {listed(winners)} on this data, or tune the pick with {sweep}."
    if stuck := [roster.name(key) for key, each in methods.items() if never_moved(each)]:
        yield f"Give {listed(stuck)} another `learning_rate` or more `epochs`, to leave the start."
    if not results.tested:
        yield "Once the settings are frozen, set `score_test: true`."
    if "baselines" not in metrics:
        yield "Set `baselines: true`, to see whether a simpler model does as well."
    if any(each["verdict"] == "tied" for each in compared.values()):
        if "folds" not in metrics and metrics["test_rows"] < _FEW_ROWS:
            yield "To break the ties, test on every row: set `folds: 5` under `data`."
        elif len(results.details["seeds"]) < FEWEST_SEEDS:
            yield "Set `seeds: [0, 1, 2]`, to see how much the scores owe to chance."
    if loose := [roster.name(k) for k, e in methods.items() if e.get("most_at_wall") == 0]:
        yield f"Lower `delta` for {listed(loose)}: no weight reached the box."
    if not winners:
        yield f"Tune the pick with {sweep}."
