"""The names, descriptions and colours of a study's entries, from its metrics.json."""

import zlib
from collections import Counter
from collections.abc import Iterable

from beliefbox.methods import METHODS, PRETRAINED, REFERENCE, Method
from beliefbox.study.entries import EntryDescription, is_stack
from beliefbox_pipeline.report.words import shortened
from beliefbox_pipeline.stored.result_types import Metrics, SuiteMetrics
from beliefbox_pipeline.stored.results import BASELINES, MAJORITY

LONGEST_TITLE = 28
_DASHES = ("-", "--", ":", "-.")
_ABOUT_BASELINES = {
    "logistic-regression": "A baseline: a linear classifier.",
    "linear-regression": "A baseline: a linear model with a ridge penalty.",
    "mean": "A baseline that ignores the inputs, and predicts the target's mean.",
    "random-forest": "A baseline: the vote of many decision trees.",
    "boosting": "A baseline: trees that each correct the ones before.",
    "mlp": "A baseline: scikit-learn's neural network.",
    MAJORITY: "A baseline that ignores the inputs, and gives every row the same prediction.",
}
# Each shows on white and on near-black. Methods that share a panel are the furthest apart.
_FIXED = {
    "dbn-ffn": "#1f7fd1",
    "ffn-dbn": "#e69f00",
    "el-dbn": "#009e73",
    "ffn-dbnopt": "#d55e00",
    "el-dbnopt": "#9467d8",
    "dbn-ffn-longer": "#56b4e9",
    "dbn-loss": "#d976ae",
    "bl": "#8fa81b",
    "ffn": "#17a9b5",
    "logistic-regression": "#8b9199",
    "linear-regression": "#8b9199",
    "mean": "#7d7a66",
    "random-forest": "#a87c55",
    "boosting": "#6a7fa0",
    "mlp": "#b39aa6",
    "majority-class": "#7d7a66",
}
_SPARE = ("#e0364f", "#c238c9", "#4fbf45", "#6163f0", "#c4b000", "#ff8a70")


class EntryNames:
    def __init__(self, metrics: Metrics | SuiteMetrics) -> None:
        described = metrics.get("entries") or {key: _undescribed(key) for key in metrics["methods"]}
        self._entries = {key: each for key, each in described.items() if not is_stack(key)}
        self._colours = _colours_of(each["method"] for each in self._entries.values())
        self._titles = Counter(each["title"] for each in self._entries.values())
        self._has_many_shapes = len({str(each.get("layers")) for each in described.values()}) > 1
        self.reference: str = metrics.get("reference", REFERENCE)

    def name(self, key: str) -> str:
        """For a sentence."""
        if is_stack(key):
            return "Pretrained" + key.removeprefix(PRETRAINED)
        if entry := self._entries.get(key):
            return entry["title"] if self._titles[entry["title"]] == 1 else key
        return BASELINES.get(key) or (METHODS[key].title if key in METHODS else key)

    def short(self, key: str) -> str:
        """For a figure."""
        return shortened(self.name(key), LONGEST_TITLE)

    def title(self, key: str) -> str:
        """For a table or a legend."""
        return self.name(key) + (" (control)" if self._entries.get(key, {}).get("control") else "")

    def about(self, key: str) -> str:
        if not (entry := self._entries.get(key)):
            return _ABOUT_BASELINES.get(key, "")
        parts = [entry["about"] or "A plug-in's method."]
        if entry["method"] != key:
            parts.insert(0, f"The method {entry['method']}, with settings of its own.")
        if self._has_many_shapes:
            parts.append(f"Hidden layers {'-'.join(map(str, entry['layers']))}.")
        return " ".join(parts)

    def method(self, key: str) -> str:
        return self._entries.get(key, {}).get("method", key)

    def start(self, key: str) -> str | None:
        return self._entries.get(key, {}).get("start")

    def colour(self, key: str) -> str:
        return self._colours[self.method(key)]

    def dashes(self, key: str) -> str:
        """Entries of one method share a colour, so their lines differ in their dashes."""
        if key in BASELINES:
            return _DASHES[1 + list(BASELINES).index(key) % 3]
        alike = [each for each in self._entries if self.method(each) == self.method(key)]
        return _DASHES[alike.index(key) % len(_DASHES)]


def _undescribed(key: str) -> EntryDescription:
    """Results of format 1 have no descriptions, as every entry was a row of the method table."""
    row = METHODS.get(key) or Method(key, None, "")
    return EntryDescription(
        method=key, title=row.title, about=row.about, start=row.start, control=row.control
    )


def _colours_of(methods: Iterable[str]) -> dict[str, str]:
    """A plug-in's colour follows from its name, unless another here has taken it."""
    colours = dict(_FIXED)
    for method in sorted(set(methods) - set(_FIXED)):
        first = zlib.crc32(method.encode()) % len(_SPARE)
        choices = _SPARE[first:] + _SPARE[:first]
        colours[method] = next((c for c in choices if c not in colours.values()), choices[0])
    return colours
