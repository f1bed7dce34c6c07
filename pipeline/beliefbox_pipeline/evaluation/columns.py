"""The results of a study without labels: how well each column is predicted from the others."""

import numpy as np
import pandas as pd

from beliefbox.core.data import Array, spread_sample
from beliefbox.inputs.columns import CategoryColumn, Column, as_numbers
from beliefbox.methods import PRETRAINED
from beliefbox.statistics.paired import mean_margin
from beliefbox.trained.cells import Conditionals
from beliefbox.trained.model import Model
from beliefbox_pipeline.stored.artifacts import read_artifact
from beliefbox_pipeline.stored.results import Json
from beliefbox_pipeline.stored.split_files import read_splits, read_test_rows
from beliefbox_pipeline.workspace.params import Experiment
from beliefbox_pipeline.workspace.paths import Workspace

_MOST_ROWS = 20_000


def score_columns(workspace: Workspace, name: str, experiment: Experiment) -> tuple[Json, Json]:
    """The metrics and details. Each test cell is hidden, and set against the median or mode."""
    splits, test = read_splits(workspace, name, experiment), read_test_rows(workspace, name)
    rows = spread_sample(len(test.table), _MOST_ROWS)
    table, groups = test.table.iloc[rows], np.asarray(test.groups)[rows]
    # (the model or the baseline, seeds, rows, columns)
    errors = np.full((2, len(experiment.seeds), *table.shape), np.nan)
    for repeat, split in splits.items():
        model = read_artifact(workspace, name, experiment, PRETRAINED, repeat, split)
        tested = slice(None) if test.folds is None else test.folds[rows] == repeat.fold
        errors[:, experiment.seeds.index(repeat.seed), tested] = _errors(model, table[tested])

    totals = np.nansum(errors, axis=2)
    varied = (totals[1] > 0).all(axis=0)
    columns = {
        column.name: _column_scores(column, errors[0, ..., at], errors[1, ..., at], groups)
        for at, column in enumerate(model.preprocessing.columns)
        if varied[at]
    }
    ratios = totals[0][:, varied] / totals[1][:, varied] if columns else np.ones_like(totals[0])
    scores = {
        "test_relative_error": float(ratios.mean()),
        "seeds": {
            str(seed): {"test_relative_error": float(by_column.mean())}
            for seed, by_column in zip(experiment.seeds, ratios, strict=True)
        },
    }
    counts = {"training": [len(split.data.inputs)], "test": [len(table)]}
    details = {"counts": counts, "best": {"method": PRETRAINED, "seed": repeat.seed}}
    metrics = {
        "test_rows": len(table),
        "metric": "relative_error",
        "methods": {PRETRAINED: scores},
        "columns": columns,
    }
    return metrics, details


def _errors(model: Model, table: pd.DataFrame) -> Array:
    """Of the model and of its marginals, (2, rows, columns). A missing cell has NaN."""
    cells, fitted = model.cells, model.preprocessing
    errors = np.empty((2, len(table), len(fitted.columns)))
    for chunk in cells.chunks(len(table)):
        conditionals = Conditionals(cells, fitted.transform(table.iloc[chunk]))
        for at, column in enumerate(fitted.columns):
            truth = table[column.name].iloc[chunk]
            filled = cells.values(at, conditionals.probabilities(at))
            if isinstance(column, CategoryColumn):
                usual = np.repeat(cells.values(at, cells.marginals[at][None]), len(filled))
                ranks = [column.ranks(pd.Series(values)) for values in (filled, usual)]
                errors[:, chunk, at] = ranks != column.ranks(truth)
            else:
                errors[:, chunk, at] = np.abs(
                    [filled, np.full(len(filled), column.fill)] - as_numbers(truth)
                )
    return np.where(fitted.missing(table), np.nan, errors)


def _column_scores(column: Column, errors: Array, usual: Array, groups: Array) -> Json:
    """From (seeds, rows) errors. The ratio's interval is by the delta method."""
    known = ~np.isnan(errors[0])
    errors, usual = errors[:, known], usual[:, known]
    ratio = float(errors.mean() / usual.mean())
    return {
        "kind": column.kind,
        "rows": int(known.sum()),
        "error": float(errors.mean()),
        "baseline_error": float(usual.mean()),
        "relative_error": ratio,
        "margin": mean_margin(
            (errors - ratio * usual) / usual.mean(), groups[known], None, "relative_error"
        ),
    }
