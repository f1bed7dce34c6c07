"""Whether the selected method's probabilities can be trusted, in a sentence."""

from beliefbox_pipeline.report.entry_names import LONGEST_TITLE
from beliefbox_pipeline.report.words import shortened
from beliefbox_pipeline.stored.result_types import Band
from beliefbox_pipeline.stored.results import Results

# Many rows can reveal an error that is too small to matter. This factor in the odds matters.
_ODDS_FACTOR = 1.25
# A band with this share of the rows needs an interval that reaches no further than `_REACH`.
_MAIN_SHARE, _REACH = 0.1, 0.12
# Small probabilities are confirmed only where this many are expected to come true.
_SMALL, _FEWEST_EXPECTED = 0.1, 5


def about_the_probabilities(results: Results, calibrates: bool) -> list[str]:
    if not (bands := _bands(results)):
        return []
    rows, label = (
        results.metrics["test_rows"],
        results.details["probabilities"]["reliability_class"],
    )
    name = results.details["classes"][label or 0]
    of = "" if label is None else f" for class {shortened(name, LONGEST_TITLE)!r}"
    if missed := missed_bands(results):
        worst = max(missed, key=_odds_factor)
        again = " The final model is calibrated afresh, which may correct some of that."
        return [
            f"The probabilities cannot be taken at face value: {_evidence(worst, of)}."
            + again * bool(results.details.get("handover") and calibrates)
        ]
    main = [each for each in bands if each["cases"] >= _MAIN_SHARE * rows]
    if any(each["high"] - each["low"] > 2 * _REACH for each in main):
        return [f"{rows:,} test rows are too few to tell whether the probabilities can be trusted."]
    trusted = f"The probabilities can be trusted, as far as {rows:,} test rows can tell"
    for band in bands:
        if band["to"] <= _SMALL and band["cases"] * band["stated"] >= _FEWEST_EXPECTED:
            return [f"{trusted}: {_evidence(band, of)}."]
    return [f"{trusted}, but those under {_SMALL:.0%}{of} are too few to check."]


def missed_bands(results: Results) -> list[Band]:
    return [
        band
        for band in _bands(results)
        if not band["low"] <= band["stated"] <= band["high"] and _odds_factor(band) > _ODDS_FACTOR
    ]


def _bands(results: Results) -> list[Band]:
    """There are none if the test rows were not scored, and in older results."""
    found = results.details.get("probabilities")
    return found.get("bands", []) if found else []


def _odds_factor(band: Band) -> float:
    """The factor between the stated and observed odds. Adding half a case keeps it finite."""
    half = 0.5 / band["cases"]
    stated, observed = ((p + half) / (1 - p + half) for p in (band["stated"], band["observed"]))
    return max(stated / observed, observed / stated)


def _evidence(band: Band, of: str) -> str:
    form = ".2%" if band["to"] - band["from"] < 0.05 else ".1%"
    return (
        f"those of {band['from']:.0%} to {band['to']:.0%}{of} averaged {band['stated']:{form}}, "
        f"and came true {band['observed']:{form}} of the time "
        f"(95% interval {band['low']:{form}} to {band['high']:{form}})"
    )
