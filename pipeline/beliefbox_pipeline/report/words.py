"""How methods and numbers are written."""

from beliefbox.methods import METHODS
from beliefbox_pipeline.stored.results import BASELINES


def title_of(key: str) -> str:
    if key in METHODS:
        return METHODS[key].title + (" (control)" if METHODS[key].control else "")
    return BASELINES.get(key, key.capitalize())


def spelt_out(name: str) -> str:
    return name.replace("_", " ")


def seed_count(count: int) -> str:
    return "one seed" if count == 1 else f"{count} seeds"


def as_score(value: float, name: str) -> str:
    return f"{value:.2%}" if "error" in name else f"{value:.4f}"


def in_units(value: float, name: str, sign: str = "") -> str:
    """A difference or spread. Those of errors are in points of per cent."""
    return f"{100 * value:{sign}.2f}" if "error" in name else f"{value:{sign}.4f}"


def axis_scale(name: str) -> int:
    return 100 if "error" in name else 1


def axis_title(name: str) -> str:
    return spelt_out(name).capitalize() + (" (%)" if "error" in name else "")
