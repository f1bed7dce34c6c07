"""Who took part in a study, as its metrics.json describes them."""

from collections import Counter
from typing import Any

from beliefbox.methods import METHODS, PRETRAINED, Method
from beliefbox_pipeline.report.colours import colours_of
from beliefbox_pipeline.report.words import shortened
from beliefbox_pipeline.stored.results import BASELINES, MAJORITY
from beliefbox_pipeline.study.claims import REFERENCE
from beliefbox_pipeline.study.entries import is_stack

Metrics = dict[str, Any]

LONGEST_TITLE = 28
_DASHES = ("-", "--", ":", "-.")
_ABOUT_BASELINES = {
    "logistic-regression": "A baseline: a linear classifier.",
    "random-forest": "A baseline: the vote of many decision trees.",
    "boosting": "A baseline: trees that each correct the ones before.",
    "mlp": "A baseline: scikit-learn's neural network.",
    MAJORITY: "A baseline that ignores the inputs, and gives every row the same prediction.",
}


class Roster:
    def __init__(self, metrics: Metrics) -> None:
        described = metrics.get("entries") or _as_released(metrics)
        self._entries = {key: each for key, each in described.items() if not is_stack(key)}
        self._colours = colours_of(each["method"] for each in self._entries.values())
        self._titles = Counter(each["title"] for each in self._entries.values())
        self._has_many_shapes = len({str(each.get("layers")) for each in described.values()}) > 1
        self.reference: str = metrics.get("reference", REFERENCE)

    def name(self, key: str) -> str:
        """For a sentence."""
        if is_stack(key):
            return "Pretrained" + key.removeprefix(PRETRAINED)
        if entry := self._entries.get(key):
            return str(entry["title"] if self._titles[entry["title"]] == 1 else key)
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
        return str(self._entries.get(key, {}).get("method", key))

    def start(self, key: str) -> str | None:
        return self._entries.get(key, {}).get("start")

    def colour(self, key: str) -> str:
        return self._colours[self.method(key)]

    def dashes(self, key: str) -> str:
        """What tells apart the lines of entries that share a method, and so a colour."""
        if key in BASELINES:
            return _DASHES[1 + list(BASELINES).index(key) % 3]
        alike = [each for each in self._entries if self.method(each) == self.method(key)]
        return _DASHES[alike.index(key) % len(_DASHES)]


def _as_released(metrics: Metrics) -> dict[str, dict[str, Any]]:
    """The first release kept no descriptions: an entry was a row of the method table."""
    described: dict[str, dict[str, Any]] = {}
    for key in metrics["methods"]:
        row = METHODS.get(key) or Method(key, None, "")
        described[key] = {"method": key, "title": row.title, "about": row.about}
        described[key] |= {"start": row.start, "control": row.control}
    return described
