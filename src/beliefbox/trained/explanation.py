"""Which columns a row's prediction rests on, found by hiding each in turn."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from beliefbox.core.data import Array, chunks
from beliefbox.core.rbm import hidden_input, input_weights, stack_of
from beliefbox.trained.predictor import Predictor

STRONGEST = 3


def explain(model: Predictor, table: pd.DataFrame) -> pd.DataFrame:
    """`reason_<k>`, `value_<k>` and `effect_<k>`. A column without any effect is no reason."""
    names = np.array(model.preprocessing.names, object)
    order = np.empty((len(table), min(STRONGEST, len(names))), np.int64)
    strongest, cells = np.empty(order.shape), np.empty(order.shape, object)
    # Each row passes through the networks once for every column, so the rows must stay in cache.
    for chunk in chunks(len(table), 4 * model.widest * len(model.networks)):
        rows = table.iloc[chunk]
        effects = _effects(model, rows)
        order[chunk] = _strongest(effects, by_support=not model.target)
        strongest[chunk] = np.take_along_axis(effects, order[chunk], axis=1)
        cells[chunk] = np.take_along_axis(rows[names].to_numpy(object), order[chunk], axis=1)
    parts, columns = {"reason": names[order], "value": cells, "effect": strongest}, {}
    for rank, has_effect in enumerate(strongest.T != 0):
        for part, values in parts.items():
            column = pd.Series(values[:, rank], dtype=values.dtype)
            columns[f"{part}_{rank + 1}"] = column.where(has_effect)
    return pd.DataFrame(columns).set_axis(table.index)


def _strongest(effects: Array, by_support: bool) -> Array:
    """Each row's columns of the largest effects. Those that support a class come first."""
    sizes = np.abs(effects)
    if not by_support:
        return np.argsort(-sizes, axis=1, kind="stable")[:, :STRONGEST]
    # The best support is listed even where three columns speak more strongly against the class.
    sizes[(effects == effects.max(axis=1, keepdims=True)) & (effects > 0)] = np.inf
    chosen = np.argsort(-sizes, axis=1, kind="stable")[:, :STRONGEST]
    follows = np.take_along_axis(effects, chosen, axis=1) <= 0
    return np.take_along_axis(chosen, np.argsort(follows, axis=1, kind="stable"), axis=1)


def _effects(model: Predictor, table: pd.DataFrame) -> Array:
    """(rows, columns): the explained quantity, less what it is with that column missing."""
    fitted = model.preprocessing
    inputs = fitted.transform(table)
    missing = fitted.transform(table.iloc[:0].reindex([0]))[0]
    # A column changes the first layer's totals cheaply, however wide the table is.
    firsts = [stack_of(network, model.units)[0] for network in model.networks]
    totals = [hidden_input(first, inputs) for first in firsts]
    weights = list(map(input_weights, firsts))

    def predicted(totals: Iterable[Array]) -> Array:
        logs = model.log_probabilities(inputs, totals)
        return np.asarray(np.exp(model.decision.calibrated(logs)))

    def explained(probabilities: Array) -> Array:
        """The predicted number, or the probability of the class that the whole row gets."""
        if model.target:
            return model.target.means(probabilities)
        return np.asarray(probabilities[np.arange(len(whole)), model.decision.decide(whole)])

    whole, without = predicted(totals), np.empty((len(table), len(fitted.columns)))
    for column, places in enumerate(fitted.inputs_by_column()):
        given, inputs[:, places] = inputs[:, places], missing[places]
        change = missing[places] - given
        changed = (change @ w[places] + t for t, w in zip(totals, weights, strict=True))
        without[:, column] = explained(predicted(changed))
        inputs[:, places] = given
    return np.asarray(explained(whole)[:, None] - without)
