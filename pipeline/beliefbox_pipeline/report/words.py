"""How methods and numbers are written."""

from collections.abc import Sequence
from typing import Any

from beliefbox.methods import METHODS, PRETRAINED
from beliefbox_pipeline.stored.results import BASELINES

PLUS_MINUS = "± is half the width of a 95% interval."


def title_of(key: str) -> str:
    """Where there are no results to describe it. With them, ask their `Roster`."""
    if key in METHODS:
        return METHODS[key].title + (" (control)" if METHODS[key].control else "")
    return BASELINES.get(key, "Pretrained" if key == PRETRAINED else key)


def spelt_out(name: str) -> str:
    return name.replace("_", " ")


def seed_count(count: int) -> str:
    return "one seed" if count == 1 else f"{count} seeds"


def as_score(value: float, name: str) -> str:
    return f"{value:.2%}" if "error" in name else f"{value:.4f}"


def in_units(value: float, name: str, sign: str = "") -> str:
    """A difference or spread. Those of errors are in points of per cent."""
    return f"{100 * value:{sign}.2f}" if "error" in name else f"{value:{sign}.4f}"


def with_minus(number: str) -> str:
    return number.replace("-", "−")


def as_change(value: float, name: str) -> str:
    return with_minus(in_units(value, name, "+z"))


def as_difference(found: dict[str, float], name: str) -> str:
    return f"{as_change(found['value'], name)} ± {in_units(found['margin'], name)}"


def score_and_margin(entry: dict[str, Any], name: str) -> str:
    """`name` is the study's own metric, as only that has a margin, and only on the test rows."""
    margin = f" ± {in_units(entry['test_margin'], name)}" if "test_margin" in entry else ""
    return as_score(entry[name], name) + margin


def unit_of(name: str) -> str:
    """That of a difference."""
    return "percentage points" if "error" in name else "nats" if "log" in name else "cost a row"


def how_to_read(metric: str) -> str:
    return f"Differences are in {unit_of(metric)}, and negative is better. {PLUS_MINUS}"


def listed(names: Sequence[str], most: int = 4) -> str:
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} others"]
    between = "; " if any("," in each for each in names) else ", "
    return " and ".join(filter(None, [between.join(names[:-1]), *names[-1:]]))


def shortened(name: str, most: int) -> str:
    return name if len(name) <= most else name[: most - 1] + "…"


def axis_scale(name: str) -> int:
    return 100 if "error" in name else 1


def axis_title(name: str) -> str:
    return spelt_out(name).capitalize() + (" (%)" if "error" in name else "")
