"""An ONNX graph of a model, with its preprocessing."""

import json
import re
from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any

import numpy as np
import onnx
import pandas as pd
from onnx import TensorProto, helper, numpy_helper

from beliefbox.core.data import Array, Parameters
from beliefbox.core.decision import COVERAGE, LEAST_PROBABILITY, Decision, Target
from beliefbox.core.rbm import input_weights, stack_of
from beliefbox.inputs import unusual
from beliefbox.inputs.columns import CategoryColumn, NumberColumn
from beliefbox.inputs.preprocessing import Preprocessing
from beliefbox.inputs.spelling import is_missing_category, usual_respellings
from beliefbox.inputs.times import waves_of
from beliefbox.trained.model import Model
from beliefbox.trained.novelty import UsualClass

#: Each text column, with the name of its level as `CategoryColumn.levels` gives it.
Ranks = list[tuple[CategoryColumn, str]]

_OPSETS = (helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 2))
# The oldest version that has these operators, so that older runtimes open the file.
_IR_VERSION = 8
_ACTIVATIONS = {"sigmoid": "Sigmoid", "rectified": "Relu"}
_OWN_NAMES = re.compile(
    r"probabilities|prediction|unusual|numbers|categories|(value|constant)_[0-9]+|"
)


class Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def add(self, operator: str, *inputs: Any, output: str | None = None, **attributes: Any) -> str:
        """Add a node and return its output's name. An input that is not a name is a constant."""
        names = [given if isinstance(given, str) else self._constant(given) for given in inputs]
        output = output or f"value_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def _constant(self, values: Any) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(values), name))
        return name


def onnx_model(model: Model, per_column: bool = False) -> onnx.ModelProto:
    """Inputs `numbers` (float64) and `categories` (text); outputs `probabilities`,
    `prediction` and `unusual`. In regression, `interval` replaces `probabilities`.

    With `per_column`, each column is an input of its own, from which those two are stacked.
    """
    graph, columns = Graph(), model.expected_inputs.columns
    numbers = [c for c in columns if isinstance(c, NumberColumn)]
    texts = [c for c in columns if isinstance(c, CategoryColumn)]
    given = (("numbers", TensorProto.DOUBLE, numbers), ("categories", TensorProto.STRING, texts))
    describe = helper.make_tensor_value_info
    names = {name: [column.name for column in group] for name, _, group in given}
    inputs = []
    for name, kind, group in given:
        if group and per_column:
            names[name] = [_input_name(column.name, model) for column in group]
            inputs += [describe(part, kind, ["rows"]) for part in names[name]]
            parts = [graph.add("Unsqueeze", part, np.array([1], np.int64)) for part in names[name]]
            graph.add("Concat", *parts, axis=1, output=name)
        elif group:
            inputs.append(describe(name, kind, ["rows", len(group)]))
    ranks = [(column, _ranks(graph, index, column)) for index, column in enumerate(texts)]
    _add_unusual(graph, numbers, ranks, model.preprocessing.brightness)
    encoded = _encoded(graph, model.preprocessing, numbers, ranks)
    by_network = [_scores(graph, model, network, encoded) for network in model.networks]
    scores = graph.add("Mean", *by_network)
    if usual := model.usual_class:
        penalties = graph.add("Mul", _excess(graph, usual, encoded), usual.charged)
        scores = graph.add("Sub", scores, penalties)
    outputs = (
        _number(graph, model.target, model.decision, scores)
        if model.target
        else _class(graph, model, scores)
    )
    outputs.append(describe("unusual", TensorProto.BOOL, ["rows"]))
    whole = helper.make_graph(graph.nodes, "beliefbox", inputs, outputs, graph.constants)
    exported = helper.make_model(
        whole, producer_name="beliefbox", opset_imports=_OPSETS, ir_version=_IR_VERSION
    )
    if not model.target:
        names["classes"] = list(map(str, model.classes))
    for time in ("date", "duration"):
        if timed := [c.name for c in numbers if c.time == time]:
            names[f"{time}s"] = timed
    helper.set_model_props(exported, {key: json.dumps(value) for key, value in names.items()})
    onnx.checker.check_model(exported)
    return exported


