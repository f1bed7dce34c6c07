"""How entries, lists and differences are written. A `Metric` writes its own numbers."""

import re
import shlex
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from beliefbox.core.baselines import BASELINES
from beliefbox.core.metrics import Metric, metric_of
from beliefbox.methods import METHODS, PRETRAINED, Method
from beliefbox.study.entries import is_stack

KEPT_START = "†"
_LONGEST_TITLE = 28
_CONTROL = re.compile(r"[\x00-\x1f]")
_DASHES = ("-", "--", ":", "-.")
# Each shows on white and on near-black. Methods that share a panel are the furthest apart.
_COLOURS = {
    "dbn-ffn": "#1f7fd1",
    "ffn-dbn": "#e69f00",
    "el-dbn": "#009e73",
    "ffn-dbnopt": "#d55e00",
    "el-dbnopt": "#9467d8",
    "dbn-ffn-longer": "#56b4e9",
    "dbn-loss": "#d976ae",
    "bl": "#8fa81b",
    "ffn": "#17a9b5",
}
_BASELINE_COLOURS = ("#8b9199", "#8b9199", "#a87c55", "#6a7fa0", "#b39aa6", "#7d7a66", "#7d7a66")
_SPARE_COLOURS = ("#e0364f", "#c238c9", "#4fbf45", "#6163f0", "#c4b000", "#ff8a70")
_RELATIONS = {
    "better": "better than",
    "worse": "worse than",
    "no difference that matters": "within the margin of",
    "tied": "tied with",
}


class Names:
    """The names, descriptions and colours of a study's entries, from its metrics.json."""

    def __init__(self, metrics: Mapping[str, Any]) -> None:
        # Results of format 1 have no descriptions, as every entry was a row of the method table.
        described = metrics.get("entries") or {
            key: vars(METHODS.get(key) or Method(key, None, "")) | {"method": key}
            for key in metrics["methods"]
        }
        self.entries = {key: entry for key, entry in described.items() if not is_stack(key)}
        self._colours = _colours_of(entry["method"] for entry in self.entries.values())
        self._titles = Counter(entry["title"] for entry in self.entries.values())
        self._has_many_shapes = len({str(entry.get("layers")) for entry in described.values()}) > 1

    def name(self, key: str) -> str:
        """For a sentence."""
        if entry := self.entries.get(key):
            return str(entry["title"]) if self._titles[entry["title"]] == 1 else key
        return title_of(key)

    def short(self, key: str) -> str:
        """For a figure."""
        return shortened(self.name(key))

    def title(self, key: str) -> str:
        """For a table."""
        return self.name(key) + (" (control)" if self.entries.get(key, {}).get("control") else "")

    def about(self, key: str) -> str:
        if key not in self.entries:
            return f"A baseline. {BASELINES[key].about}"
        entry = self.entries[key]
        parts = [entry["about"] or "A plug-in's method."]
        if entry["method"] != key:
            parts.insert(0, f"The method {entry['method']}, with settings of its own.")
        if self._has_many_shapes:
            parts.append(f"Hidden layers {'-'.join(map(str, entry['layers']))}.")
        return " ".join(parts)

    def colour(self, key: str) -> str:
        if key not in self.entries:
            return dict(zip(BASELINES, _BASELINE_COLOURS, strict=True))[key]
        return self._colours[self.entries[key]["method"]]

    def dashes(self, key: str) -> str:
        """Entries of one method share a colour, so their lines differ in their dashes."""
        if key not in self.entries:
            return _DASHES[1 + list(BASELINES).index(key) % 3]
        alike = [other for other in self.entries if self.colour(other) == self.colour(key)]
        return _DASHES[alike.index(key) % len(_DASHES)]


def _colours_of(methods: Iterable[str]) -> dict[str, str]:
    """A plug-in's colour follows from its name, unless another here has taken it."""
    colours = dict(_COLOURS)
    for method in sorted(set(methods) - set(_COLOURS)):
        first = zlib.crc32(method.encode()) % len(_SPARE_COLOURS)
        choices = _SPARE_COLOURS[first:] + _SPARE_COLOURS[:first]
        colours[method] = next((c for c in choices if c not in colours.values()), choices[0])
    return colours


def title_of(key: str) -> str:
    """That of a method, a baseline or a pretrained stack, where there are no results."""
    if is_stack(key):
        return "Pretrained" + key.removeprefix(PRETRAINED)
    row = METHODS.get(key) or BASELINES.get(key)
    return row.title if row else key


def heading(name: str) -> str:
    """A score's title, as a column or an axis has it."""
    title = metric_of(name).title
    return title[0].upper() + title[1:]


def how_to_read(metric: Metric) -> str:
    return f"Differences are {metric.about_differences}. ± is half the width of a 95% interval."


def marked(text: str, kept_start: float) -> str:
    return f"{text} {KEPT_START}" if kept_start else text


def seed_count(count: int) -> str:
    return "one seed" if count == 1 else f"{count} seeds"


def command(*words: str) -> str:
    return shlex.join(["beliefbox", *words])


def with_minus(number: str) -> str:
    return number.replace("-", "−")


def shortened(name: str, most: int = _LONGEST_TITLE) -> str:
    """For a figure, whose SVG cannot hold a control character."""
    name = _CONTROL.sub(" ", name)
    return name if len(name) <= most else name[: most - 1] + "…"


def listed(names: Sequence[str], most: int = 4) -> str:
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} others"]
    between = "; " if any("," in name for name in names) else ", "
    return " and ".join(filter(None, [between.join(names[:-1]), *names[-1:]]))


def are(names: Sequence[str], most: int = 4) -> str:
    return f"{listed(names, most)} {'is' if len(names) == 1 else 'are'}"


def verdict_sentences(verdicts: Mapping[str, str], other: str, most: int = 4) -> list[str]:
    """From verdicts by name, a sentence for each verdict that any has against `other`."""
    sentences = []
    for verdict, relation in _RELATIONS.items():
        if names := [name for name in verdicts if verdicts[name] == verdict]:
            sentences.append(f"{are(names, most)} {relation} {other}.")
    return sentences


def as_markdown(table: pd.DataFrame) -> str:
    """For the project's own text: only the star of θ* is escaped."""
    lines = [list(table.columns), ["---"] * table.shape[1], *table.astype(str).to_numpy().tolist()]
    return "\n".join("| " + " | ".join(line).replace("*", r"\*") + " |" for line in lines)
