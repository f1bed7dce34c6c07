"""`beliefbox score --against`: two model files on the same rows. It keeps a few numbers a row."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from beliefbox.core.data import Array, balanced_weights
from beliefbox.core.metrics import row_losses
from beliefbox.inputs.spelling import plain_spelling
from beliefbox.inputs.splitting import has_few_patterns, identical_rows
from beliefbox.statistics.paired import Difference, paired_difference
from beliefbox.trained.model import Model
from beliefbox_pipeline.commands.scored_rows import (
    class_names,
    class_numbers,
    predicted_rows,
    scored_rows,
)
from beliefbox_pipeline.datasets.model_rows import Chunk, ModelRows
from beliefbox_pipeline.report.words import (
    as_change,
    as_score,
    listed,
    spelt_out,
    with_unit,
)
from beliefbox_pipeline.tables.typed import as_text

#: A model's file, the model, and the table as that model reads it.
Side = tuple[Path, Model, ModelRows]


def comparison(new: Side, old: Side, file: Path, group: str | None) -> tuple[list[str], list[str]]:
    """The lines to print, and the warnings."""
    (path, model, rows), (old_path, old_model, old_rows) = new, old
    warnings = list(_cautions(new, old, file))
    group = group or (model.card["data"].get("group") if model.card else None)
    if group and group not in rows.names:
        warnings.append(
            f"{file}: has no column {group!r}, by which the training rows were grouped. If these "
            "rows come in groups too, the interval is too narrow: name their column with --group"
        )
        group = None
    ours = pd.concat(
        _losses(model, chunk, model).join(groups) for chunk, groups in _grouped(rows, group)
    )
    theirs = pd.concat(_losses(old_model, chunk, model) for chunk in old_rows)
    ours, theirs = ours.align(theirs, "inner", axis=0)
    metric, second = _add_metrics(model, ours, theirs)
    groups = ours["group"].to_numpy()
    lines, found = [f"\nAgainst {old_path}, on the same {len(ours):,} rows"], {}
    if (count := ours["group"].nunique()) < len(ours):
        lines[0] += f", in {count:,} groups " + (f"by {group!r}" if group else "of identical rows")
    for name in dict.fromkeys([metric, second]):
        own, other = (each[name].to_numpy(np.float64)[None] for each in (ours, theirs))
        found[name] = difference = paired_difference(own, other, groups, 1)
        lines.append(
            f"{spelt_out(name)} {as_score(own.mean(), name)} against {as_score(other.mean(), name)}"
            f": {as_change(difference.value, name)} ± {with_unit(difference.margin, name)} "
            "(95% interval)"
        )
    return [*lines, _verdict(path, old_path, metric, found)], warnings + old_rows.notices()


def _add_metrics(model: Model, *sides: pd.DataFrame) -> tuple[str, str]:
    """Add the losses that depend on all rows. Returns the deciding metric, and a second one."""
    if model.target:
        for each in sides:
            given, truth = (each[name].to_numpy() for name in ("prediction", "target"))
            each["rmse"] = row_losses(given, np.empty(0), truth, "rmse", None)
            each["mae"] = np.abs(given - truth)
        return "rmse", "mae"
    weights = balanced_weights(pd.factorize(sides[0]["label"])[0])
    for each in sides:
        each["balanced_error"] = each["error"] * weights
    metric = model.card["expected"]["metric"] if model.card else "cost"
    return metric if metric in sides[0] else "error", "log_loss"


def _verdict(new: Path, old: Path, metric: str, found: dict[str, Difference]) -> str:
    own, by = found[metric], f"by {spelt_out(metric)}"
    if own.verdict != "tied":
        advice = f"Replace {old}" if own.verdict == "better" else f"Keep {old}"
        return f"Verdict: {new} is {own.verdict} than {old} {by}. {advice}."
    verdict = f"Verdict: the two are tied {by}."
    if own.detectable:
        size = with_unit(own.detectable, metric)
        verdict += f" These rows could miss a difference of less than {size}."
    if "log_loss" in found and (other := found["log_loss"].verdict) != "tied":
        verdict += f" The probabilities of {new} are {other}."
    return verdict


def _losses(model: Model, chunk: Chunk, costs_of: Model) -> pd.DataFrame:
    if model.target:
        return predicted_rows(model, chunk)[["prediction", "target"]]
    found = scored_rows(model, chunk, costs_of).drop(columns="prediction")
    return found.assign(label=identical_rows(found[["label"]]))  # a number takes less room


def _grouped(rows: ModelRows, group: str | None) -> Iterator[tuple[Chunk, pd.DataFrame]]:
    """As in a study, rows count as one if they share a group or, lacking that, all their inputs."""
    repeats_by_chance = None
    for chunk in rows:
        numbers: Array = identical_rows(chunk.inputs)
        if repeats_by_chance is None:
            repeats_by_chance = has_few_patterns(chunk.inputs, numbers)
        if repeats_by_chance:
            numbers = chunk.inputs.index.to_numpy(np.uint64)
        if group:
            names = as_text(chunk.raw[group]).map(plain_spelling)
            numbers = np.where(names == "", numbers, identical_rows(names.to_frame()))
        yield chunk, pd.DataFrame({"group": numbers}, chunk.inputs.index)


def _cautions(new: Side, old: Side, file: Path) -> Iterator[str]:
    for (path, model, _), (other, other_model, _) in ((new, old), (old, new)):
        if model.card and model.card["data"]["source"] == file.name:
            yield (
                f"{path}: was trained on a file named {file.name}. If it learnt from these rows, "
                "the comparison flatters it"
            )
        names = class_names(other_model)
        lacking = list(map(repr, names[class_numbers(model, names) < 0]))
        if lacking and not model.target:
            yield f"{path}: lacks {listed(lacking)} of {other}'s classes, and gets such rows wrong"