def _class(graph: Graph, model: Model, scores: str) -> list[onnx.ValueInfoProto]:
    rule, classes = model.decision, [str(name) for name in model.classes]
    graph.add("Softmax", _calibrated(graph, rule, scores), axis=1, output="probabilities")
    predicted = graph.add("ArgMax", _utilities(graph, rule, len(classes)), axis=1, keepdims=0)
    graph.add("Gather", np.array(classes, object), predicted, output="prediction")
    return [
        helper.make_tensor_value_info("probabilities", TensorProto.FLOAT, ["rows", len(classes)]),
        helper.make_tensor_value_info("prediction", TensorProto.STRING, ["rows"]),
    ]


def _number(graph: Graph, target: Target, rule: Decision, scores: str) -> list[onnx.ValueInfoProto]:
    """`Target.means` and `Target.quantiles`, in float64 for targets of any size."""
    scores = graph.add("Mul", graph.add("Cast", scores, to=TensorProto.DOUBLE), rule.sharpness)
    masses = graph.add("Softmax", scores, axis=1)
    means = graph.add("MatMul", masses, target.centres)
    graph.add("Clip", means, target.low, target.high, output="prediction")
    masses = graph.add("Unsqueeze", masses, np.array([1], np.int64))  # (rows, ends, bins)
    before = graph.add("CumSum", masses, np.int64(2), exclusive=1)
    left = graph.add("Sub", rule.interval_levels(COVERAGE)[:, None], before)
    shares = graph.add("Div", left, graph.add("Add", masses, LEAST_PROBABILITY))
    lengths = graph.add("MatMul", graph.add("Clip", shares, 0.0, 1.0), np.diff(target.edges))
    ends = graph.add("Add", lengths, target.edges[0])
    graph.add("Clip", ends, target.low, target.high, output="interval")
    return [
        helper.make_tensor_value_info("prediction", TensorProto.DOUBLE, ["rows"]),
        helper.make_tensor_value_info("interval", TensorProto.DOUBLE, ["rows", 2]),
    ]


def _scores(graph: Graph, model: Model, network: Parameters, hidden: str) -> str:
    for rbm in stack_of(network, model.units).values():
        total = graph.add("Gemm", hidden, input_weights(rbm), rbm.hidden_bias)
        hidden = graph.add(_ACTIVATIONS[model.hidden_units], total)
    return graph.add("Gemm", hidden, network["head.weights"], network["head.bias"])


def _encoded(graph: Graph, fitted: Preprocessing, numbers: list[NumberColumn], ranks: Ranks) -> str:
    """The network's inputs, as `Preprocessing.transform` gives them."""
    parts = [_numbers(graph, numbers, fitted)] if numbers else []
    parts += [_categories(graph, *ranked) for ranked in ranks]
    is_text = np.array([column.kind == "category" for column in fitted.columns])
    inputs = _in_order(graph, parts, np.repeat(is_text, [c.width for c in fitted.columns]))
    if ramps := fitted.ramps:
        sources, starts, lengths, centres = ramps.arrays
        values = graph.add("Gather", inputs, sources, axis=1)
        values = graph.add("Div", graph.add("Sub", values, starts), lengths)
        values = graph.add("Sub", graph.add("Clip", values, np.float32(0), np.float32(1)), centres)
        values = graph.add("Mul", values, np.float32(ramps.height))
        inputs = graph.add("Concat", inputs, values, axis=1)
    if fitted.indicators:
        # An unknown column's inputs become 0, and an input for each column says if it is unknown.
        was_empty = [column.missing_share == 1 for column in numbers]
        parts = [graph.add("Or", _missing_numbers(graph), was_empty)] if numbers else []
        for index, (column, _) in enumerate(ranks):
            known = _ranks(graph, index, column, lambda text: not is_missing_category(text))
            parts.append(graph.add("Equal", known, np.int64(0)))
        unknown = graph.add("Cast", _in_order(graph, parts, is_text), to=TensorProto.FLOAT)
        owners = np.array(fitted.input_columns[: -len(is_text)], np.int64)  # but for the indicators
        by_input = graph.add("Gather", unknown, owners, axis=1)
        inputs = graph.add("Mul", inputs, graph.add("Sub", np.float32(1), by_input))
        return graph.add("Concat", inputs, unknown, axis=1)
    if fitted.flagged:
        among_numbers = np.cumsum(~is_text)[list(fitted.flagged)] - 1
        missing = graph.add("Cast", _missing_numbers(graph), to=TensorProto.FLOAT)
        flags = graph.add("Gather", missing, among_numbers, axis=1)
        return graph.add("Concat", inputs, flags, axis=1)
    return inputs


