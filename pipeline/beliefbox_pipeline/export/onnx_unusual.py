"""The mark of an unusual row in ONNX, as `beliefbox.inputs.unusual` defines it."""

from functools import reduce
from typing import Any

import numpy as np
from onnx import TensorProto

from beliefbox.inputs import unusual
from beliefbox.inputs.preprocessing import CategoryColumn, NumberColumn


def add_unusual(
    graph: Any, numbers: list[NumberColumn], ranks: list[tuple[CategoryColumn, str]]
) -> None:
    """`ranks` names each text column's place among its categories, which is 0 if unseen."""
    parts = [_unusual_numbers(graph, numbers)] if numbers else []
    for column, name in ranks:
        parts.append(
            graph.add("Equal", name, np.int64(0 if unusual.keeps_every_category(column) else -1))
        )
    cells = graph.add("Cast", graph.add("Concat", *parts, axis=1), to=TensorProto.FLOAT)
    rows = graph.add("ReduceMax", cells, axes=[1], keepdims=0)
    graph.add("Cast", rows, to=TensorProto.BOOL, output="unusual")


def _unusual_numbers(graph: Any, columns: list[NumberColumn]) -> str:
    def compared(operator: str, bounds: Any, values: str = "numbers") -> str:
        return str(graph.add(operator, values, np.array(list(bounds), np.float64)))

    lows, highs = zip(*map(unusual.usual_range, columns), strict=True)
    is_fraction = graph.add("Greater", "numbers", graph.add("Floor", "numbers"))
    cases = [
        (compared("Greater", [0]), compared("Less", map(unusual.too_small_below, columns))),
        (
            is_fraction,
            compared(
                "LessOrEqual", map(unusual.fraction_below, columns), graph.add("Abs", "numbers")
            ),
        ),
        (graph.add("IsNaN", "numbers"), list(map(unusual.is_rarely_missing, columns))),
    ]
    found = [compared("Less", lows), compared("Greater", highs)]
    found += [graph.add("And", *case) for case in cases]
    return reduce(lambda left, right: str(graph.add("Or", left, right)), found)
