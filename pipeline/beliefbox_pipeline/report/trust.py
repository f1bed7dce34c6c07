"""Whether the pick's probabilities can be trusted, in a sentence."""

from beliefbox_pipeline.report.roster import LONGEST_TITLE
from beliefbox_pipeline.report.words import shortened
from beliefbox_pipeline.stored.results import Results

Band = dict[str, float]

# Many rows can show a miss that is too small to matter. One of this factor in the odds does.
_ODDS_FACTOR = 1.25
# A band with this share of the rows needs an interval that reaches no further than `_REACH`.
_MAIN_SHARE, _REACH = 0.1, 0.12
# Small probabilities are confirmed only where this many are expected to come true.
_SMALL, _FEWEST_EXPECTED = 0.1, 5


def about_the_probabilities(results: Results, calibrates: bool) -> list[str]:
    found = results.details.get("probabilities", {})
    if not (bands := found.get("bands")):  # the test rows are closed, or the results are older
        return []
    rows, label = results.metrics["test_rows"], found["reliability_class"]
    of = (
        ""
        if label is None
        else f" for class {shortened(results.details['classes'][label], LONGEST_TITLE)!r}"
    )
    if missed := missed_bands(results):
        worst = max(missed, key=_odds_factor)
        again = " The final model is calibrated afresh, which may correct some of that."
        return [
            f"The probabilities cannot be taken at face value: {_evidence(worst, of)}."
            + again * bool(results.details.get("handover") and calibrates)
        ]
    vague = [
        each
        for each in bands
        if each["cases"] >= _MAIN_SHARE * rows and each["high"] - each["low"] > 2 * _REACH
    ]
    if vague:
        return [f"{rows:,} test rows are too few to tell whether the probabilities can be trusted."]
    trusted = f"The probabilities can be trusted, as far as {rows:,} test rows can tell"
    for band in bands:
        if band["to"] <= _SMALL and band["cases"] * band["stated"] >= _FEWEST_EXPECTED:
            return [f"{trusted}: {_evidence(band, of)}."]
    return [f"{trusted}, but those under {_SMALL:.0%}{of} are too few to check."]


def missed_bands(results: Results) -> list[Band]:
    return [
        band
        for band in results.details.get("probabilities", {}).get("bands", [])
        if not band["low"] <= band["stated"] <= band["high"] and _odds_factor(band) > _ODDS_FACTOR
    ]


def _odds_factor(band: Band) -> float:
    """Between the stated and the observed odds. Half a case on each side keeps it finite."""
    half = 0.5 / band["cases"]
    stated, observed = ((band[k] + half) / (1 - band[k] + half) for k in ("stated", "observed"))
    return max(stated / observed, observed / stated)


def _evidence(band: Band, of: str) -> str:
    form = ".2%" if band["to"] - band["from"] < 0.05 else ".1%"
    stated, observed, low, high = (
        format(band[key], form) for key in ("stated", "observed", "low", "high")
    )
    return (
        f"those of {band['from']:.0%} to {band['to']:.0%}{of} averaged {stated}, "
        f"and came true {observed} of the time (95% interval {low} to {high})"
    )