def _in_order(graph: Graph, parts: list[str], is_text: Array) -> str:
    """Joins parts that have the numbers first, in the order that the table's columns have."""
    joined = graph.add("Concat", *parts, axis=1)
    places = np.argsort(np.argsort(is_text, kind="stable"))
    return graph.add("Gather", joined, places, axis=1) if (np.diff(places) < 0).any() else joined


def _missing_numbers(graph: Graph) -> str:
    return graph.add("Or", graph.add("IsNaN", "numbers"), graph.add("IsInf", "numbers"))


def _excess(graph: Graph, usual: UsualClass, encoded: str) -> str:
    """The novelty score above its limit, (rows, 1). It subtracts large sums, so it uses float64."""
    means, factors, axes, _ = (array.astype(np.float64) for array in usual.density)
    centred = graph.add("Sub", graph.add("Cast", encoded, to=TensorProto.DOUBLE), means)
    centred = graph.add("Mul", centred, factors)
    along = graph.add("MatMul", centred, axes.T)
    sums = [
        graph.add("MatMul", graph.add("Mul", values, values), weights[:, None])
        for values, weights in zip((centred, along), usual.density.square_weights, strict=True)
    ]
    excess = graph.add("Sub", graph.add("Add", *sums), usual.limit.astype(np.float64))
    return graph.add("Relu", graph.add("Cast", excess, to=TensorProto.FLOAT))


def _calibrated(graph: Graph, rule: Decision, scores: str) -> str:
    """The scores of `Decision.calibrated`, up to a constant in each row."""
    logs = graph.add("LogSoftmax", scores, axis=1)
    scores = graph.add("Mul", logs, np.float32(rule.sharpness))
    for knot, change in np.array(rule.hinges or (), np.float32):
        below = graph.add("Min", graph.add("Sub", logs, knot), np.float32(0))
        scores = graph.add("Add", scores, graph.add("Mul", below, change))
    return graph.add("Add", scores, np.array(rule.offsets or 0, np.float32))


def _utilities(graph: Graph, rule: Decision, classes: int) -> str:
    """The value of predicting each class, which `Decision.decide` maximises."""
    utilities = "probabilities"
    if rule.costs:
        utilities = graph.add("MatMul", utilities, -np.array(rule.costs, np.float32))
    elif rule.weights:
        utilities = graph.add("Mul", utilities, np.array(rule.weights, np.float32))
    if threshold := rule.threshold:
        reached = graph.add("GreaterOrEqual", "probabilities", np.float32(threshold.probability))
        forced = graph.add("Where", reached, np.float32(1e38), np.float32(-1e38))
        utilities = graph.add("Where", np.arange(classes) == threshold.label, forced, utilities)
    return utilities


def _input_name(column: str, model: Model) -> str:
    is_taken = _OWN_NAMES.fullmatch(column) or (model.target and column == "interval")
    return f"{column} (input)" if is_taken else column


