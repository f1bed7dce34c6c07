"""How methods and numbers are written."""

from collections.abc import Iterable, Sequence

from beliefbox.methods import METHODS, PRETRAINED
from beliefbox_pipeline.stored.result_types import EntryScores, PairedDifference, ScoreName
from beliefbox_pipeline.stored.results import BASELINES

PLUS_MINUS = "± is half the width of a 95% interval."
_OF_A_TARGET = ("rmse", "mae")
_RELATIONS = {
    "better": "better than",
    "worse": "worse than",
    "no difference that matters": "within the margin of",
    "tied": "tied with",
}


def title_of(key: str) -> str:
    """A method's title where there are no results. `EntryNames` gives the titles in results."""
    if key in METHODS:
        return METHODS[key].title + (" (control)" if METHODS[key].control else "")
    return BASELINES.get(key, "Pretrained" if key == PRETRAINED else key)


def spelt_out(name: str) -> str:
    return name.replace("_", " ").replace("rmse", "RMSE").replace("mae", "MAE")


def as_heading(name: str) -> str:
    return (words := spelt_out(name))[:1].upper() + words[1:]


def _in_own_units(value: float, sign: str = "") -> str:
    """Four digits, or all those before the point."""
    return f"{value:{sign},.0f}" if abs(value) >= 1000 else f"{value:{sign}.4g}"


def seed_count(count: int) -> str:
    return "one seed" if count == 1 else f"{count} seeds"


def as_score(value: float, name: str) -> str:
    if name.endswith(_OF_A_TARGET):
        return _in_own_units(value)
    return f"{value:.2%}" if "error" in name or "coverage" in name else f"{value:.4f}"


def in_units(value: float, name: str, sign: str = "") -> str:
    """A difference or spread. That of an error is in percentage points."""
    if name.endswith(_OF_A_TARGET):
        return _in_own_units(value, sign)
    return f"{100 * value:{sign}.2f}" if "error" in name else f"{value:{sign}.4f}"


def with_minus(number: str) -> str:
    return number.replace("-", "−")


def as_change(value: float, name: str) -> str:
    return with_minus(in_units(value, name, "+z"))


def as_difference(found: PairedDifference, name: str) -> str:
    return f"{as_change(found['value'], name)} ± {in_units(found['margin'], name)}"


def score_and_margin(entry: EntryScores, name: ScoreName) -> str:
    """`name` is the study's own metric, as only that has a margin, and only on the test rows."""
    margin = f" ± {in_units(entry['test_margin'], name)}" if "test_margin" in entry else ""
    return as_score(entry[name], name) + margin


def with_unit(value: float, name: str) -> str:
    """A difference or spread. The target's own unit has no name."""
    return in_units(value, name) + f" {unit_of(name)}" * (not name.endswith(_OF_A_TARGET))


def unit_of(name: str) -> str:
    """The unit of a difference."""
    if name.endswith(_OF_A_TARGET):
        return "the target's units"
    return "percentage points" if "error" in name else "nats" if "log" in name else "cost a row"


def how_to_read(metric: str) -> str:
    return f"Differences are in {unit_of(metric)}, and negative is better. {PLUS_MINUS}"


def listed(names: Sequence[str], most: int = 4) -> str:
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} others"]
    between = "; " if any("," in each for each in names) else ", "
    return " and ".join(filter(None, [between.join(names[:-1]), *names[-1:]]))


def verdict_sentences(verdicts: Iterable[tuple[str, str]], other: str, most: int = 4) -> list[str]:
    """From (name, verdict) pairs, a sentence for each verdict that any has against `other`."""
    names: dict[str, list[str]] = {verdict: [] for verdict in _RELATIONS}
    for name, verdict in verdicts:
        names.get(verdict, []).append(name)
    return [f"{are(own, most)} {_RELATIONS[key]} {other}." for key, own in names.items() if own]


def are(names: Sequence[str], most: int) -> str:
    return f"{listed(names, most)} {'is' if len(names) == 1 else 'are'}"


def shortened(name: str, most: int) -> str:
    return name if len(name) <= most else name[: most - 1] + "…"


def axis_scale(name: str) -> int:
    return 100 if "error" in name else 1


def axis_title(name: str) -> str:
    return as_heading(name) + (" (%)" if "error" in name else "")
