"""One colour a method, in every table and figure. Each shows on white and on near-black."""

import zlib
from collections.abc import Iterable

INK, PAPER, RULE, BAND = "#1c1f23", "#ffffff", "#b9bfc6", "#e7ebef"
#: What stands in for each of those in the dark theme.
DARK = {INK: "#e3e6ea", PAPER: "#15181c", RULE: "#59616b", BAND: "#2b3138"}

# Methods that share a start share a panel, so those are the furthest apart.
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
    "random-forest": "#a87c55",
    "boosting": "#6a7fa0",
    "mlp": "#b39aa6",
    "majority-class": "#7d7a66",
}
_SPARE = ("#e0364f", "#c238c9", "#4fbf45", "#6163f0", "#c4b000", "#ff8a70")


def colours_of(methods: Iterable[str]) -> dict[str, str]:
    """A plug-in's colour follows from its name, unless another here has taken it."""
    colours = dict(_FIXED)
    for method in sorted(set(methods) - set(_FIXED)):
        first = zlib.crc32(method.encode()) % len(_SPARE)
        choices = _SPARE[first:] + _SPARE[:first]
        colours[method] = next((c for c in choices if c not in colours.values()), choices[0])
    return colours