def _numbers(graph: Graph, columns: list[NumberColumn], fitted: Preprocessing) -> str:
    filled = graph.add("Where", _missing_numbers(graph), [c.fill for c in columns], "numbers")
    lows, highs = zip(*(c.bounds for c in columns), strict=True)
    values = graph.add("Min", graph.add("Max", filled, lows), highs)
    if any(c.knee for c in columns):
        ratio = graph.add("Div", graph.add("Abs", values), [c.knee or 1.0 for c in columns])
        logarithm = graph.add("Log", graph.add("Add", ratio, 1.0))
        compressed = graph.add("Mul", graph.add("Sign", values), logarithm)
        values = graph.add("Where", [bool(c.knee) for c in columns], compressed, values)
    values = graph.add("Sub", values, [c.offset for c in columns])
    values = graph.add("Mul", values, [c.factor for c in columns])
    if fitted.clip:
        values = graph.add("Clip", values, *fitted.clip)
    values = graph.add("Cast", values, to=TensorProto.FLOAT)
    waves = [(at, *wave) for at, c in enumerate(columns) for wave in waves_of(c.cycles)]
    if not waves:
        return values
    # Each date's positions follow its trend, as in `beliefbox.inputs.times`.
    sources, by_day, periods, shifts = map(np.array, zip(*waves, strict=True))
    days = graph.add("Gather", filled, sources, axis=1)
    days = graph.add("Where", by_day, graph.add("Floor", days), days)
    turns = graph.add("Add", graph.add("Div", days, periods), shifts)
    angles = graph.add("Mul", graph.add("Sub", turns, graph.add("Floor", turns)), 2 * np.pi)
    sines = graph.add("Sin", graph.add("Cast", angles, to=TensorProto.FLOAT))
    middle, amplitude = map(np.float32, fitted.wave_scale)
    sines = graph.add("Add", graph.add("Mul", sines, amplitude), middle)
    order = np.argsort([*range(len(columns)), *sources], kind="stable")
    return graph.add("Gather", graph.add("Concat", values, sines, axis=1), order, axis=1)


def _ranks(
    graph: Graph, index: int, column: CategoryColumn, counts: Callable[[str], bool] | None = None
) -> str:
    """`CategoryColumn.levels`, but 0 for text that does not count."""
    # ONNX can only look text up, so each category is listed under its usual spellings.
    spellings = sorted(set().union(*map(usual_respellings, ["", *column.categories])))
    levels = zip(spellings, column.levels(pd.Series(spellings)).tolist(), strict=True)
    keys = {spelling: level if not counts or counts(spelling) else 0 for spelling, level in levels}
    return graph.add(
        "LabelEncoder",
        graph.add("Gather", "categories", np.array([index], np.int64), axis=1),
        domain="ai.onnx.ml",
        keys_strings=list(keys),
        values_int64s=list(keys.values()),
        default_int64=column.level_count if column.pooled_share else 0,
    )


def _categories(graph: Graph, column: CategoryColumn, ranked: str) -> str:
    ranks = np.arange(1, column.level_count + 1)
    if column.one_hot:
        return graph.add("Cast", graph.add("Equal", ranked, ranks), to=TensorProto.FLOAT)
    return graph.add("Div", graph.add("Cast", ranked, to=TensorProto.FLOAT), np.float32(len(ranks)))


def _add_unusual(
    graph: Graph, numbers: list[NumberColumn], ranks: Ranks, brightness: tuple[float, float] | None
) -> None:
    parts = [_unusual_numbers(graph, numbers)] if numbers else []
    if brightness:
        means = graph.add("ReduceMean", "numbers", axes=[1])
        low, high = np.array(brightness)[:, None]
        parts += [graph.add("Less", means, low), graph.add("Greater", means, high)]
    for column, name in ranks:
        is_unseen = np.ones(len(column.categories) + 2, bool)  # none, the categories, the pool
        is_unseen[1:-1] = False
        parts.append(graph.add("Gather", is_unseen & unusual.keeps_every_category(column), name))
    cells = graph.add("Cast", graph.add("Concat", *parts, axis=1), to=TensorProto.FLOAT)
    rows = graph.add("ReduceMax", cells, axes=[1], keepdims=0)
    graph.add("Cast", rows, to=TensorProto.BOOL, output="unusual")


def _unusual_numbers(graph: Graph, columns: list[NumberColumn]) -> str:
    def compared(operator: str, bounds: Iterable[float], values: str = "numbers") -> str:
        return graph.add(operator, values, np.array(list(bounds), np.float64))

    lows, highs, too_small, fractions = zip(*map(unusual.UsualNumbers.of, columns), strict=True)
    is_fraction = graph.add("Greater", "numbers", graph.add("Floor", "numbers"))
    sizes = graph.add("Abs", "numbers")
    cases = [
        (compared("Greater", [0]), compared("Less", too_small)),
        (is_fraction, compared("LessOrEqual", fractions, sizes)),
        (graph.add("IsNaN", "numbers"), list(map(unusual.is_rarely_missing, columns))),
    ]
    marks = [compared("Less", lows), compared("Greater", highs)]
    marks += [graph.add("And", *case) for case in cases]
    return reduce(lambda left, right: graph.add("Or", left, right), marks)
